import { isObject, type Json } from "../../../base/json.ts";
import { segmentsOf, type WriteRequest } from "../request.ts";
import { objectsAt, textAt } from "./resource.ts";

/** One write of a request: the request itself, or an entry of its Bundle. */
export interface Interaction {
  readonly method: string;
  /** The segments after the server's base. */
  readonly segments: readonly string[];
  /** The criteria of a conditional write. */
  readonly criteria?: string;
  readonly body: Json;
  /** Its position in a Bundle, and the name by which other entries refer to it. */
  readonly entry?: number;
  readonly fullUrl?: string;
}

/** Parameters that shape a reply and select nothing. */
const NOT_CRITERIA = /^(_format|_pretty|_summary|_elements)=/;

export function isRead(method: string, segments: readonly string[]): boolean {
  return method === "GET" || method === "HEAD" || (method === "POST" && segments.at(-1) === "_search");
}

/** The writes that a request holds, given the segments of its path after the server's base. */
export function interactionsOf(
  { method, query, headers, body }: WriteRequest,
  segments: readonly string[],
): Interaction[] {
  const isBundle =
    method === "POST" && segments.length === 0 && /^(transaction|batch)$/.test(textAt(body, "type") ?? "");
  if (!isBundle) return [{ method, segments, criteria: criteriaOf(method, query, headers.get("if-none-exist")), body }];
  return objectsAt(body, "entry")
    .map(({ request, resource = null, fullUrl }, entry): Interaction => {
      const verb = textAt(request, "method") ?? "";
      const [path = "", search = ""] = (textAt(request, "url") ?? "").split(/\?(.*)/s);
      return {
        method: verb,
        segments: segmentsOf(path),
        criteria: criteriaOf(verb, search, textAt(request, "ifNoneExist")),
        body: verb === "PATCH" ? patchIn(resource) : resource,
        entry,
        fullUrl: textAt(fullUrl),
      };
    })
    .filter((one) => !isRead(one.method, one.segments));
}

function criteriaOf(method: string, query: string, ifNoneExist: string | undefined): string | undefined {
  const text = method === "POST" ? (ifNoneExist ?? "").replace(/^[\w/:.-]*\?/, "") : query;
  const parts = text.split("&").filter((part) => part !== "" && !NOT_CRITERIA.test(part));
  return parts.length > 0 ? parts.join("&") : undefined;
}

/** In a Bundle, a JSON Patch travels inside a Binary. */
function patchIn(resource: Json): Json {
  if (!isObject(resource) || resource.resourceType !== "Binary") return resource;
  try {
    return JSON.parse(Buffer.from(textAt(resource, "data") ?? "", "base64").toString()) as Json;
  } catch {
    return resource;
  }
}
