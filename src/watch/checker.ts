import { setTimeout as sleep } from "node:timers/promises";
import { significant } from "../findings/compare.ts";
import { askOf, subjectOf } from "../findings/episodes.ts";
import type { Change, Episode, Expected, Gap, Lookup, Mark } from "../findings/facts.ts";
import { type FirstJudgement, judge } from "../findings/judge.ts";
import type { Request } from "../findings/request.ts";
import { follows } from "../findings/rivals.ts";
import { causeOf } from "./cause.ts";
import { LiveEpisode } from "./episode.ts";
import type { Head } from "./http/framer.ts";
import type { Journal } from "./journal.ts";
import { lookUp } from "./look-up.ts";
import { Looks } from "./looks.ts";
import { Rechecks } from "./rechecks.ts";
import type { CheckSettings } from "./settings.ts";
import type { Protocol, Reading, System } from "./system.ts";
import { Write } from "./write.ts";

const NAP_MS = 10;
/** Baselines may hold resources until they are read, so a round comes after this many looks or this long. */
const LOOKS_PER_ROUND = 48;
const LONGEST_PAUSE_MS = 2_000;

export interface CheckerParts {
  readonly settings: CheckSettings;
  readonly system: System;
  readonly protocol: Protocol;
  readonly journal: Journal;
  /** Told of each request that was read, and of the changes that were seen. For drafting contracts. */
  readonly observer?: { request(write: Write, request: Request): void; changes(changes: readonly Change[]): void };
}

/**
 * Keeps the open episodes and the changes in their windows. It works in rounds: look up the records of the episodes
 * that have gone quiet, cut, read what changed, and hand it all to the judge. New writes never wait for a round.
 */
export class Checker {
  readonly #parts: CheckerParts;
  readonly #looks: Looks;
  readonly #rechecks: Rechecks;
  readonly #open = new Map<Write, LiveEpisode>();
  /** By subject, the open episode that a retry could join. */
  readonly #latest = new Map<string, LiveEpisode>();
  readonly #spent = new WeakSet<Change>();
  #closed: LiveEpisode[] = [];
  #changes: Change[] = [];
  #gaps: Gap[] = [];
  #lastRound = { mark: 0, at: 0 };
  #running: Promise<void> | undefined;

  constructor(parts: CheckerParts) {
    this.#parts = parts;
    this.#looks = new Looks(parts.system);
    this.#rechecks = new Rechecks(parts, this.#spent);
  }

  begin(head: Head): Write {
    const { settings, system, protocol, journal } = this.#parts;
    const onRequest = async (write: Write, request: Request): Promise<void> => {
      this.#join(write);
      this.#parts.observer?.request(write, request);
      const isFollowed = ([first, episode]: [Write, LiveEpisode]): boolean =>
        first !== write && follows(write.intent, episode);
      if (system.isCoarse && [...this.#open].some(isFollowed)) await this.#looks.pin(true);
    };
    const write = new Write(head, { ...settings, looks: this.#looks, protocol, journal, onRequest });
    if (this.#open.size === 0) this.#lastRound.at = performance.now();
    this.#open.set(write, new LiveEpisode(write));
    this.#running ??= this.#run();
    return write;
  }

  /** Judges every open write, and skips the rechecks that are not yet due. No write may begin after this. */
  async finish(): Promise<void> {
    this.#rechecks.stop();
    for (const { writes } of this.#open.values()) for (const write of writes) write.responseEnd();
    await this.#running;
  }

  #join(write: Write): void {
    const own = this.#open.get(write);
    if (!own || write.intent.expected.length === 0) return;
    own.ask = askOf(write.intent);
    const subject = subjectOf(write.intent);
    const earlier = this.#latest.get(subject);
    if (earlier?.isRetriedBy(write)) {
      earlier.writes.push(write);
      this.#open.delete(write);
    } else this.#latest.set(subject, own);
  }

  async #run(): Promise<void> {
    const { system, settings } = this.#parts;
    const isIdle = (): boolean => this.#open.size === 0 && !(system.audited && this.#rechecks.isWaiting);
    while (this.#open.size > 0 || this.#rechecks.isWaiting) {
      await sleep(this.#open.size > 0 ? NAP_MS : NAP_MS * 10);
      const now = performance.now();
      const pause = now - this.#lastRound.at;
      const due = [...this.#open.values()].filter(({ quietSince }) => now - quietSince >= settings.settleMs);
      const isCrowded = this.#looks.latest - this.#lastRound.mark >= LOOKS_PER_ROUND;
      const isTime = (due.length > 0 || this.#rechecks.isDue(now)) && pause >= Math.min(settings.settleMs / 4, 250);
      if (!isTime && !isCrowded && (pause < LONGEST_PAUSE_MS || isIdle())) continue;
      await this.#round(due, isIdle);
      await this.#looks.rest(isIdle);
    }
    this.#running = undefined;
  }

  async #round(due: readonly LiveEpisode[], isIdle: () => boolean): Promise<void> {
    const { system, settings, journal } = this.#parts;
    for (const episode of due) episode.isDue = true;
    const rereadings = await this.#rechecks.reread();
    const wanted = due.flatMap((episode) => episode.expected);
    const lookups = await lookUp(
      system,
      settings,
      wanted.map((expected) => ({ expected })),
    );
    const { mark, gaps } = isIdle() ? { mark: this.#lastRound.mark, gaps: [] } : await this.#read();
    this.#lastRound = { mark, at: performance.now() };

    for (const episode of due) episode.end = mark;
    const found = wanted.flatMap((expected, at) => (lookups[at] ? [[expected, lookups[at]] as const] : []));
    const judgements = this.#judge(due, new Map(found));
    for (const episode of due) {
      const judgement = judgements.get(episode) ?? failure("the judge gave no finding");
      for (const change of judgement.changes) this.#spent.add(change);
      this.#open.delete(episode.writes[0]);
      this.#closed.push(episode);
      const recheck = this.#rechecks.add(episode, judgement);
      for (const { entry } of episode.writes) journal.record(entry, judgement, recheck);
    }
    this.#rechecks.judge(rereadings, [...this.#open.values()], gaps);
    this.#forget();
  }

  async #read(): Promise<{ mark: Mark; gaps: readonly Gap[] }> {
    const { system, settings, observer } = this.#parts;
    const { mark, failure: cause } = await this.#looks.cut(
      [...this.#open.values()].flatMap(({ expected }) => expected),
    );
    let reading: Reading;
    try {
      if (cause !== undefined) throw cause;
      const { changes, gaps } = await system.read(mark);
      reading = { changes: significant(changes, settings.ignores).map((one) => settings.wording.guarded(one)), gaps };
    } catch (error) {
      const reason = `the system of record could not be read: ${causeOf(error)}`;
      reading = { changes: [], gaps: [{ from: this.#lastRound.mark, to: mark, reason }] };
    }
    this.#changes = this.#changes.concat(reading.changes);
    this.#gaps = this.#gaps.concat(reading.gaps);
    this.#rechecks.observe(reading.changes);
    observer?.changes(reading.changes);
    return { mark, gaps: reading.gaps };
  }

  #judge(
    due: readonly LiveEpisode[],
    lookups: ReadonlyMap<Expected, Lookup | Error>,
  ): ReadonlyMap<Episode, FirstJudgement> {
    if (due.length === 0) return new Map();
    const { shared, wording } = this.#parts.settings;
    try {
      return judge(due, {
        open: [...this.#open.values()],
        closed: this.#closed,
        changes: this.#changes,
        spent: this.#spent,
        gaps: this.#gaps,
        lookups,
        shared,
        wording,
      });
    } catch (error) {
      return new Map(due.map((episode) => [episode, failure(causeOf(error))]));
    }
  }

  /** Drops whatever ended before the oldest open window began. */
  #forget(): void {
    let oldest = Number.POSITIVE_INFINITY;
    for (const { baseline } of this.#open.values()) oldest = Math.min(oldest, baseline);
    this.#changes = this.#changes.filter(({ to }) => to > oldest);
    this.#gaps = this.#gaps.filter(({ to }) => to > oldest);
    this.#closed = this.#closed.filter(({ end }) => end > oldest);
    for (const [subject, { isDue }] of this.#latest) if (isDue) this.#latest.delete(subject);
    this.#rechecks.forget(oldest);
  }
}

function failure(cause: string): FirstJudgement {
  return {
    finding: "UNCERTAIN",
    reasons: [`the check itself failed: ${cause}`],
    comparisons: [],
    proofs: [],
    changes: [],
  };
}
