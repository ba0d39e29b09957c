import { sha256 } from "../base/digest.ts";
import type { Outcome } from "../base/words.ts";
import type { Assessment } from "./assess.ts";
import type { Difference } from "./compare/differences.ts";

/** Shadow runs that disagree with the decision, completed live runs, and the sample of reworded runs. None holds a run that has a ruling. */
export const QUEUES = ["disagreements", "live", "prose"] as const;

export type QueueName = (typeof QUEUES)[number];

const WORST_FIRST: readonly Outcome[] = ["riskier", "errored", "different", "safer"];

/** The queue that a run waits in by itself. Whether it is in the sample of `prose` depends on the other runs too. */
export function queueOf({ run, outcome, ruling, leftOut }: Assessment): Exclude<QueueName, "prose"> | undefined {
  if (ruling !== undefined || run.erased || leftOut) return undefined;
  if (run.mode === "live") return run.status === "completed" ? "live" : undefined;
  return WORST_FIRST.includes(outcome) ? "disagreements" : undefined;
}

/**
 * Sorts a queue. Disagreements come riskier first, and then oldest first. Live runs are in the order of a hash, so the
 * first few are a random sample that asking again cannot redraw.
 */
export function rankOf({ run, outcome }: Assessment): string {
  return run.mode === "live" ? sha256(run.id) : `${WORST_FIRST.indexOf(outcome)}${run.id}`;
}

/** Where a reworded run stands. An `erased` one was erased with no ruling, and can never be read. */
export const READINGS = ["waiting", "read", "erased"] as const;

export type Reading = (typeof READINGS)[number];

export function readingOf({ run, isReworded, ruling }: Assessment): Reading | undefined {
  if (!isReworded) return undefined;
  if (ruling !== undefined) return "read";
  return run.erased ? "erased" : "waiting";
}

/** A reworded run's lot in the draw. The ledger gives each run a partly random id, which no caller can choose or change. */
export function drawOf({ run }: Assessment): string {
  return sha256(run.id);
}

/** Whether a run that was listed in a queue still waits there. */
export function isWaitingIn(queue: QueueName, assessment: Assessment): boolean {
  return queue === "prose" ? readingOf(assessment) === "waiting" : queueOf(assessment) === queue;
}

/** A run has one ruling, so in any queue its reviewer is shown its prose as well. */
export function differencesToRead(queue: QueueName, { differences, reworded }: Assessment): Difference[] {
  return queue === "prose" ? [...reworded, ...differences] : [...differences, ...reworded];
}
