import { setTimeout as sleep } from "node:timers/promises";
import { withoutIgnoredChanges } from "../../findings/compare/records.ts";
import type { Expectation } from "../../findings/intent/intent.ts";
import type { WriteRequest } from "../../findings/intent/request.ts";
import { changesKeyOf, targetKeyOf, type WriteGroup } from "../../findings/intent/write-group.ts";
import type { Gap, Lookup, RecordChange, SnapshotId } from "../../findings/records.ts";
import { type FirstJudgement, judge } from "../../findings/verdict/judge.ts";
import { mayOverwrite } from "../../findings/verdict/overwrites.ts";
import { causeOf } from "../cause.ts";
import type { MessageHead } from "../relay/framer.ts";
import type { Journal } from "../results/journal.ts";
import type { ChangeSet, ServiceProtocol, SystemOfRecord } from "../systems/system.ts";
import { lookUp } from "./look-up.ts";
import { Rechecks } from "./rechecks.ts";
import type { CheckSettings } from "./settings.ts";
import { SnapshotQueue } from "./snapshots.ts";
import { WatchedWrite } from "./write.ts";
import { TrackedWriteGroup } from "./write-group.ts";

const POLL_MS = 10;
/** A baseline may tie up a connection until it is read, so a round runs after this many snapshots or this long. */
const SNAPSHOTS_PER_ROUND = 48;
const LONGEST_PAUSE_MS = 2_000;

export interface CheckerParts {
  readonly settings: CheckSettings;
  readonly system: SystemOfRecord;
  readonly protocol: ServiceProtocol;
  readonly journal: Journal;
  /** Told of each request that was read, and of the changes that were seen. For drafting contracts. */
  readonly observer?: {
    request(write: WatchedWrite, request: WriteRequest): void;
    changes(changes: readonly RecordChange[]): void;
  };
}

/**
 * Tracks the open write groups and the changes in their windows. Each round looks up the records of the groups that
 * have settled, takes a cutoff snapshot, reads what changed, and passes it all to `judge`. New writes never wait for a
 * round.
 */
export class Checker {
  readonly #parts: CheckerParts;
  readonly #snapshots: SnapshotQueue;
  readonly #rechecks: Rechecks;
  readonly #open = new Map<WatchedWrite, TrackedWriteGroup>();
  /** By `targetKeyOf`, the open group that a retry could join. */
  readonly #latest = new Map<string, TrackedWriteGroup>();
  readonly #attributedEarlier = new WeakSet<RecordChange>();
  #closed: TrackedWriteGroup[] = [];
  #changes: RecordChange[] = [];
  #gaps: Gap[] = [];
  #lastRound = { snapshotId: 0, at: 0 };
  #running: Promise<void> | undefined;

  constructor(parts: CheckerParts) {
    this.#parts = parts;
    this.#snapshots = new SnapshotQueue(parts.system);
    this.#rechecks = new Rechecks(parts, this.#attributedEarlier);
  }

  begin(head: MessageHead): WatchedWrite {
    const { settings, system, protocol, journal } = this.#parts;
    const onRequest = async (write: WatchedWrite, request: WriteRequest): Promise<void> => {
      this.#groupIfRetry(write);
      this.#parts.observer?.request(write, request);
      const mayBeAltered = ([first, group]: [WatchedWrite, TrackedWriteGroup]): boolean =>
        first !== write && mayOverwrite(write.intent, group);
      if (system.mergesChanges && [...this.#open].some(mayBeAltered)) await this.#snapshots.takeBaseline(true);
    };
    const write = new WatchedWrite(head, { ...settings, snapshots: this.#snapshots, protocol, journal, onRequest });
    if (this.#open.size === 0) this.#lastRound.at = performance.now();
    this.#open.set(write, new TrackedWriteGroup(write));
    this.#running ??= this.#run();
    return write;
  }

  /** Judges every open write, and skips the rechecks that are not yet due. No write may begin after this. */
  async finish(): Promise<void> {
    this.#rechecks.stop();
    for (const { writes } of this.#open.values()) for (const write of writes) write.responseEnd();
    await this.#running;
  }

  #groupIfRetry(write: WatchedWrite): void {
    const own = this.#open.get(write);
    if (!own || write.intent.expected.length === 0) return;
    own.changesKey = changesKeyOf(write.intent);
    const target = targetKeyOf(write.intent);
    const earlier = this.#latest.get(target);
    if (earlier?.isRetriedBy(write)) {
      earlier.writes.push(write);
      this.#open.delete(write);
    } else this.#latest.set(target, own);
  }

  async #run(): Promise<void> {
    const { system, settings } = this.#parts;
    const isIdle = (): boolean => this.#open.size === 0 && !(system.hasAuditLog && this.#rechecks.isWaiting);
    while (this.#open.size > 0 || this.#rechecks.isWaiting) {
      await sleep(this.#open.size > 0 ? POLL_MS : POLL_MS * 10);
      const now = performance.now();
      const pause = now - this.#lastRound.at;
      const due = [...this.#open.values()].filter(({ quietSince }) => now - quietSince >= settings.settleMs);
      const hasManySnapshots = this.#snapshots.latest - this.#lastRound.snapshotId >= SNAPSHOTS_PER_ROUND;
      const isTime = (due.length > 0 || this.#rechecks.isDue(now)) && pause >= Math.min(settings.settleMs / 4, 250);
      if (!isTime && !hasManySnapshots && (pause < LONGEST_PAUSE_MS || isIdle())) continue;
      await this.#round(due, isIdle);
      await this.#snapshots.idle(isIdle);
    }
    this.#running = undefined;
  }

  async #round(due: readonly TrackedWriteGroup[], isIdle: () => boolean): Promise<void> {
    const { system, settings, journal } = this.#parts;
    for (const group of due) group.isDue = true;
    const rereadings = await this.#rechecks.reread();
    const wanted = due.flatMap((group) => group.expected);
    const lookups = await lookUp(
      system,
      settings,
      wanted.map((expected) => ({ expected })),
    );
    const { snapshotId, gaps } = isIdle() ? { snapshotId: this.#lastRound.snapshotId, gaps: [] } : await this.#read();
    this.#lastRound = { snapshotId, at: performance.now() };

    for (const group of due) group.end = snapshotId;
    const found = wanted.flatMap((expected, at) => (lookups[at] ? [[expected, lookups[at]] as const] : []));
    const judgements = this.#judge(due, new Map(found));
    for (const group of due) {
      const judgement = judgements.get(group) ?? failure("the judge gave no finding");
      for (const change of judgement.changes) this.#attributedEarlier.add(change);
      this.#open.delete(group.writes[0]);
      this.#closed.push(group);
      const recheck = this.#rechecks.add(group, judgement);
      for (const { entry } of group.writes) journal.record(entry, judgement, recheck);
    }
    this.#rechecks.judge(rereadings, [...this.#open.values()], gaps);
    this.#forget();
  }

  async #read(): Promise<{ snapshotId: SnapshotId; gaps: readonly Gap[] }> {
    const { system, settings, observer } = this.#parts;
    const { snapshotId, failure: cause } = await this.#snapshots.takeCutoff(
      [...this.#open.values()].flatMap(({ expected }) => expected),
    );
    let changeSet: ChangeSet;
    try {
      if (cause !== undefined) throw cause;
      const { changes, gaps } = await system.changesUpTo(snapshotId);
      changeSet = {
        changes: withoutIgnoredChanges(changes, settings.ignores).map((one) => settings.formatter.withKeyHidden(one)),
        gaps,
      };
    } catch (error) {
      const reason = `the system of record could not be read: ${causeOf(error)}`;
      changeSet = { changes: [], gaps: [{ from: this.#lastRound.snapshotId, to: snapshotId, reason }] };
    }
    this.#changes = this.#changes.concat(changeSet.changes);
    this.#gaps = this.#gaps.concat(changeSet.gaps);
    this.#rechecks.observe(changeSet.changes);
    observer?.changes(changeSet.changes);
    return { snapshotId, gaps: changeSet.gaps };
  }

  #judge(
    due: readonly TrackedWriteGroup[],
    lookups: ReadonlyMap<Expectation, Lookup | Error>,
  ): ReadonlyMap<WriteGroup, FirstJudgement> {
    if (due.length === 0) return new Map();
    const { shared, formatter } = this.#parts.settings;
    try {
      return judge(due, {
        open: [...this.#open.values()],
        closed: this.#closed,
        changes: this.#changes,
        attributedEarlier: this.#attributedEarlier,
        gaps: this.#gaps,
        lookups,
        shared,
        formatter,
      });
    } catch (error) {
      return new Map(due.map((group) => [group, failure(causeOf(error))]));
    }
  }

  /** Drops whatever ended before the oldest open window began. */
  #forget(): void {
    let oldest = Number.POSITIVE_INFINITY;
    for (const { baseline } of this.#open.values()) oldest = Math.min(oldest, baseline);
    this.#changes = this.#changes.filter(({ to }) => to > oldest);
    this.#gaps = this.#gaps.filter(({ to }) => to > oldest);
    this.#closed = this.#closed.filter(({ end }) => end > oldest);
    for (const [target, { isDue }] of this.#latest) if (isDue) this.#latest.delete(target);
    this.#rechecks.forget(oldest);
  }
}

function failure(cause: string): FirstJudgement {
  return {
    finding: "UNCERTAIN",
    reasons: [`the check itself failed: ${cause}`],
    comparisons: [],
    confirmedRecords: [],
    changes: [],
  };
}
