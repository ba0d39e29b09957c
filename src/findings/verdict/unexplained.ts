import { groupBy } from "../../base/group.ts";
import { inFlight, overlaps, type WriteGroup, within } from "../intent/write-group.ts";
import type { RecordChange } from "../records.ts";
import { describeChange } from "../wording/phrases.ts";
import type { JudgeContext } from "./context.ts";
import type { ConfirmedRecord } from "./examine.ts";
import type { Objection } from "./objections.ts";

const NAMED_IN_A_BATCH = 3;

/** Unexplained changes that are alike in time and author, and so have the same suspects. */
interface Batch {
  readonly first: RecordChange;
  readonly text: string;
  /** The groups that the service was working on at the time or, if there were none, all whose windows were open. */
  readonly suspects: ReadonlySet<WriteGroup>;
  readonly reasonForDoubt: string | undefined;
}

/**
 * The objections that unexplained changes raise against each group. No group that could have caused one is confirmed:
 * the likely causes are refuted, and the rest are in doubt.
 */
export function unexplainedObjections(
  context: JudgeContext,
): (group: WriteGroup, confirmedRecords: readonly ConfirmedRecord[]) => Objection[] {
  const { changes, owners, attributedEarlier, index } = context;
  const isUnexplained = (change: RecordChange): boolean =>
    change.by !== "other" && !owners.has(change) && !attributedEarlier.has(change);
  const alike = groupBy(changes.filter(isUnexplained), ({ from, to, by }) => `${from} ${to} ${by}`);
  const batches = [...alike.values()].flatMap((members) => batchOf(members, context) ?? []);
  return (group, confirmedRecords) => {
    const own = confirmedRecords.flatMap(({ stored }) => index.ofRecord(stored.table, stored.id).filter(isUnexplained));
    const isOwn = ({ first }: Batch): boolean => own.some(({ from, to }) => from === first.from && to === first.to);
    return batches
      .filter(({ first }) => overlaps(first, group))
      .map((batch) => objectionOf(batch, group, isOwn(batch)));
  };
}

function batchOf(members: readonly RecordChange[], { groups, shared }: JudgeContext): Batch | undefined {
  const [first] = members;
  if (!first) return undefined;
  const open = groups.filter((group) => overlaps(first, group));
  const working = open.filter((group) => inFlight(first, group));
  const more = members.length - NAMED_IN_A_BATCH;
  const text = members.slice(0, NAMED_IN_A_BATCH).map(describeChange).join(", ");
  const suspects = working.length > 0 ? working : open;
  let reasonForDoubt: string | undefined;
  if (suspects.some(({ mayChangeMore }) => mayChangeMore))
    reasonForDoubt = "a write that could not be checked may have done it";
  else if (first.by === "unclear" || (shared && first.by !== "agent")) reasonForDoubt = "nothing shows who did it";
  return {
    first,
    text: more > 0 ? `${text}, with ${more} more changes` : text,
    suspects: new Set(suspects),
    reasonForDoubt,
  };
}

/** `isOwn` says that the change altered the group's own record, which is a fault whichever write was under way. */
function objectionOf({ first, text, suspects, reasonForDoubt }: Batch, group: WriteGroup, isOwn: boolean): Objection {
  if (!within(first, group)) return { doubt: `${text}, perhaps before the write` };
  if (group.mayChangeMore) return { doubt: text };
  if (reasonForDoubt) return { doubt: `${text}, and ${reasonForDoubt}` };
  if (!suspects.has(group) && !isOwn) return { doubt: `${text} in this write's window, more likely by another write` };
  const others = suspects.size - (suspects.has(group) ? 1 : 0);
  return { fault: `side write: ${text}${others > 0 ? `, by this write or one of ${others} that overlap it` : ""}` };
}
