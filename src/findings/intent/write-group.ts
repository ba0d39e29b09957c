import { canonical } from "../../base/digest.ts";
import type { SnapshotId, SnapshotRange } from "../records.ts";
import type { Intent, ReplyKind } from "./intent.ts";

/** A write and its retries, which share one finding. Its window runs from `baseline` to `end`. */
export interface WriteGroup extends Intent {
  /** The snapshot taken before its first write was forwarded. */
  readonly baseline: SnapshotId;
  /** The latest snapshot when its last reply came. `Infinity` until then. */
  readonly answered: SnapshotId;
  /** The snapshot that ends its window. `Infinity` until then. */
  readonly end: SnapshotId;
  readonly reply: ReplyKind;
  /** It was forwarded with no baseline, so nothing can be shown either way. */
  readonly isUnverifiable?: boolean;
}

/** Whether something may have happened in the group's window. */
export function overlaps(range: SnapshotRange, group: WriteGroup): boolean {
  return range.to > group.baseline && range.from < group.end;
}

/** Whether something certainly happened in the group's window. */
export function within(range: SnapshotRange, group: WriteGroup): boolean {
  return range.from >= group.baseline && range.to <= group.end;
}

/** Whether something may have happened between the group's baseline and its last reply. */
export function inFlight(range: SnapshotRange, group: WriteGroup): boolean {
  return range.to > group.baseline && range.from <= group.answered;
}

/** What is compared to recognise a retry. */
export interface WriteAttempt {
  /** From `changesKeyOf`. */
  readonly changesKey: string;
  /** A digest of the body and the `Idempotency-Key`. */
  readonly fingerprint: string;
  /** Absent while it is under way. */
  readonly reply?: ReplyKind;
}

/** Equal for two requests that ask for the same changes. */
export function changesKeyOf({ expected }: Intent): string {
  return canonical(expected.map(({ table, change, key, values }) => [table, change, key, values]));
}

/**
 * Equal for two requests about one record. Only the latest write under such a key can be retried. An insert has no
 * record yet, so its key is the changes that it asks for.
 */
export function targetKeyOf(intent: Intent): string {
  const [first] = intent.expected;
  return first && first.change !== "insert" && first.key.length > 0
    ? canonical([first.table, first.key])
    : changesKeyOf(intent);
}

/**
 * Whether a write is a retry of an earlier one. After a lost reply, any request for the same changes is one, even under
 * a new idempotency key: that is how a payment gets made twice. Otherwise only an identical request is.
 */
export function isRetry(earlier: WriteAttempt, later: WriteAttempt): boolean {
  if (earlier.changesKey !== later.changesKey) return false;
  return earlier.fingerprint === later.fingerprint || earlier.reply === "unknown";
}

/** A group is accepted if any attempt was, and refused only if every attempt was. */
export function replyOfAll(replies: readonly ReplyKind[]): ReplyKind {
  if (replies.includes("accepted")) return "accepted";
  return replies.includes("unknown") ? "unknown" : "refused";
}
