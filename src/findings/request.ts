import type { Json, JsonObject } from "../base/json.ts";
import { groupBy } from "./change-index.ts";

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
