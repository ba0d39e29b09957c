import { canonical } from "../base/digest.ts";
import type { JsonObject } from "../base/json.ts";
import { type Path } from "../base/path.ts";
import type { Ignores } from "./contracts.ts";
import {
  type Change,
  type Expected,
  type Field,
  fieldValues,
  type Held,
  type Identified,
  kindOfChange,
} from "./facts.ts";
import { covers, type Leaf, leavesOf } from "./leaves.ts";
import { resembles } from "./spellings.ts";
import { same } from "./values.ts";

/** One way in which a record departs from what was expected of it. */
export interface Difference {
  /** `wrong`: not as sent. `moved`: not named, yet changed. `added`: not named, under a closed contract. */
  readonly kind: "wrong" | "moved" | "added";
  readonly path: Path;
  readonly sent?: Field["values"];
}

export function holds(record: JsonObject, { path, values }: Field, typed?: boolean): boolean {
  const stored = fieldValues(record, path);
  return stored.length === values.length && values.every((value, at) => same(value, stored[at] ?? null, typed));
}

function isRespelled(record: JsonObject, field: Field, { key, typed }: Expected): boolean {
  if (typed || holds(record, field)) return false;
  const [stored = null] = fieldValues(record, field.path);
  return stored === field.printed || resembles(field.values[0] ?? null, stored, key.includes(field));
}

function mayHold(record: JsonObject, field: Field, expected: Expected): boolean {
  return holds(record, field, expected.typed) || isRespelled(record, field, expected);
}

/** Why records that were taken to be as sent cannot be confirmed. */
export function spellingDoubts(expected: Expected, records: readonly JsonObject[]): string[] {
  return [...expected.key, ...expected.values]
    .filter((field) => records.some((record) => isRespelled(record, field, expected)))
    .map(({ path }) => `\`${path.join(".")}\` is stored in another spelling, which may or may not mean the same`);
}

export function hasKey(record: JsonObject | undefined, expected: Expected): boolean {
  return record !== undefined && expected.key.every((field) => mayHold(record, field, expected));
}

export function hasValues(record: JsonObject | undefined, expected: Expected): boolean {
  return record !== undefined && expected.values.every((field) => mayHold(record, field, expected));
}

/** Whether a record is the one that an expectation is about, whatever its other values. */
export function concerns(expected: Expected, { table, id }: Identified, record: JsonObject | undefined): boolean {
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
export function differences(expected: Expected, { record, identity = [] }: Held, before?: JsonObject): Difference[] {
  const named = [...expected.key, ...expected.values];
  const wrong = named.filter((field) => !mayHold(record, field, expected));
  const found = wrong.map(({ path, values }): Difference => ({ kind: "wrong", path, sent: values }));
  const kept = expected.keeps ? before : undefined;
  if (!kept && !expected.closed) return found;
  const allowed = [...named.map(({ path }) => path), ...(expected.free ?? []), ...identity.map((name) => [name])];
  const others = kept
    ? movedPaths(kept, record)
    : leavesOf(record).flatMap(({ path, value }) => (value === null ? [] : [path]));
  const names = new Set(others.filter((path) => !covers(allowed, path)).map(([name = ""]) => name));
  return [...found, ...[...names].map((name): Difference => ({ kind: kept ? "moved" : "added", path: [name] }))];
}

export function isOfKind(change: Change, expected: Expected): boolean {
  const kind = kindOfChange(change);
  return expected.change === "upsert" ? kind !== "delete" : kind === expected.change;
}

/** Whether a change is exactly what was expected, on whichever record. */
export function isAsSent(change: Change, expected: Expected): boolean {
  const { before, after } = change;
  // Giving another record the key is no way to update the one that had it.
  if (!isOfKind(change, expected) || (before && !hasKey(before, expected))) return false;
  return !after || differences(expected, { ...change, record: after }, before).length === 0;
}

export function fits(change: Change, expected: Expected): boolean {
  return (expected.id === undefined || expected.id === change.id) && isAsSent(change, expected);
}

/** Whether a record that was not written is already as sent. */
export function isAlreadyAsSent(held: Held, expected: Expected): boolean {
  return differences(expected, held, held.record).length === 0;
}

export function withoutIgnored(table: string, record: JsonObject, ignores: Ignores): JsonObject {
  return Object.fromEntries(Object.entries(record).filter(([name]) => !ignores(`${table}.${name}`)));
}

/** The changes that count, without the columns that do not. */
export function significant(changes: readonly Change[], ignores: Ignores): Change[] {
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
