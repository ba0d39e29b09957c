import { concerns, differences, movedPaths } from "./compare.ts";
import type { Objection, Proof } from "./examine.ts";
import { type Change, type Episode, type Gap, type Held, type Lookup, overlaps } from "./facts.ts";
import { type Judgement, weigh } from "./judge.ts";
import { covers } from "./values.ts";
import { describeChange, nameOf, type Wording } from "./wording.ts";

const LATE_NAMED = 3;

/** One record of a confirmed write, read again. */
export interface Rereading extends Proof {
  readonly lookup: Lookup | Error;
}

/** What was seen after a write was made. It is asked for only when a record is no longer as it was. */
export interface Sequel {
  /** The later changes to a record. */
  changesTo(proof: Proof): readonly Change[];
  /** The change was part of one of the agent's later writes. */
  isExplained(change: Change): boolean;
  /** The later episodes that are open, or were not confirmed. */
  unconfirmed(): readonly Episode[];
}

export interface RecheckFacts {
  readonly records: readonly Rereading[];
  readonly sequel: Sequel;
  /** Changes since the baseline that the audit feed puts down to the agent, and that no write explains. */
  readonly late: readonly Change[];
  /** No other write of the agent could be behind them. */
  readonly alone: boolean;
  /** What keeps the audit feed from being read. */
  readonly gaps: readonly Gap[];
  readonly shared: boolean;
  readonly wording: Wording;
}

/** Rules again on a confirmed write. A fault in the record itself stands, whatever doubt there is about the feed. */
export function recheck(first: Judgement, facts: RecheckFacts): Judgement {
  const late = facts.late.slice(0, LATE_NAMED).map(describeChange);
  const objections: Objection[] = [
    ...facts.records.flatMap((record) => objectionsTo(record, facts)),
    ...late.map((text) =>
      facts.alone ? { fault: `late side write: ${text}` } : { doubt: `${text} by the agent, and no write explains it` },
    ),
    ...facts.gaps.map(({ reason }) => ({ doubt: reason })),
  ];
  if (objections.length === 0) return first;
  const { finding, reasons } = weigh(objections, []);
  const comparisons = facts.records.flatMap(({ expected, lookup }) =>
    facts.wording.comparisons(expected, lookup instanceof Error ? undefined : lookup.held[0]?.record),
  );
  return { finding, reasons: reasons.map((reason) => `on recheck, ${reason}`), comparisons };
}

function objectionsTo(reading: Rereading, { sequel, shared, wording }: RecheckFacts): Objection[] {
  const { expected, held, lookup } = reading;
  if (lookup instanceof Error) return [{ doubt: lookup.message }];
  if (faultsIn(reading, lookup.held, [], wording).length === 0) return [];
  if (lookup.held[0]?.by === "other" && held.by !== "other" && held.by !== "unclear") return [];

  const later = sequel.changesTo(reading);
  const rightful = later.filter((change) => change.by === "other" || sequel.isExplained(change));
  const faults = faultsIn(reading, lookup.held, rightful, wording);
  const isRewriter = (episode: Episode): boolean =>
    episode.expected.some((other) => other !== expected && concerns(other, held, held.record)) ||
    (episode.opaque && later.some((change) => overlaps(change, episode)));
  if (faults.length > 0 && sequel.unconfirmed().some(isRewriter)) {
    return [{ doubt: `${nameOf(held)} has changed, perhaps by a later write that was not confirmed` }];
  }
  const isUnclear = shared && !later.some(({ by }) => by === "agent");
  return faults.map((fault) => (isUnclear ? { doubt: `${fault}, and nothing shows who did it` } : { fault }));
}

/**
 * What is wrong with a record, apart from what `rightful` changes did to it. One with no lasting id is found by its
 * key, and then any that is as sent will do.
 */
function faultsIn(
  { expected, held }: Proof,
  found: readonly Held[],
  rightful: readonly Change[],
  wording: Wording,
): string[] {
  if (rightful.some(({ before, after }) => !before || !after)) return [];
  if (expected.change === "delete") {
    return found.some((now) => concerns(expected, now, now.record)) ? [`${nameOf(held)} is back`] : [];
  }
  const rewritten = rightful.flatMap(({ before = {}, after = {} }) => movedPaths(before, after));
  const faults = found.map((now) => {
    // What the record held beyond the contract when it was confirmed was allowed then, and still is.
    const moved = movedPaths(held.record, now.record);
    return differences({ ...expected, keeps: false }, now)
      .filter(({ kind, path }) => kind === "wrong" || moved.some((changed) => covers([path], changed)))
      .filter(({ path }) => !rewritten.some((changed) => covers([path], changed)))
      .map((difference) => wording.difference(now, now.record, difference));
  });
  return faults.find((list) => list.length === 0) ?? faults[0] ?? [`${nameOf(held)} is gone`];
}
