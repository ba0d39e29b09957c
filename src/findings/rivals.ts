import type { Trace } from "./attribution.ts";
import { concerns } from "./compare.ts";
import { type Change, type Expected, type Held, type Intent, overlaps } from "./facts.ts";
import type { Scene } from "./scene.ts";
import { roughTokenOf } from "./spellings.ts";

/**
 * Whether a later hand may have hidden a write's work: two changes to a record between two looks show as one, or as
 * none. `held` is the record under the write's key, and `made` the change that left it so.
 */
export function isOvertaken(trace: Trace, scene: Scene, held?: Held, made?: Change): boolean {
  const { episode, expected } = trace;
  const span = made ?? { from: episode.baseline, to: episode.end };
  return scene.episodes.some((rival) => {
    if (rival === episode || !overlaps(span, rival)) return false;
    return rival.expected.some((other, at) => {
      // Two inserts make two records, and neither hides the other.
      if (other.table !== expected.table || (other.change === "insert" && expected.change === "insert")) return false;
      const theirs = scene.traces.get(rival)?.[at]?.made;
      // A write that had been answered before this one began can hide nothing, unless its own change is still to come.
      const hasLanded = theirs ? theirs.to <= episode.baseline : !scene.traces.has(rival);
      if (rival.answered < episode.baseline && hasLanded) return false;
      if (held) return concerns(other, held, held.record) || (!!made && concerns(other, made, made.before));
      return relation(expected, other) === "same" || (relation(expected, other) === "unknown" && !theirs);
    });
  });
}

/** Whether a write may alter a record that another has written. */
export function follows(later: Intent, earlier: Intent): boolean {
  const mayAlter = (one: Expected, other: Expected): boolean =>
    one.change !== "insert" && !one.secondary && one.table === other.table && relation(one, other) !== "different";
  return later.expected.some((one) => earlier.expected.some((other) => mayAlter(one, other)));
}

/** Whether two keys name one record. Keys on different columns may or may not. */
function relation(one: Expected, other: Expected): "same" | "different" | "unknown" {
  if (one.id !== undefined && other.id !== undefined) return one.id === other.id ? "same" : "different";
  const pairs = other.key.flatMap(({ path, values: [value = null] }) => {
    const mine = one.key.find((field) => field.path.join() === path.join());
    return mine ? [roughTokenOf(mine.values[0] ?? null) === roughTokenOf(value)] : [];
  });
  if (pairs.includes(false)) return "different";
  return pairs.length > 0 ? "same" : "unknown";
}
