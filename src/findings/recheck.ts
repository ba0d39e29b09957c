import { groupBy } from "../base/group.ts";
import { concerns, differences, hasKey, movedPaths, spellingDoubts } from "./compare.ts";
import type { Objection, Proof } from "./examine.ts";
import { type Change, type Episode, type Gap, type Held, isPosition, type Lookup, overlaps } from "./facts.ts";
import { type Judgement, weigh } from "./judge.ts";
import { covers } from "./leaves.ts";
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

/** Judges a confirmed write again. A fault in the record itself stands, whatever doubt there is about the feed. */
export function recheck(first: Judgement, facts: RecheckFacts): Judgement {
  const late = facts.late.slice(0, LATE_NAMED).map(describeChange);
  const examined = facts.records.map((reading) => ({ reading, objections: objectionsTo(reading, facts) }));
  const objections: Objection[] = [
    ...examined.flatMap((one) => one.objections),
    ...late.map((text) =>
      facts.alone ? { fault: `late side write: ${text}` } : { doubt: `${text} by the agent, and no write explains it` },
    ),
    ...facts.gaps.map(({ reason }) => ({ doubt: reason })),
  ];
  if (objections.length === 0) return first;
  const { finding, reasons } = weigh(objections, []);
  const comparisons = [...groupBy(examined, ({ reading }) => reading.expected)].flatMap(([expected, rows]) => {
    const lookup = (rows.find((row) => row.objections.length > 0) ?? rows[0])?.reading.lookup;
    return facts.wording.comparisons(expected, lookup instanceof Error ? undefined : lookup?.held[0]?.record);
  });
  return { finding, reasons: reasons.map((reason) => `on recheck, ${reason}`), comparisons };
}

function objectionsTo(reading: Rereading, { sequel, shared, wording }: RecheckFacts): Objection[] {
  const { expected, held, lookup } = reading;
  if (lookup instanceof Error) return [{ doubt: lookup.message }];
  if (faultsIn(reading, lookup.held, [], wording).length === 0) {
    const records = lookup.held.map(({ record }) => record);
    return spellingDoubts(expected, records).map((doubt) => ({ doubt }));
  }

  const later = sequel.changesTo(reading);
  const rightful = later.filter((change) => change.by === "other" || sequel.isExplained(change));
  const faults = faultsIn(reading, lookup.held, rightful, wording);
  const rows = [held, ...lookup.held];
  const isRewriter = (episode: Episode): boolean =>
    episode.expected.some((other) => other !== expected && rows.some((row) => concerns(other, row, row.record))) ||
    (episode.opaque && later.some((change) => overlaps(change, episode)));
  if (faults.length > 0 && sequel.unconfirmed().some(isRewriter)) {
    return [{ doubt: `${nameOf(held)} has changed, perhaps by a later write that was not confirmed` }];
  }
  const isUnclear = shared && !later.some(({ by }) => by === "agent");
  return faults.map((fault) => (isUnclear ? { doubt: `${fault}, and nothing shows who did it` } : { fault }));
}

/**
 * What is wrong with a record, apart from what `rightful` changes did to it. One with no lasting id is found by its
 * key, and then there must be as many rows as sent as there were.
 */
function faultsIn(
  { expected, held, count }: Proof,
  found: readonly Held[],
  rightful: readonly Change[],
  wording: Wording,
): string[] {
  const isOthers = ({ by }: Held): boolean => by === "other" && held.by !== "other" && held.by !== "unclear";
  if (expected.change === "delete") {
    const arrivals = rightful.filter(({ before, after }) => after && !hasKey(before, expected));
    const ids = new Set(arrivals.map(({ id }) => id));
    const isRightful = ({ id }: Held): boolean => (isPosition(id) ? ids.size > 0 : ids.has(id));
    const back = found.find((now) => concerns(expected, now, now.record) && !isOthers(now) && !isRightful(now));
    return back ? [`${nameOf(held)} is back${back.id === held.id ? "" : `, as ${nameOf(back)}`}`] : [];
  }
  // A row with no lasting id is known by its key, and a further row under that key does nothing to it.
  const own = isPosition(held.id) ? rightful.filter(({ before }) => before) : rightful;
  if (own.some(({ before, after }) => !before || !after)) return [];
  const rewritten = own.flatMap(({ before = {}, after = {} }) => movedPaths(before, after));
  const faults = found.map((now) => {
    if (isOthers(now)) return [];
    // What the record held beyond the contract when it was confirmed was allowed then, and still is.
    const moved = movedPaths(held.record, now.record);
    return differences({ ...expected, keeps: false }, now)
      .filter(({ kind, path }) => kind === "wrong" || moved.some((changed) => covers([path], changed)))
      .filter(({ path }) => !rewritten.some((changed) => covers([path], changed)))
      .map((difference) => wording.difference(now, now.record, difference));
  });
  if (faults.filter((list) => list.length === 0).length >= Math.max(1, count - own.length)) return [];
  return faults.find((list) => list.length > 0) ?? [`${nameOf(held)} is gone`];
}
