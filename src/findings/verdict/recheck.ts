import { groupBy } from "../../base/group.ts";
import { covers } from "../compare/leaves.ts";
import { concerns, differences, hasKey, movedPaths, spellingDoubts } from "../compare/records.ts";
import { overlaps, type WriteGroup } from "../intent/write-group.ts";
import { type Gap, isPosition, type Lookup, type RecordChange, type StoredRecord } from "../records.ts";
import type { SafeFormatter } from "../wording/formatter.ts";
import { describeChange, nameOf } from "../wording/phrases.ts";
import type { ConfirmedRecord } from "./examine.ts";
import { type Objection, type WriteJudgement, weigh } from "./objections.ts";

const LATE_NAMED = 3;

/** One record of a confirmed write, read again. */
export interface Rereading extends ConfirmedRecord {
  readonly lookup: Lookup | Error;
}

/** What happened after a write. It is computed only for a record that is no longer as it was. */
export interface LaterActivity {
  /** The later changes to a record. */
  changesTo(confirmed: ConfirmedRecord): readonly RecordChange[];
  /** The change was part of one of the agent's later writes. */
  isExplained(change: RecordChange): boolean;
  /** The later groups that are open, or were not confirmed. */
  unconfirmed(): readonly WriteGroup[];
}

export interface RecheckInput {
  readonly rereadings: readonly Rereading[];
  readonly laterActivity: LaterActivity;
  /** Changes since the baseline that the audit feed puts down to the agent, and that no write explains. */
  readonly late: readonly RecordChange[];
  /** No other write of the agent could have caused the `late` changes. */
  readonly alone: boolean;
  /** What keeps the audit feed from being read. */
  readonly gaps: readonly Gap[];
  readonly shared: boolean;
  readonly formatter: SafeFormatter;
}

/** Judges a confirmed write again. A fault in the record itself stands, whatever doubt there is about the feed. */
export function recheck(first: WriteJudgement, input: RecheckInput): WriteJudgement {
  const late = input.late.slice(0, LATE_NAMED).map(describeChange);
  const examined = input.rereadings.map((rereading) => ({ rereading, objections: objectionsTo(rereading, input) }));
  const objections: Objection[] = [
    ...examined.flatMap((one) => one.objections),
    ...late.map((text) =>
      input.alone ? { fault: `late side write: ${text}` } : { doubt: `${text} by the agent, and no write explains it` },
    ),
    ...input.gaps.map(({ reason }) => ({ doubt: reason })),
  ];
  if (objections.length === 0) return first;
  const { finding, reasons } = weigh(objections, []);
  const comparisons = [...groupBy(examined, ({ rereading }) => rereading.expected)].flatMap(([expected, rows]) => {
    const lookup = (rows.find((row) => row.objections.length > 0) ?? rows[0])?.rereading.lookup;
    return input.formatter.comparisons(expected, lookup instanceof Error ? undefined : lookup?.records[0]?.record);
  });
  return { finding, reasons: reasons.map((reason) => `on recheck, ${reason}`), comparisons };
}

function objectionsTo(rereading: Rereading, { laterActivity, shared, formatter }: RecheckInput): Objection[] {
  const { expected, stored, lookup } = rereading;
  if (lookup instanceof Error) return [{ doubt: lookup.message }];
  if (faultsIn(rereading, lookup.records, [], formatter).length === 0) {
    const records = lookup.records.map(({ record }) => record);
    return spellingDoubts(expected, records).map((doubt) => ({ doubt }));
  }

  const later = laterActivity.changesTo(rereading);
  const legitimate = later.filter((change) => change.by === "other" || laterActivity.isExplained(change));
  const faults = faultsIn(rereading, lookup.records, legitimate, formatter);
  const rows = [stored, ...lookup.records];
  const isRewriter = (group: WriteGroup): boolean =>
    group.expected.some((other) => other !== expected && rows.some((row) => concerns(other, row, row.record))) ||
    (group.mayChangeMore && later.some((change) => overlaps(change, group)));
  if (faults.length > 0 && laterActivity.unconfirmed().some(isRewriter)) {
    return [{ doubt: `${nameOf(stored)} has changed, perhaps by a later write that was not confirmed` }];
  }
  const isUnclear = shared && !later.some(({ by }) => by === "agent");
  return faults.map((fault) => (isUnclear ? { doubt: `${fault}, and nothing shows who did it` } : { fault }));
}

/**
 * What is wrong with a record, apart from what `legitimate` changes did to it. Rows with no primary key are found by
 * the contract's key, and as many must be as sent as were at first.
 */
function faultsIn(
  { expected, stored, count }: ConfirmedRecord,
  found: readonly StoredRecord[],
  legitimate: readonly RecordChange[],
  formatter: SafeFormatter,
): string[] {
  const isByOther = ({ by }: StoredRecord): boolean =>
    by === "other" && stored.by !== "other" && stored.by !== "unclear";
  if (expected.change === "delete") {
    const arrivals = legitimate.filter(({ before, after }) => after && !hasKey(before, expected));
    const ids = new Set(arrivals.map(({ id }) => id));
    const isLegitimate = ({ id }: StoredRecord): boolean => (isPosition(id) ? ids.size > 0 : ids.has(id));
    const back = found.find((now) => concerns(expected, now, now.record) && !isByOther(now) && !isLegitimate(now));
    return back ? [`${nameOf(stored)} is back${back.id === stored.id ? "" : `, as ${nameOf(back)}`}`] : [];
  }
  // Such a row is found by the contract's key, so a later insert under that key says nothing about it.
  const own = isPosition(stored.id) ? legitimate.filter(({ before }) => before) : legitimate;
  if (own.some(({ before, after }) => !before || !after)) return [];
  const rewritten = own.flatMap(({ before = {}, after = {} }) => movedPaths(before, after));
  const faults = found.map((now) => {
    if (isByOther(now)) return [];
    // Fields outside the contract that were there when the write was confirmed are still allowed.
    const moved = movedPaths(stored.record, now.record);
    return differences({ ...expected, keepsOthers: false }, now)
      .filter(({ kind, path }) => kind === "wrong" || moved.some((changed) => covers([path], changed)))
      .filter(({ path }) => !rewritten.some((changed) => covers([path], changed)))
      .map((difference) => formatter.difference(now, now.record, difference));
  });
  if (faults.filter((list) => list.length === 0).length >= Math.max(1, count - own.length)) return [];
  return faults.find((list) => list.length > 0) ?? [`${nameOf(stored)} is gone`];
}
