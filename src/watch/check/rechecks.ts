import { groupBy } from "../../base/group.ts";
import type { Recheck } from "../../base/words.ts";
import { ChangeIndex } from "../../findings/attribution/change-index.ts";
import { fits } from "../../findings/compare/records.ts";
import type { WriteGroup } from "../../findings/intent/write-group.ts";
import {
  type AttributedChanges,
  type Gap,
  isPosition,
  type RecordChange,
  type SnapshotId,
} from "../../findings/records.ts";
import type { FirstJudgement } from "../../findings/verdict/judge.ts";
import type { WriteJudgement } from "../../findings/verdict/objections.ts";
import { type LaterActivity, type Rereading, recheck } from "../../findings/verdict/recheck.ts";
import { causeOf } from "../cause.ts";
import { WATCH_LIMITS } from "../limits.ts";
import type { Journal } from "../results/journal.ts";
import type { SystemOfRecord } from "../systems/system.ts";
import { lookUp } from "./look-up.ts";
import type { CheckSettings } from "./settings.ts";
import type { TrackedWriteGroup } from "./write-group.ts";

interface Parts {
  readonly settings: CheckSettings;
  readonly system: SystemOfRecord;
  readonly journal: Journal;
}

interface Pending {
  readonly group: TrackedWriteGroup;
  readonly first: FirstJudgement;
  readonly dueAt: number;
}

export type Rereadings = ReadonlyMap<Pending, readonly Rereading[]>;

/** The confirmed writes that are to be read again, and what has been seen since the oldest of them. */
export class Rechecks {
  readonly #parts: Parts;
  readonly #attributedEarlier: AttributedChanges;
  /** Soonest first. */
  #pending: Pending[] = [];
  #changes: RecordChange[] = [];
  #unconfirmed: WriteGroup[] = [];
  /** More than one write has been pending at once since the queue was last empty. */
  #hasSeveralPending = false;
  #isStopped = false;

  constructor(parts: Parts, attributedEarlier: AttributedChanges) {
    this.#parts = parts;
    this.#attributedEarlier = attributedEarlier;
  }

  get isWaiting(): boolean {
    return this.#pending.length > 0;
  }

  isDue(now: number): boolean {
    return (this.#pending[0]?.dueAt ?? Number.POSITIVE_INFINITY) <= now;
  }

  observe(changes: readonly RecordChange[]): void {
    if (this.#parts.settings.recheckMs === 0) return;
    for (const change of changes) this.#changes.push(change);
    if (this.#changes.length <= WATCH_LIMITS.rechecks) return;
    // Without these changes, a later write of the agent's own would look like damage.
    this.#skip(() => true);
    this.#changes = [];
  }

  /** Takes note of a judgement, and says what becomes of its recheck. Only a `CONFIRMED` has one. */
  add(group: TrackedWriteGroup, first: FirstJudgement): Recheck {
    const { recheckMs } = this.#parts.settings;
    if (first.finding !== "CONFIRMED") this.#unconfirmed.push(group);
    if (first.finding !== "CONFIRMED" || recheckMs === 0) return "off";
    if (this.#isStopped || this.#pending.length >= WATCH_LIMITS.rechecks) return "skipped";
    this.#hasSeveralPending = this.isWaiting;
    this.#pending.push({ group, first, dueAt: performance.now() + recheckMs });
    return "pending";
  }

  stop(): void {
    const now = performance.now();
    this.#isStopped = true;
    this.#skip(({ dueAt }) => dueAt > now);
  }

  /** Reads the records that are due. The round's cutoff follows, so every change that they show will have been seen. */
  async reread(): Promise<Rereadings> {
    const { system, settings } = this.#parts;
    const now = performance.now();
    const waiting = this.#pending.findIndex(({ dueAt }) => dueAt > now);
    const due = this.#pending.slice(0, waiting < 0 ? undefined : waiting);
    const wanted = due.flatMap(({ first }) =>
      first.confirmedRecords.map(({ expected, stored }) => ({ expected, id: stored.id })),
    );
    const lookups = (await lookUp(system, settings, wanted)).values();
    const next = (): Rereading["lookup"] => lookups.next().value ?? new Error("the record could not be read");
    return new Map(
      due.map((one) => [one, one.first.confirmedRecords.map((confirmed) => ({ ...confirmed, lookup: next() }))]),
    );
  }

  judge(rereadings: Rereadings, open: readonly WriteGroup[], gaps: readonly Gap[]): void {
    if (rereadings.size === 0) return;
    const { system, settings, journal } = this.#parts;
    const isExplained = (change: RecordChange): boolean =>
      this.#attributedEarlier.has(change) || open.some(({ expected }) => expected.some((one) => fits(change, one)));
    // A change inside an open window is judged with that window's group.
    const isLate = (change: RecordChange): boolean =>
      !this.#attributedEarlier.has(change) && open.every((one) => change.to <= one.baseline);
    const late = system.hasAuditLog ? this.#changes.filter((change) => change.by === "agent" && isLate(change)) : [];
    let index: ChangeIndex | undefined;
    const indexed = (): ChangeIndex => (index ??= new ChangeIndex(this.#changes));

    for (const pending of this.#pending.filter((one) => rereadings.has(one))) {
      const { group, first } = pending;
      const unconfirmed = (): WriteGroup[] => [...this.#unconfirmed.filter(({ end }) => end > group.baseline), ...open];
      const laterActivity: LaterActivity = { changesTo: laterChanges(pending, indexed), isExplained, unconfirmed };
      const lateSinceBaseline = late.filter(({ to }) => to > group.baseline);
      const alone = lateSinceBaseline.length > 0 && !this.#hasSeveralPending && unconfirmed().length === 0;
      const auditGaps = system.hasAuditLog ? gaps.filter(({ record }) => record === undefined) : [];
      let judgement: WriteJudgement;
      try {
        judgement = recheck(first, {
          ...settings,
          rereadings: rereadings.get(pending) ?? [],
          laterActivity,
          late: lateSinceBaseline,
          alone,
          gaps: auditGaps,
        });
      } catch (error) {
        judgement = { ...first, finding: "UNCERTAIN", reasons: [`the recheck itself failed: ${causeOf(error)}`] };
      }
      for (const { entry } of group.writes) journal.record(entry, judgement, "done");
    }
    this.#pending = this.#pending.filter((one) => !rereadings.has(one));
  }

  /** Drops what no recheck can need. `oldestOpen` is the earliest baseline of the groups not yet judged. */
  forget(oldestOpen: SnapshotId): void {
    const oldest = this.#pending.reduce((least, { group }) => Math.min(least, group.baseline), oldestOpen);
    this.#changes = this.#changes.filter(({ to }) => to > oldest);
    this.#unconfirmed = this.#unconfirmed.filter(({ end }) => end > oldest);
  }

  #skip(isSkipped: (pending: Pending) => boolean): void {
    for (const { group, first } of this.#pending.filter(isSkipped)) {
      for (const { entry } of group.writes) this.#parts.journal.record(entry, first, "skipped");
    }
    this.#pending = this.#pending.filter((pending) => !isSkipped(pending));
  }
}

function laterChanges({ group, first }: Pending, indexed: () => ChangeIndex): LaterActivity["changesTo"] {
  const own = new Set(first.changes);
  const afterOwn = (history: readonly RecordChange[]): RecordChange[] =>
    history.slice(history.findLastIndex((change) => own.has(change)) + 1).filter(({ to }) => to > group.baseline);
  return ({ expected, stored }) => {
    if (isPosition(stored.id)) return afterOwn(indexed().about(expected));
    const isByKey = expected.change === "delete" && expected.id === undefined && expected.key.length > 0;
    if (!isByKey) return afterOwn(indexed().ofRecord(stored.table, stored.id));
    return [...groupBy(indexed().about(expected), ({ id }) => id).values()].flatMap(afterOwn);
  };
}
