import type { Match } from "../attribution/attribute.ts";
import { concerns } from "../compare/records.ts";
import { roughTokenOf } from "../compare/spellings.ts";
import type { Expectation, Intent } from "../intent/intent.ts";
import { overlaps } from "../intent/write-group.ts";
import type { RecordChange, StoredRecord } from "../records.ts";
import type { JudgeContext } from "./context.ts";

/**
 * Whether a later write to the record may have overwritten this one. Two changes between the same two snapshots show as
 * one, or as none. `stored` is the record under the write's key, and `ownChange` the change that left it so.
 */
export function mayBeOverwritten(
  match: Match,
  context: JudgeContext,
  stored?: StoredRecord,
  ownChange?: RecordChange,
): boolean {
  const { group, expected } = match;
  const range = ownChange ?? { from: group.baseline, to: group.end };
  return context.groups.some((otherGroup) => {
    if (otherGroup === group || !overlaps(range, otherGroup)) return false;
    return otherGroup.expected.some((other, at) => {
      // Two inserts make two records, and neither hides the other.
      if (other.table !== expected.table || (other.change === "insert" && expected.change === "insert")) return false;
      const otherChange = context.matches.get(otherGroup)?.[at]?.ownChange;
      // A write that was answered before this one began cannot overwrite it, unless its change has yet to be seen.
      const hasLanded = otherChange ? otherChange.to <= group.baseline : !context.matches.has(otherGroup);
      if (otherGroup.answered < group.baseline && hasLanded) return false;
      if (stored)
        return concerns(other, stored, stored.record) || (!!ownChange && concerns(other, ownChange, ownChange.before));
      return relation(expected, other) === "same" || (relation(expected, other) === "unknown" && !otherChange);
    });
  });
}

/** Whether a write may alter a record that another has written. */
export function mayOverwrite(later: Intent, earlier: Intent): boolean {
  const mayAlter = (one: Expectation, other: Expectation): boolean =>
    one.change !== "insert" && !one.secondary && one.table === other.table && relation(one, other) !== "different";
  return later.expected.some((one) => earlier.expected.some((other) => mayAlter(one, other)));
}

/** Whether two keys name one record. Keys on different columns may or may not. */
function relation(one: Expectation, other: Expectation): "same" | "different" | "unknown" {
  if (one.id !== undefined && other.id !== undefined) return one.id === other.id ? "same" : "different";
  const pairs = other.key.flatMap(({ path, values: [value = null] }) => {
    const own = one.key.find((field) => field.path.join() === path.join());
    return own ? [roughTokenOf(own.values[0] ?? null) === roughTokenOf(value)] : [];
  });
  if (pairs.includes(false)) return "different";
  return pairs.length > 0 ? "same" : "unknown";
}
