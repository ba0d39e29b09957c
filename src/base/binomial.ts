import jStat from "jstat";

/** The exact one-sided (Clopper-Pearson) lower bound of a rate. With no successes, or no trials, it is 0. */
export function lowerBound(successes: number, trials: number, confidence: number): number {
  if (successes === 0) return 0;
  if (successes === trials) return (1 - confidence) ** (1 / trials);
  return jStat.beta.inv(1 - confidence, successes, trials - successes + 1);
}

/** The exact one-sided (Clopper-Pearson) upper bound of a rate. With no failures, or no trials, it is 1. */
export function upperBound(successes: number, trials: number, confidence: number): number {
  return 1 - lowerBound(trials - successes, trials, confidence);
}
