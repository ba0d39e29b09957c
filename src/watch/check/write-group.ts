import type { Expectation, ReplyKind } from "../../findings/intent/intent.ts";
import {
  changesKeyOf,
  isRetry,
  replyOfAll,
  type WriteAttempt,
  type WriteGroup,
} from "../../findings/intent/write-group.ts";
import type { SnapshotId } from "../../findings/records.ts";
import { WATCH_LIMITS } from "../limits.ts";
import type { WatchedWrite } from "./write.ts";

/** A write group whose requests and replies are still arriving. */
export class TrackedWriteGroup implements WriteGroup {
  readonly writes: [WatchedWrite, ...WatchedWrite[]];
  end: SnapshotId = Number.POSITIVE_INFINITY;
  /** It is being judged, and takes no more retries. */
  isDue = false;
  /** What its first write asked for, before any reply. */
  changesKey = "";

  constructor(first: WatchedWrite) {
    this.writes = [first];
  }

  get baseline(): SnapshotId {
    return this.writes[0].baseline;
  }

  get answered(): SnapshotId {
    return Math.max(...this.writes.map(({ ending }) => ending?.snapshotId ?? Number.POSITIVE_INFINITY));
  }

  /** When its last reply ended, by `performance.now()`. */
  get quietSince(): number {
    return Math.max(...this.writes.map(({ ending }) => ending?.at ?? Number.POSITIVE_INFINITY));
  }

  get reply(): ReplyKind {
    return replyOfAll(this.writes.map(({ ending }) => ending?.reply ?? "unknown"));
  }

  get expected(): readonly Expectation[] {
    return this.#representative.intent.expected;
  }

  /**
   * Any attempt may be the one that was stored, so the doubts of all count. The accepted reply clears only those of
   * requests identical to its own.
   */
  get doubts(): readonly string[] {
    const representative = this.#representative;
    const tries = [representative, ...this.writes.filter((write) => !write.isSameRequest(representative))];
    return [
      ...this.writes.flatMap(({ unverifiableReason }) => unverifiableReason ?? []),
      ...tries.flatMap(({ intent }) => intent.doubts),
    ];
  }

  get isUnverifiable(): boolean {
    return this.writes.some(({ unverifiableReason }) => unverifiableReason !== undefined);
  }

  get mayChangeMore(): boolean {
    return this.isUnverifiable || this.#representative.intent.mayChangeMore;
  }

  /** The last accepted attempt, whose reply may name the records, or else the first. */
  get #representative(): WatchedWrite {
    return this.writes.findLast(({ ending }) => ending?.reply === "accepted") ?? this.writes[0];
  }

  isRetriedBy(write: WatchedWrite): boolean {
    const last = this.writes.at(-1) ?? this.writes[0];
    const earlier: WriteAttempt = {
      changesKey: this.changesKey,
      fingerprint: last.fingerprint,
      reply: last.ending?.reply,
    };
    const later: WriteAttempt = { changesKey: changesKeyOf(write.intent), fingerprint: write.fingerprint };
    return !this.isDue && this.writes.length < WATCH_LIMITS.retries && isRetry(earlier, later);
  }
}
