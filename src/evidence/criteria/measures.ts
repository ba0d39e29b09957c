import { formatDuration } from "../../base/duration.ts";
import type { Trial } from "../../base/records.ts";
import type { Criteria } from "../../base/spec.ts";
import { counted, percent } from "../../base/text.ts";
import { PEOPLE } from "../../base/words.ts";
import type { Reading } from "../review-queue.ts";
import { anytimeLowerBound, casesNeeded } from "./confidence.ts";
import { decidedIn, type OutcomeCounts, type Tally } from "./tally.ts";

// To add a criterion, give it an entry in `MEASURES` below. The compiler then asks for its key in `CriteriaInput`
// (base/spec.ts) and in the config's schema. If it needs a new count of runs, add a field to `Tally`.

/** The reworded runs that were drawn for people to read, and where they stand. */
export type ProseSample = Readonly<Record<"size" | Reading, number>>;

/** All that a set of criteria is judged on. */
export interface Measurements {
  /** Whose criteria these are. Those of `evals` are measured as those of `shadow` are. */
  readonly stage: "shadow" | "canary";
  /** Only the runs that count. */
  readonly tally: Tally;
  /** Only for recorded shadow runs. */
  readonly prose?: ProseSample;
  /** The config has `criteria.evals`. */
  readonly evalsRequired?: boolean;
  /** The release's newest `eval` and `rehearse` under today's criteria. */
  readonly evaluation?: Trial;
  readonly rehearsal?: Trial;
  readonly owners?: readonly string[];
  /** Tools whose `effect` has been edited since the release called them. */
  readonly redefined?: readonly string[];
}

/** `null` is a missing measure, which never passes; its note says what is missing. */
interface Measured {
  readonly measured: number | null;
  readonly note?: string;
}

export interface Measure {
  readonly bound: "at least" | "at most";
  readonly unit: "count" | "rate" | "duration" | "cost";
  readonly read: (given: Measurements, criteria: Criteria) => Measured;
}

function outcomesOf(tally: Tally, { rulings }: Criteria): OutcomeCounts {
  return rulings === "count" ? tally.ruledOutcomes : tally.outcomes;
}

/** The runs that have been judged: against decisions in shadow, and by a reviewer in a canary. */
function sampleOf(
  { stage, tally }: Measurements,
  criteria: Criteria,
): { size: number; agreed: number; riskier: number } {
  if (stage === "canary") {
    const riskier = tally.rulings.person_right;
    return { size: tally.reviewed, agreed: tally.reviewed - riskier, riskier };
  }
  const outcomes = outcomesOf(tally, criteria);
  return { size: decidedIn(outcomes), agreed: outcomes.match, riskier: outcomes.riskier };
}

function noSample({ stage }: Measurements, { against = PEOPLE }: Criteria): Measured {
  const note = stage === "canary" ? "no live run has been reviewed" : `no run has a decision from \`${against}\``;
  return { measured: null, note };
}

function agreement(given: Measurements, criteria: Criteria): Measured {
  const { size, agreed } = sampleOf(given, criteria);
  const { confidence, agreement: bar = 0 } = criteria;
  if (size === 0) return noSample(given, criteria);
  if (confidence === undefined) return { measured: agreed / size };
  const measured = anytimeLowerBound(agreed, size, confidence);
  const advice = measured < bar ? outlook(bar, agreed / size, confidence) : "";
  return { measured, note: `the lower bound at ${percent(confidence)} confidence, from ${agreed} of ${size}${advice}` };
}

function riskierRate(given: Measurements, criteria: Criteria): Measured {
  const { size, riskier } = sampleOf(given, criteria);
  const { confidence, riskier_rate: bar = 0 } = criteria;
  if (size === 0) return noSample(given, criteria);
  if (confidence === undefined) return { measured: riskier / size };
  const measured = 1 - anytimeLowerBound(size - riskier, size, confidence);
  const advice = measured > bar ? outlook(1 - bar, 1 - riskier / size, confidence) : "";
  return {
    measured,
    note: `the upper bound at ${percent(confidence)} confidence, from ${riskier} of ${size}${advice}`,
  };
}

function outlook(bar: number, rate: number, confidence: number): string {
  const needed = casesNeeded(bar, rate, confidence);
  return `; at this rate ${needed === undefined ? "no number of cases is enough" : `it takes about ${counted(needed, "case")} in all`}`;
}

function riskier(given: Measurements, criteria: Criteria): Measured {
  const { size, riskier: measured } = sampleOf(given, criteria);
  if (size === 0) return noSample(given, criteria);
  if (given.stage === "canary") return { measured, note: "reviewed runs ruled `person_right`" };
  const raw = given.tally.outcomes.riskier;
  return raw === measured ? { measured } : { measured, note: `${raw} before rulings` };
}

function undecided({ tally: { overdue } }: Measurements, { grace = 0 }: Criteria): Measured {
  if (overdue === 0) return { measured: 0 };
  const advice = grace > 0 ? ` after ${formatDuration(grace)}` : "; import the decisions, or allow time with `grace`";
  return { measured: overdue, note: `proposed a write, and no decision is recorded${advice}` };
}

function cost({ tally: { uncosted, costPerCase } }: Measurements): Measured {
  if (uncosted > 0) return { measured: null, note: `${counted(uncosted, "completed run")} reported no cost` };
  return costPerCase === undefined ? { measured: null, note: "no run reported a cost" } : { measured: costPerCase };
}

function uncertain({ tally: { findings, unchecked } }: Measurements): Measured {
  const measured = findings.UNCERTAIN + unchecked;
  return unchecked === 0 ? { measured } : { measured, note: `${counted(unchecked, "live write")} with no finding` };
}

function refuted({ tally: { findings } }: Measurements): Measured {
  if (findings.provisional === 0) return { measured: findings.REFUTED };
  return { measured: findings.REFUTED, note: `${counted(findings.provisional, "confirmation")} still provisional` };
}

type Read = Measure["read"];

/** A count that means one thing in shadow and another in a canary. */
function byStage(shadow: (tally: Tally) => number, canary: (tally: Tally) => number): Read {
  return ({ stage, tally }) => ({ measured: stage === "shadow" ? shadow(tally) : canary(tally) });
}

const atLeast = (unit: Measure["unit"], read: Read): Measure => ({ bound: "at least", unit, read });
const atMost = (unit: Measure["unit"], read: Read): Measure => ({ bound: "at most", unit, read });

/** Every numeric criterion, in the order in which it is shown. The config refuses those that a stage cannot measure. */
export const MEASURES = {
  cases: atLeast(
    "count",
    byStage(
      ({ outcomes }) => decidedIn(outcomes),
      ({ runs, open }) => runs - open,
    ),
  ),
  agreement: atLeast("rate", agreement),
  reviewed: atLeast("count", ({ tally }) => ({ measured: tally.reviewed })),
  duration: atLeast("duration", ({ tally: { period } }) => ({ measured: period ? period.to - period.from : 0 })),
  riskier: atMost("count", riskier),
  riskier_rate: atMost("rate", riskierRate),
  blocked: atMost("count", ({ tally }) => ({ measured: tally.blocked })),
  undecided: atMost("count", undecided),
  different: atMost("count", ({ tally }, criteria) => ({ measured: outcomesOf(tally, criteria).different })),
  errored: atMost(
    "count",
    byStage(
      ({ outcomes }) => outcomes.errored,
      ({ crashed }) => crashed,
    ),
  ),
  unreviewed: atMost(
    "count",
    byStage(
      ({ unruled }) => unruled,
      ({ runs, reviewed }) => runs - reviewed,
    ),
  ),
  handed_back: atMost("count", ({ tally }) => ({ measured: tally.handedBack })),
  refuted: atMost("count", refuted),
  uncertain: atMost("count", uncertain),
  cost_per_case: atMost("cost", cost),
} satisfies { readonly [Name in keyof Criteria]?: Measure };

export type MeasureName = keyof typeof MEASURES;

export function isMeasure(name: string): name is MeasureName {
  return Object.hasOwn(MEASURES, name);
}
