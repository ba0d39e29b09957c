import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { ShadowgateError } from "../../base/errors.ts";
import { concurrently, type Pace } from "../driver.ts";
import type { AgentModule, Site } from "../module.ts";
import type { Recording } from "../recordings.ts";
import { onScratch } from "../scratch.ts";
import { draw } from "./faults.ts";
import { Identifiers } from "./identifiers.ts";
import { Observations } from "./observations.ts";
import { type Conditions, RehearsedRun } from "./rehearsed-run.ts";

/** Recorded cases that one rehearsal draws on. */
const MOST_CASES = 2_000;

export interface RehearsalOptions extends Pace, Pick<Conditions, "seed" | "faultRate" | "latency"> {
  /** Milliseconds after which no more runs are begun. */
  readonly duration: number;
  /** Make exactly this many runs instead. */
  readonly runs?: number;
  readonly onProgress?: (runs: number, total?: number) => void;
}

export interface Rehearsal {
  readonly release: string;
  readonly cases: number;
  /** Why it does not pass. With none, it does. */
  readonly reasons: readonly string[];
  readonly observed: Observations;
  /** Bytes in use after the last round, less those after the first. */
  readonly heapGrowth: number;
}

/** Runs a module over recorded cases under faults, and records for its release whether it passed. */
export async function rehearse(
  path: string,
  site: Site,
  recorded: AsyncIterable<Recording>,
  options: RehearsalOptions,
): Promise<Rehearsal> {
  const { spec } = site;
  const recordings: Recording[] = [];
  for await (const recording of recorded) if (recordings.push(recording) === MOST_CASES) break;
  if (recordings.length === 0) throw new ShadowgateError("not_found", "there is no recorded case to rehearse");

  return onScratch(path, site, async ({ module, redaction, record }) => {
    const conditions = { ...options, ...redaction, identifiers: new Identifiers(spec, recordings) };
    const { observed, heapGrowth } = await performRounds(module, recordings, conditions);
    const reasons = observed.reasons(spec);
    const { runs, completed, problems, faults } = observed;
    const summary = { seed: options.seed, cases: recordings.length, runs, completed, problems, faults };
    await record({ kind: "rehearsal", passed: reasons.length === 0, summary });
    return { release: module.agent.release, cases: recordings.length, reasons, observed, heapGrowth };
  });
}

/** Runs begin together in rounds, so that the seed, and not the clock, says which cases meet. */
async function performRounds(
  module: AgentModule,
  recordings: readonly Recording[],
  conditions: Conditions & RehearsalOptions,
): Promise<Pick<Rehearsal, "observed" | "heapGrowth">> {
  const { runs, duration, onProgress } = conditions;
  const observed = new Observations();
  const end = performance.now() + duration;
  let heapAtFirst: number | undefined;
  for (const planned of roundsOf(recordings, conditions)) {
    const cases = planned.slice(0, runs === undefined ? undefined : runs - observed.runs);
    const ids = new Set(cases.map(({ id }) => id));
    const round = cases.map((recording, at) => new RehearsedRun(conditions, observed.runs + at + 1, recording, ids));
    await concurrently(round, round.length, (run) => run.perform(module));
    observed.add(round);
    heapAtFirst ??= heapInUse();
    onProgress?.(observed.runs, runs);
    if (runs === undefined ? performance.now() >= end : observed.runs >= runs) break;
  }
  return { observed, heapGrowth: heapInUse() - (heapAtFirst ?? 0) };
}

/** Every case once in a shuffled order, and then again in another, without end. */
function* roundsOf(recordings: readonly Recording[], { seed, concurrency }: RehearsalOptions): Generator<Recording[]> {
  for (let pass = 0; ; pass++) {
    const order = recordings
      .map((recording) => ({ recording, roll: draw(seed, pass, recording.id) }))
      .sort((a, b) => a.roll - b.roll)
      .map(({ recording }) => recording);
    for (let at = 0; at < order.length; at += concurrency) yield order.slice(at, at + concurrency);
  }
}

/** Without a collection first, garbage would hide or mimic a leak. */
function heapInUse(): number {
  setFlagsFromString("--expose-gc");
  (runInNewContext("gc") as () => void)();
  return process.memoryUsage().heapUsed;
}
