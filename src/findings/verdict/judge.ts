import { groupBy } from "../../base/group.ts";
import { attribute } from "../attribution/attribute.ts";
import { overlaps, type WriteGroup } from "../intent/write-group.ts";
import { type Gap, type RecordChange, recordKey } from "../records.ts";
import type { JudgeContext, JudgeInput } from "./context.ts";
import { type ConfirmedRecord, examine } from "./examine.ts";
import { type Objection, type WriteJudgement, weigh } from "./objections.ts";
import { unexplainedObjections } from "./unexplained.ts";

const COMPARISONS_KEPT = 200;

/** The judgement at the end of a window, with what a recheck needs. */
export interface FirstJudgement extends WriteJudgement {
  readonly confirmedRecords: readonly ConfirmedRecord[];
  /** The changes attributed to it. No later group may use them. */
  readonly changes: readonly RecordChange[];
}

/** Judges the groups whose windows have ended. A group is `CONFIRMED` only if there is no objection to it. */
export function judge(due: readonly WriteGroup[], input: JudgeInput): Map<WriteGroup, FirstJudgement> {
  const { open, closed, changes, attributedEarlier } = input;
  const context: JudgeContext = {
    ...input,
    ...attribute(open, changes, attributedEarlier),
    groups: [...closed, ...open],
  };
  const unexplainedFor = unexplainedObjections(context);
  const owned = groupBy(context.owners.keys(), (change) => context.owners.get(change));

  function judgeOne(group: WriteGroup): FirstJudgement {
    const examined = (context.matches.get(group) ?? []).map((match) => examine(match, context));
    const confirmedRecords = examined.flatMap((one) => one.confirmedRecords);
    const doubts = group.doubts.map((doubt) => ({ doubt }));
    const objections: Objection[] = group.isUnverifiable
      ? doubts
      : [
          ...examined.flatMap((one) => one.objections),
          ...unexplainedFor(group, confirmedRecords),
          ...doubts,
          ...gapsOf(group, confirmedRecords, context.gaps),
        ];
    if (objections.length === 0 && examined.length === 0) objections.push({ doubt: "the request names no record" });
    const comparisons = examined.flatMap((one) => one.comparisons).slice(0, COMPARISONS_KEPT);
    const confirmation = examined.map((one) => one.confirmation);
    return { ...weigh(objections, confirmation), comparisons, confirmedRecords, changes: owned.get(group) ?? [] };
  }

  return new Map(due.map((group) => [group, judgeOne(group)]));
}

function gapsOf(group: WriteGroup, confirmedRecords: readonly ConfirmedRecord[], gaps: readonly Gap[]): Objection[] {
  const isOwn = (record: string): boolean => confirmedRecords.some(({ stored }) => recordKey(stored) === record);
  return gaps
    .filter((gap) => overlaps(gap, group) && (gap.record === undefined || isOwn(gap.record)))
    .map(({ reason }) => ({ doubt: reason }));
}
