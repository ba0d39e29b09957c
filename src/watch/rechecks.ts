import { groupBy } from "../base/group.ts";
import type { Recheck } from "../base/words.ts";
import { ChangeIndex } from "../findings/change-index.ts";
import { fits } from "../findings/compare.ts";
import { type Change, type Episode, type Gap, isPosition, type Mark, type Spent } from "../findings/facts.ts";
import type { FirstJudgement, Judgement } from "../findings/judge.ts";
import { type Rereading, recheck, type Sequel } from "../findings/recheck.ts";
import { causeOf } from "./cause.ts";
import type { LiveEpisode } from "./episode.ts";
import type { Journal } from "./journal.ts";
import { WATCH_LIMITS } from "./limits.ts";
import { lookUp } from "./look-up.ts";
import type { CheckSettings } from "./settings.ts";
import type { System } from "./system.ts";

interface Parts {
  readonly settings: CheckSettings;
  readonly system: System;
  readonly journal: Journal;
}

interface Pending {
  readonly episode: LiveEpisode;
  readonly first: FirstJudgement;
  readonly dueAt: number;
}

export type Rereadings = ReadonlyMap<Pending, readonly Rereading[]>;

/** The confirmed writes that are to be read again, and what has been seen since the oldest of them. */
export class Rechecks {
  readonly #parts: Parts;
  readonly #spent: Spent;
  /** Soonest first. */
  #pending: Pending[] = [];
  #changes: Change[] = [];
  #unconfirmed: Episode[] = [];
  /** Two confirmed writes have waited together, since the last time that none did. */
  #hasCompany = false;
  #isStopped = false;

  constructor(parts: Parts, spent: Spent) {
    this.#parts = parts;
    this.#spent = spent;
  }

  get isWaiting(): boolean {
    return this.#pending.length > 0;
  }

  isDue(now: number): boolean {
    return (this.#pending[0]?.dueAt ?? Number.POSITIVE_INFINITY) <= now;
  }

  observe(changes: readonly Change[]): void {
    if (this.#parts.settings.recheckMs === 0) return;
    for (const change of changes) this.#changes.push(change);
    if (this.#changes.length <= WATCH_LIMITS.rechecks) return;
    // Without these changes, a later write of the agent's own would look like damage.
    this.#skip(() => true);
    this.#changes = [];
  }

  /** Takes note of a judgement, and says what becomes of its recheck. Only a `CONFIRMED` has one. */
  add(episode: LiveEpisode, first: FirstJudgement): Recheck {
    const { recheckMs } = this.#parts.settings;
    if (first.finding !== "CONFIRMED") this.#unconfirmed.push(episode);
    if (first.finding !== "CONFIRMED" || recheckMs === 0) return "off";
    if (this.#isStopped || this.#pending.length >= WATCH_LIMITS.rechecks) return "skipped";
    this.#hasCompany = this.isWaiting;
    this.#pending.push({ episode, first, dueAt: performance.now() + recheckMs });
    return "pending";
  }

  stop(): void {
    const now = performance.now();
    this.#isStopped = true;
    this.#skip(({ dueAt }) => dueAt > now);
  }

  /** Reads the records that are due. The round's cut follows, so every change that they show will have been seen. */
  async reread(): Promise<Rereadings> {
    const { system, settings } = this.#parts;
    const now = performance.now();
    const waiting = this.#pending.findIndex(({ dueAt }) => dueAt > now);
    const due = this.#pending.slice(0, waiting < 0 ? undefined : waiting);
    const wanted = due.flatMap(({ first }) => first.proofs.map(({ expected, held }) => ({ expected, id: held.id })));
    const lookups = (await lookUp(system, settings, wanted)).values();
    const next = (): Rereading["lookup"] => lookups.next().value ?? new Error("the record could not be read");
    return new Map(due.map((one) => [one, one.first.proofs.map((proof) => ({ ...proof, lookup: next() }))]));
  }

  judge(rereadings: Rereadings, open: readonly Episode[], gaps: readonly Gap[]): void {
    if (rereadings.size === 0) return;
    const { system, settings, journal } = this.#parts;
    const isExplained = (change: Change): boolean =>
      this.#spent.has(change) || open.some(({ expected }) => expected.some((one) => fits(change, one)));
    // What falls in an open window is for that episode's judge.
    const isLate = (change: Change): boolean =>
      !this.#spent.has(change) && open.every((one) => change.to <= one.baseline);
    const late = system.audited ? this.#changes.filter((change) => change.by === "agent" && isLate(change)) : [];
    let index: ChangeIndex | undefined;
    const indexed = (): ChangeIndex => (index ??= new ChangeIndex(this.#changes));

    for (const pending of this.#pending.filter((one) => rereadings.has(one))) {
      const { episode, first } = pending;
      const unconfirmed = (): Episode[] => [...this.#unconfirmed.filter(({ end }) => end > episode.baseline), ...open];
      const sequel: Sequel = { changesTo: laterChanges(pending, indexed), isExplained, unconfirmed };
      const mine = late.filter(({ to }) => to > episode.baseline);
      const alone = mine.length > 0 && !this.#hasCompany && unconfirmed().length === 0;
      const blind = system.audited ? gaps.filter(({ record }) => record === undefined) : [];
      let judgement: Judgement;
      try {
        judgement = recheck(first, {
          ...settings,
          records: rereadings.get(pending) ?? [],
          sequel,
          late: mine,
          alone,
          gaps: blind,
        });
      } catch (error) {
        judgement = { ...first, finding: "UNCERTAIN", reasons: [`the recheck itself failed: ${causeOf(error)}`] };
      }
      for (const { entry } of episode.writes) journal.record(entry, judgement, "done");
    }
    this.#pending = this.#pending.filter((one) => !rereadings.has(one));
  }

  /** Drops what no recheck can need. `oldestOpen` is the earliest baseline of the episodes not yet judged. */
  forget(oldestOpen: Mark): void {
    const oldest = this.#pending.reduce((least, { episode }) => Math.min(least, episode.baseline), oldestOpen);
    this.#changes = this.#changes.filter(({ to }) => to > oldest);
    this.#unconfirmed = this.#unconfirmed.filter(({ end }) => end > oldest);
  }

  #skip(isSkipped: (pending: Pending) => boolean): void {
    for (const { episode, first } of this.#pending.filter(isSkipped)) {
      for (const { entry } of episode.writes) this.#parts.journal.record(entry, first, "skipped");
    }
    this.#pending = this.#pending.filter((pending) => !isSkipped(pending));
  }
}

function laterChanges({ episode, first }: Pending, indexed: () => ChangeIndex): Sequel["changesTo"] {
  const own = new Set(first.changes);
  const afterOwn = (history: readonly Change[]): Change[] =>
    history.slice(history.findLastIndex((change) => own.has(change)) + 1).filter(({ to }) => to > episode.baseline);
  return ({ expected, held }) => {
    if (isPosition(held.id)) return afterOwn(indexed().about(expected));
    const isByKey = expected.change === "delete" && expected.id === undefined && expected.key.length > 0;
    if (!isByKey) return afterOwn(indexed().ofRecord(held.table, held.id));
    return [...groupBy(indexed().about(expected), ({ id }) => id).values()].flatMap(afterOwn);
  };
}
