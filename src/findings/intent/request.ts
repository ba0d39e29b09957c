import { groupBy } from "../../base/group.ts";
import type { Json, JsonObject } from "../../base/json.ts";
import type { Path } from "../../base/path.ts";
import { uncovered } from "../compare/leaves.ts";

/** Names of fields whose values are always redacted. */
export const SECRET_NAME = /passw(or)?d|secret|token|api[-_]?key|credential|authorization|cookie/i;
/** Query parameters that say who is asking or by which method, and ask for nothing to be stored. */
const NOT_DATA = /^(_method|key|sig|signature)$/i;
const PLAIN_NAME = /^[a-z_-]{1,24}$/i;

/** A write as it was read from the wire. It may hold secrets, and is never recorded. */
export interface WriteRequest {
  readonly method: string;
  /** The segments of the path, decoded. */
  readonly segments: readonly string[];
  /** The query as it was sent, without its `?`. */
  readonly query: string;
  /** By lower-case name. */
  readonly headers: ReadonlyMap<string, string>;
  /** Null if there is none. */
  readonly body: Json;
}

/** The fields of a query or a form. One that is given more than once is a list. */
export function fieldsOf(text: string): JsonObject {
  const pairs = groupBy(new URLSearchParams(text), ([name]) => name);
  return Object.fromEntries(
    [...pairs].map(([name, given]) => [
      name,
      given.length > 1 ? given.map(([, value]) => value) : (given[0]?.[1] ?? ""),
    ]),
  );
}

/** The segments of a path, as they are written. */
export function segmentsOf(path: string): string[] {
  return path.split("/").filter((segment) => segment !== "");
}

/** What a contract's expressions can read of a request on its route. */
export function scopeOf({ segments, query, body }: WriteRequest, route: readonly string[]): JsonObject {
  const params = route.flatMap((segment, at) => (segment.startsWith(":") ? [[segment.slice(1), segments[at]]] : []));
  return { params: Object.fromEntries(params), body, query: fieldsOf(query) };
}

/** The parts of a body and a query that none of these paths covers, written as `unchecked` would list them. */
export function uncheckedIn({ body, query }: WriteRequest, covered: readonly Path[]): string[] {
  const under = (variable: string): Path[] => covered.flatMap(([name, ...path]) => (name === variable ? [path] : []));
  const data = Object.entries(fieldsOf(query)).filter(([name]) => !NOT_DATA.test(name) && !SECRET_NAME.test(name));
  const quotable = new Set(data.filter(isQuotable).map(([name]) => name));
  const names = uncovered(Object.fromEntries(data), under("query")).map((name) => (quotable.has(name) ? name : "*"));
  return [
    ...uncovered(body, under("body")).map((path) => `body.${path}`),
    ...new Set(names.map((name) => `query.${name}`)),
  ];
}

/**
 * Whether a parameter's name is safe to record. A bare token in a query parses as a name whose value is empty or `=`.
 */
function isQuotable([name, value]: readonly [string, Json]): boolean {
  return PLAIN_NAME.test(name) && value !== "" && value !== "=";
}

/** What the server said, as far as it could be read. */
export interface ServiceResponse {
  readonly status?: number;
  readonly location?: string;
  readonly body?: Json;
}
