import type { Gathered } from "../assessments/gather.ts";
import { lowerBound } from "../base/binomial.ts";
import type { Criteria } from "../base/spec.ts";
import { anytimeLowerBound } from "../evidence/criteria/confidence.ts";
import { decidedIn, type OutcomeCounts, type Tally } from "../evidence/criteria/tally.ts";
import type { Activity } from "./activity.ts";
import type { Disagreements } from "./disagreements.ts";
import type { Suggestion } from "./suggestions.ts";

/** All that report.html and the head of report.json are made from. */
export interface Report extends Gathered {
  readonly activity: Activity;
  readonly disagreements: Disagreements;
  readonly suggestions: readonly Suggestion[];
}

export interface Agreement {
  /** `null` when no run is decided. */
  readonly value: number | null;
  readonly lower: number | null;
  readonly confidence: number;
  readonly method: "clopper-pearson" | "beta-binomial-mixture";
}

const USUAL_CONFIDENCE = 0.95;

/** The bound is the one that the criteria use, so that the report never shows a kinder one than `check`. */
export function agreementOf(outcomes: OutcomeCounts, criteria: Criteria | undefined): Agreement {
  const confidence = criteria?.confidence ?? USUAL_CONFIDENCE;
  const [method, bound] =
    criteria?.confidence === undefined
      ? (["clopper-pearson", lowerBound] as const)
      : (["beta-binomial-mixture", anytimeLowerBound] as const);
  const decided = decidedIn(outcomes);
  if (decided === 0) return { value: null, lower: null, confidence, method };
  const lower = Math.floor(bound(outcomes.match, decided, confidence) * 1e4) / 1e4;
  return { value: outcomes.match / decided, lower, confidence, method };
}

/** How many runs have prose that differs from the decision's, read or not. */
export function rewordedIn({ reworded }: Tally): number {
  return reworded.waiting + reworded.read + reworded.erased;
}

/** The stage in words: "shadow", "canary at 15%". */
export function stageOf({ authority: { stage, grant } }: Gathered): string {
  return stage === "canary" ? `canary at ${grant?.percent}%` : stage;
}
