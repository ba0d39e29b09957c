import { canonical } from "../../base/digest.ts";
import type { JsonObject } from "../../base/json.ts";
import type { Path } from "../../base/path.ts";
import type { Ignores } from "../intent/contracts.ts";
import { type Expectation, type ExpectedField, fieldValues } from "../intent/intent.ts";
import { kindOfChange, type RecordChange, type RecordRef, type StoredRecord } from "../records.ts";
import { covers, type Leaf, leavesOf } from "./leaves.ts";
import { resembles } from "./spellings.ts";
import { same } from "./values.ts";

/** One way in which a record departs from what was expected of it. */
export interface RecordDifference {
  /**
   * `wrong`: a field is not as sent. `moved`: a field outside the contract changed. `added`: a field outside a closed
   * contract has a value.
   */
  readonly kind: "wrong" | "moved" | "added";
  readonly path: Path;
  readonly sent?: ExpectedField["values"];
}

export function hasField(record: JsonObject, { path, values }: ExpectedField, typed?: boolean): boolean {
  const stored = fieldValues(record, path);
  return stored.length === values.length && values.every((value, at) => same(value, stored[at] ?? null, typed));
}

function isRespelled(record: JsonObject, field: ExpectedField, { key, typed }: Expectation): boolean {
  if (typed || hasField(record, field)) return false;
  const [stored = null] = fieldValues(record, field.path);
  return stored === field.printed || resembles(field.values[0] ?? null, stored, key.includes(field));
}

function mayHaveField(record: JsonObject, field: ExpectedField, expected: Expectation): boolean {
  return hasField(record, field, expected.typed) || isRespelled(record, field, expected);
}

/** A doubt for each field that matches only in another spelling, such as `$40.00` for `40`. */
export function spellingDoubts(expected: Expectation, records: readonly JsonObject[]): string[] {
  return [...expected.key, ...expected.values]
    .filter((field) => records.some((record) => isRespelled(record, field, expected)))
    .map(({ path }) => `\`${path.join(".")}\` is stored in another spelling, which may or may not mean the same`);
}

export function hasKey(record: JsonObject | undefined, expected: Expectation): boolean {
  return record !== undefined && expected.key.every((field) => mayHaveField(record, field, expected));
}

export function hasValues(record: JsonObject | undefined, expected: Expectation): boolean {
  return record !== undefined && expected.values.every((field) => mayHaveField(record, field, expected));
}

/** Whether a record is the one that an expectation is about, whatever its other values. */
export function concerns(expected: Expectation, { table, id }: RecordRef, record: JsonObject | undefined): boolean {
  if (table !== expected.table) return false;
  return id === expected.id || (expected.key.length > 0 ? hasKey(record, expected) : hasValues(record, expected));
}

/** The paths at which two states of a record differ. */
export function movedPaths(before: JsonObject, after: JsonObject): Path[] {
  const byText = (record: JsonObject): Map<string, Leaf> =>
    new Map(leavesOf(record).map((leaf) => [canonical(leaf), leaf]));
  const [old, now] = [byText(before), byText(after)];
  const leaves = [...old, ...now].filter(([text]) => old.has(text) !== now.has(text));
  return leaves.map(([, { path }]) => path);
}

/** How a record differs from what was expected. `before` is what it held, if it existed. */
export function differences(
  expected: Expectation,
  { record, identity = [] }: StoredRecord,
  before?: JsonObject,
): RecordDifference[] {
  const named = [...expected.key, ...expected.values];
  const wrong = named.filter((field) => !mayHaveField(record, field, expected));
  const found = wrong.map(({ path, values }): RecordDifference => ({ kind: "wrong", path, sent: values }));
  const kept = expected.keepsOthers ? before : undefined;
  if (!kept && !expected.closed) return found;
  const allowed = [...named.map(({ path }) => path), ...(expected.freePaths ?? []), ...identity.map((name) => [name])];
  const others = kept
    ? movedPaths(kept, record)
    : leavesOf(record).flatMap(({ path, value }) => (value === null ? [] : [path]));
  const names = new Set(others.filter((path) => !covers(allowed, path)).map(([name = ""]) => name));
  return [...found, ...[...names].map((name): RecordDifference => ({ kind: kept ? "moved" : "added", path: [name] }))];
}

export function isOfKind(change: RecordChange, expected: Expectation): boolean {
  const kind = kindOfChange(change);
  return expected.change === "upsert" ? kind !== "delete" : kind === expected.change;
}

/** Whether a change is exactly what was expected, on whichever record. */
export function isAsSent(change: RecordChange, expected: Expectation): boolean {
  const { before, after } = change;
  // A change that moves the key onto another record does not update the record that was meant.
  if (!isOfKind(change, expected) || (before && !hasKey(before, expected))) return false;
  return !after || differences(expected, { ...change, record: after }, before).length === 0;
}

export function fits(change: RecordChange, expected: Expectation): boolean {
  return (expected.id === undefined || expected.id === change.id) && isAsSent(change, expected);
}

/** Whether a record that was not written is already as sent. */
export function isAlreadyAsSent(stored: StoredRecord, expected: Expectation): boolean {
  return differences(expected, stored, stored.record).length === 0;
}

export function withoutIgnored(table: string, record: JsonObject, ignores: Ignores): JsonObject {
  return Object.fromEntries(Object.entries(record).filter(([name]) => !ignores(`${table}.${name}`)));
}

/** The changes without ignored tables and columns. `by` stays a getter, since a late audit event may still set it. */
export function withoutIgnoredChanges(changes: readonly RecordChange[], ignores: Ignores): RecordChange[] {
  return changes.flatMap((change) => {
    if (ignores(change.table)) return [];
    const before = change.before && withoutIgnored(change.table, change.before, ignores);
    const after = change.after && withoutIgnored(change.table, change.after, ignores);
    if (canonical(before) === canonical(after)) return [];
    return {
      ...change,
      before,
      after,
      get by() {
        return change.by;
      },
    };
  });
}
