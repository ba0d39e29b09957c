import { groupBy } from "../base/group.ts";
import type { Json, JsonObject } from "../base/json.ts";
import type { Path } from "../base/path.ts";
import { uncovered } from "./leaves.ts";

/** Names of fields whose values are always redacted. */
export const SECRET_NAME = /passw(or)?d|secret|token|api[-_]?key|credential|authorization|cookie/i;
/** Query parameters that say who is asking or by which method, and ask for nothing to be stored. */
const NOT_DATA = /^(_method|key|sig|signature)$/i;
const PLAIN_NAME = /^[a-z_-]{1,24}$/i;

/** A write as it was read from the wire. It may hold secrets, and is never recorded. */
export interface Request {
  readonly method: string;
  /** The steps of the path, decoded. */
  readonly steps: readonly string[];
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

/** The steps of a path, as they are written. */
export function stepsOf(path: string): string[] {
  return path.split("/").filter((step) => step !== "");
}

/** What a contract's expressions can read of a request on its route. */
export function scopeOf({ steps, query, body }: Request, route: readonly string[]): JsonObject {
  const params = route.flatMap((step, at) => (step.startsWith(":") ? [[step.slice(1), steps[at]]] : []));
  return { params: Object.fromEntries(params), body, query: fieldsOf(query) };
}

/** The parts of a body and a query that none of these paths covers, written as `unchecked` would list them. */
export function uncheckedIn({ body, query }: Request, covered: readonly Path[]): string[] {
  const under = (variable: string): Path[] => covered.flatMap(([name, ...path]) => (name === variable ? [path] : []));
  const data = Object.entries(fieldsOf(query)).filter(([name]) => !NOT_DATA.test(name) && !SECRET_NAME.test(name));
  const quotable = new Set(data.filter(isQuotable).map(([name]) => name));
  const names = uncovered(Object.fromEntries(data), under("query")).map((name) => (quotable.has(name) ? name : "*"));
  return [
    ...uncovered(body, under("body")).map((path) => `body.${path}`),
    ...new Set(names.map((name) => `query.${name}`)),
  ];
}

/** A query may be nothing but a credential, which reads as a name with no value, or with only its padding for one. */
function isQuotable([name, value]: readonly [string, Json]): boolean {
  return PLAIN_NAME.test(name) && value !== "" && value !== "=";
}
