import { type Attempt, askOf, isRetry, replyOfAll } from "../findings/episodes.ts";
import type { Episode, Expected, Mark, Reply } from "../findings/facts.ts";
import { WATCH_LIMITS } from "./limits.ts";
import type { Write } from "./write.ts";

/** A write and its retries, as they stand now. */
export class LiveEpisode implements Episode {
  readonly writes: [Write, ...Write[]];
  end: Mark = Number.POSITIVE_INFINITY;
  /** It is being judged, and takes no more retries. */
  isDue = false;
  /** What its first write asked for, before any reply. */
  ask = "";

  constructor(first: Write) {
    this.writes = [first];
  }

  get baseline(): Mark {
    return this.writes[0].baseline;
  }

  get answered(): Mark {
    return Math.max(...this.writes.map(({ ending }) => ending?.mark ?? Number.POSITIVE_INFINITY));
  }

  /** When its last reply ended, by `performance.now()`. */
  get quietSince(): number {
    return Math.max(...this.writes.map(({ ending }) => ending?.at ?? Number.POSITIVE_INFINITY));
  }

  get reply(): Reply {
    return replyOfAll(this.writes.map(({ ending }) => ending?.reply ?? "unknown"));
  }

  get expected(): readonly Expected[] {
    return this.#spokesman.intent.expected;
  }

  /** Any try may be the one that was stored. A reply can settle doubts only about the very request that it answers. */
  get doubts(): readonly string[] {
    const spokesman = this.#spokesman;
    const tries = [spokesman, ...this.writes.filter((write) => !write.isSameRequest(spokesman))];
    return [...this.writes.flatMap(({ blind }) => blind ?? []), ...tries.flatMap(({ intent }) => intent.doubts)];
  }

  get blind(): boolean {
    return this.writes.some(({ blind }) => blind !== undefined);
  }

  get opaque(): boolean {
    return this.blind || this.#spokesman.intent.opaque;
  }

  /** The write whose reply says the most about the records. */
  get #spokesman(): Write {
    return this.writes.findLast(({ ending }) => ending?.reply === "accepted") ?? this.writes[0];
  }

  isRetriedBy(write: Write): boolean {
    const last = this.writes.at(-1) ?? this.writes[0];
    const earlier: Attempt = { ask: this.ask, fingerprint: last.fingerprint, reply: last.ending?.reply };
    const later: Attempt = { ask: askOf(write.intent), fingerprint: write.fingerprint };
    return !this.isDue && this.writes.length < WATCH_LIMITS.retries && isRetry(earlier, later);
  }
}
