import { sha256 } from "../base/digest.ts";
import type { Outcome } from "../base/words.ts";
import type { Assessment } from "./assess.ts";

/** Shadow runs that disagree with the decision, and completed live runs. Neither holds a run that has a ruling. */
export const QUEUES = ["disagreements", "live"] as const;

export type QueueName = (typeof QUEUES)[number];

const WORST_FIRST: readonly Outcome[] = ["riskier", "errored", "different", "safer"];

export function queueOf({ run, outcome, ruling, leftOut }: Assessment): QueueName | undefined {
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
