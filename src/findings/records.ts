import type { JsonObject } from "../base/json.ts";
import type { ChangeKind } from "./intent/contracts.ts";

// What was observed in the system of record. For FHIR, a table is a resource type and a record is a resource.

/**
 * The sequence number of a snapshot of the system of record. Snapshots are taken one at a time, so their numbers order
 * events without a clock.
 */
export type SnapshotId = number;

/** Some moment after the snapshot `from` and before the snapshot `to`. */
export interface SnapshotRange {
  readonly from: SnapshotId;
  readonly to: SnapshotId;
}

export interface RecordRef {
  readonly table: string;
  /** Unique in its table. See `isPosition`. */
  readonly id: string;
  /** The columns that the id is made of. */
  readonly identity?: readonly string[];
  /** One of those columns is redacted, so the id is never shown. */
  readonly isRedacted?: boolean;
}

export interface RecordChange extends RecordRef, SnapshotRange {
  /** Absent on an insert. */
  readonly before?: JsonObject;
  /** Absent on a delete. */
  readonly after?: JsonObject;
  /** Set only where the config names an `actor`. It may turn from `unclear` when a late audit event comes. */
  readonly by?: Author;
}

export type Author = "agent" | "other" | "unclear";

/** The changes that were attributed to groups which have already been judged. */
export type AttributedChanges = Pick<ReadonlySet<RecordChange>, "has">;

export interface StoredRecord extends RecordRef {
  readonly record: JsonObject;
  readonly by?: Author;
}

/** The records found for an expectation. */
export interface Lookup {
  readonly records: readonly StoredRecord[];
  /** There can be no others: the store was asked by key or by id, not searched. */
  readonly complete: boolean;
}

/** A time in which changes may have gone unseen. */
export interface Gap extends SnapshotRange {
  readonly reason: string;
  /** Set where only this record is in doubt, as `recordKey` gives it. */
  readonly record?: string;
}

export function recordKey({ table, id }: Pick<RecordRef, "table" | "id">): string {
  return `${table}/${id}`;
}

/** Whether an id is a physical position, marked by `#`. A row with no primary key has no other, and it may move. */
export function isPosition(id: string): boolean {
  return id.startsWith("#");
}

/** A record as a change left it or, if it was deleted, as it last was. */
export function recordAfter(change: RecordChange): StoredRecord {
  return { ...change, record: change.after ?? change.before ?? {} };
}

export function kindOfChange({ before, after }: RecordChange): Exclude<ChangeKind, "upsert"> {
  if (!before) return "insert";
  return after ? "update" : "delete";
}
