import type { Mode } from "../../base/words.ts";
import type { AssessedSpec, Assessment } from "../assess.ts";
import { Tally } from "../criteria/tally.ts";
import { drawOf, queueOf, type Reading, rankOf, readingOf } from "../review-queue.ts";

/** Runs that count for a stage together or not at all. */
export interface Cohort {
  readonly mode: Mode;
  /** For live runs, the ramp step. */
  readonly step?: number;
  /** They were recorded under today's criteria. */
  readonly isCurrent: boolean;
}

export function cohortName({ mode, step, isCurrent }: Cohort): string {
  return `${mode}/${mode === "live" ? (step ?? "") : ""}/${isCurrent ? "" : "outdated"}`;
}

export function modeOf(cohort: string): Mode {
  return cohort.startsWith("live/") ? "live" : "shadow";
}

/** A live action's tool, time and exposure. */
export type Exposed = readonly [tool: string, at: number, exposure: number];

/** An assessment as it is stored. It holds no arguments and no prose, so `erase` has nothing to remove from it. */
export type AssessmentRow = {
  readonly run: string;
  /** The last of the run's events that it takes in. */
  readonly seq: number;
  readonly cohort: string;
  readonly at: number;
  readonly is_left_out: 0 | 1;
  readonly is_running: 0 | 1;
  readonly deadline: number | null;
  /** Which side of the deadline it was assessed on. */
  readonly is_late: 0 | 1;
  /** The queue that it waits in: `disagreements`, or for a live run its cohort. */
  readonly queue: string | null;
  readonly rank: string | null;
  /** For a reworded run, whether it has been read, and its lot in the draw of the sample. */
  readonly reading: Reading | null;
  readonly draw: string | null;
  /** The time of the last of `exposures`, which is a JSON list of `Exposed`. */
  readonly exposed_at: number | null;
  readonly exposures: string | null;
  /** What it adds to a `Tally`, as JSON. */
  readonly counts: string;
};

export function rowOf(spec: AssessedSpec, assessment: Assessment, seq: number, now: number): AssessmentRow {
  const { run, leftOut, deadline } = assessment;
  const cohort = cohortName({ mode: run.mode, step: run.step, isCurrent: run.criteria === spec.digests.criteria });
  const queue = queueOf(assessment);
  const reading = readingOf(assessment);
  const exposures = run.actions.flatMap(({ tool, verdict, at, exposure }): Exposed[] =>
    run.mode === "live" && verdict === "allowed" && exposure ? [[tool, at, exposure]] : [],
  );
  const tally = new Tally();
  tally.add(assessment);
  return {
    run: run.id,
    seq,
    cohort,
    at: run.at,
    is_left_out: leftOut ? 1 : 0,
    is_running: run.status === "running" ? 1 : 0,
    deadline: deadline ?? null,
    is_late: deadline !== undefined && deadline <= now ? 1 : 0,
    queue: queue === "live" ? cohort : (queue ?? null),
    rank: queue ? rankOf(assessment) : null,
    reading: reading ?? null,
    draw: reading ? drawOf(assessment) : null,
    exposed_at: exposures.length > 0 ? exposures.reduce((last, [, at]) => Math.max(last, at), 0) : null,
    exposures: exposures.length > 0 ? JSON.stringify(exposures) : null,
    counts: JSON.stringify(tally.counts),
  };
}

/** The first column in which a stored row is not what it should be. */
export function differingColumn<Expected extends object>(expected: Expected, stored: Expected): string | undefined {
  return (Object.keys(expected) as (keyof Expected & string)[]).find((name) => stored[name] !== expected[name]);
}
