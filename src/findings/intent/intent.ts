import type { Json } from "../../base/json.ts";
import { type Path, valuesAt } from "../../base/path.ts";
import type { ChangeKind } from "./contracts.ts";

/** `accepted` is a 2xx and `refused` a 4xx. Any other reply, or none, says nothing of what was done. */
export type ReplyKind = "accepted" | "refused" | "unknown";

export function replyOf(status: number | undefined): ReplyKind {
  const family = Math.floor((status ?? 0) / 100);
  if (family === 2) return "accepted";
  return family === 4 ? "refused" : "unknown";
}

/** The values that a record must have at a path. */
export interface ExpectedField {
  readonly path: Path;
  readonly values: readonly Json[];
  /** The value as its column would print it, where that is another text. */
  readonly printed?: string;
}

/**
 * What a record has at a field's path. Every value keeps its place: null stands for an item of a list that has none, and
 * each `*` after the first gives a list of its own.
 */
export function fieldValues(record: Json, path: Path): Json[] {
  const end = path.indexOf("*") + 1;
  if (end === 0) return valuesAt(record, path);
  const rest = path.slice(end);
  const values = valuesAt(record, path.slice(0, end)).map((item) => {
    const inner = fieldValues(item, rest);
    return rest.includes("*") && inner.length > 0 ? inner : (inner[0] ?? null);
  });
  return values.slice(0, values.findLastIndex((value) => value !== null) + 1);
}

/** What a write should make of one record. */
export interface Expectation {
  readonly table: string;
  readonly change: ChangeKind;
  readonly key: readonly ExpectedField[];
  readonly values: readonly ExpectedField[];
  /** The record, where the service named it. */
  readonly id?: string;
  /** It comes from `also`, so another write may already have brought it about. */
  readonly secondary?: boolean;
  /** An existing record must keep the fields that the contract does not name. */
  readonly keepsOthers: boolean;
  /** A record that is written whole may have no field that the contract does not name. */
  readonly closed: boolean;
  /** Paths in the record that may hold anything. */
  readonly freePaths?: readonly Path[];
  /** The store keeps JSON's own types, so `"40"` is not `40`. */
  readonly typed?: boolean;
  /** The reply to this part of a batch, where it has its own. */
  readonly reply?: ReplyKind;
  /** A query that finds the record. It can only add doubt or evidence: a search may lag. */
  readonly search?: string;
}

/** What a request asks for, as far as the contracts can tell. */
export interface Intent {
  readonly expected: readonly Expectation[];
  /** Why it cannot be confirmed, whatever the system shows. */
  readonly doubts: readonly string[];
  /** The request may rightly change more than `expected` lists, as when no contract covers it. */
  readonly mayChangeMore: boolean;
}

export function unreadable(doubt: string): Intent {
  return { expected: [], doubts: [doubt], mayChangeMore: true };
}
