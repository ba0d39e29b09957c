import type { MessageHead } from "./framer.ts";

/** The path of a request target as text, and its query. */
export function splitTarget(target: string): [path: string, query: string] {
  const text = Buffer.from(target, "latin1").toString();
  const [path = "", query = ""] = text.replace(/^[a-z][\w+.-]*:\/\/[^/?]*/i, "").split(/\?(.*)/s);
  return [path, query];
}

const IN_HEADER = /\r\nx-(?:http-method(?:-override)?|method-override):[ \t]*([a-z]{1,16})[ \t]*(?=\r)/gi;

/** The methods that a request names in its headers or its query. Many services take one of them for the real one. */
export function overridesOf({ target, text }: MessageHead): string[] {
  const inHeaders = Array.from(text.matchAll(IN_HEADER), ([, method = ""]) => method);
  const query = target.includes("?") ? [...new URLSearchParams(splitTarget(target)[1])] : [];
  const inQuery = query.flatMap(([name, value]) =>
    /^_method$/i.test(name) && /^[a-z]{1,16}$/i.test(value) ? value : [],
  );
  return [...inHeaders, ...inQuery].map((method) => method.toUpperCase());
}
