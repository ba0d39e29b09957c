import type { Head } from "./framer.ts";

const IN_HEADER = /\r\nx-(?:http-method(?:-override)?|method-override):[ \t]*([a-z]{1,16})[ \t]*\r/i;
const IN_QUERY = /[?&]_method=([a-z]{1,16})(?:&|$)/i;

/** The method that a request asks for, which many services take from a header or the query when one is there. */
export function methodMeant({ method, target, text }: Head): string {
  return (IN_HEADER.exec(text) ?? IN_QUERY.exec(target))?.[1]?.toUpperCase() ?? method;
}
