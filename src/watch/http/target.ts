/** The path of a request target as text, and its query. */
export function splitTarget(target: string): [path: string, query: string] {
  const text = Buffer.from(target, "latin1").toString();
  const [path = "", query = ""] = text.replace(/^[a-z][\w+.-]*:\/\/[^/?]*/i, "").split(/\?(.*)/s);
  return [path, query];
}
