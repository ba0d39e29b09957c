import type { Json, JsonObject } from "../base/json.ts";
import { type Path, valuesAt } from "../base/path.ts";
import type { ChangeKind } from "./contracts.ts";

// What the judge is told. A FHIR resource type is a table here, and a resource is a record.

/**
 * The number of a look at the system of record. Looks are taken one at a time, so marks order events without
 * trusting any clock.
 */
export type Mark = number;

/** Some moment after the look `from` and before the look `to`. */
export interface Span {
  readonly from: Mark;
  readonly to: Mark;
}

/** `accepted` is a 2xx and `refused` a 4xx. Any other reply, or none, says nothing of what was done. */
export type Reply = "accepted" | "refused" | "unknown";

export function replyOf(status: number | undefined): Reply {
  const family = Math.floor((status ?? 0) / 100);
  if (family === 2) return "accepted";
  return family === 4 ? "refused" : "unknown";
}

/** The values that a record must have at a path. */
export interface Field {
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
export interface Expected {
  readonly table: string;
  readonly change: ChangeKind;
  readonly key: readonly Field[];
  readonly values: readonly Field[];
  /** The record, where the service named it. */
  readonly id?: string;
  /** It comes from `also`: a state that other writes may have brought about already. */
  readonly secondary?: boolean;
  /** A record that existed must keep what is not named. */
  readonly keeps: boolean;
  /** A record written whole must have nothing that is not named. */
  readonly closed: boolean;
  /** Paths in the record that may hold anything. */
  readonly free?: readonly Path[];
  /** The store keeps JSON's own types, so `"40"` is not `40`. */
  readonly typed?: boolean;
  /** The reply to this part of a batch, where it has its own. */
  readonly reply?: Reply;
  /** A query that finds the record. It can only add doubt or evidence: a search may lag. */
  readonly search?: string;
}

/** What a request asks for, as far as the contracts can tell. */
export interface Intent {
  readonly expected: readonly Expected[];
  /** Why it cannot be confirmed, whatever the system shows. */
  readonly doubts: readonly string[];
  /** It may rightly change more than `expected` says. */
  readonly opaque: boolean;
}

export function unreadable(doubt: string): Intent {
  return { expected: [], doubts: [doubt], opaque: true };
}

/** A write and its retries, judged as one. */
export interface Episode extends Intent {
  /** The look taken before its first write was forwarded. */
  readonly baseline: Mark;
  /** The latest look when its last reply came. `Infinity` until then. */
  readonly answered: Mark;
  /** The look that ends its window. `Infinity` until then. */
  readonly end: Mark;
  readonly reply: Reply;
  /** It was forwarded with no baseline, so nothing can be shown either way. */
  readonly blind?: boolean;
}

export interface Identified {
  readonly table: string;
  /** Unique in its table. See `isPosition`. */
  readonly id: string;
  /** The columns that the id is made of. */
  readonly identity?: readonly string[];
  /** One of those is redacted, so the id is never shown. */
  readonly isRedacted?: boolean;
}

export interface Change extends Identified, Span {
  /** Absent on an insert. */
  readonly before?: JsonObject;
  /** Absent on a delete. */
  readonly after?: JsonObject;
  /** Set only where the config names an `actor`. It may turn from `unclear` when a late audit event comes. */
  readonly by?: Author;
}

export type Author = "agent" | "other" | "unclear";

/** The changes that were judged with an episode that is now closed. */
export type Spent = Pick<ReadonlySet<Change>, "has">;

export interface Held extends Identified {
  readonly record: JsonObject;
  readonly by?: Author;
}

/** The records found for an expectation. */
export interface Lookup {
  readonly held: readonly Held[];
  /** There can be no others: the store was asked by key or by id, not searched. */
  readonly complete: boolean;
}

/** A time in which changes may have gone unseen. */
export interface Gap extends Span {
  readonly reason: string;
  /** Set where only this record is in doubt, as `recordKey` gives it. */
  readonly record?: string;
}

export function recordKey({ table, id }: Pick<Identified, "table" | "id">): string {
  return `${table}/${id}`;
}

/** A row with no primary key is known only by where it lies, which may not last. Such an id starts with `#`. */
export function isPosition(id: string): boolean {
  return id.startsWith("#");
}

/** A record as a change left it or, if it was deleted, as it last was. */
export function heldAfter(change: Change): Held {
  return { ...change, record: change.after ?? change.before ?? {} };
}

export function kindOfChange({ before, after }: Change): Exclude<ChangeKind, "upsert"> {
  if (!before) return "insert";
  return after ? "update" : "delete";
}

/** It may have happened in the episode's window. */
export function overlaps(span: Span, episode: Episode): boolean {
  return span.to > episode.baseline && span.from < episode.end;
}

/** It happened in the episode's window for certain. */
export function within(span: Span, episode: Episode): boolean {
  return span.from >= episode.baseline && span.to <= episode.end;
}

/** It may have happened while the service was working on the episode. */
export function inFlight(span: Span, episode: Episode): boolean {
  return span.to > episode.baseline && span.from <= episode.answered;
}
