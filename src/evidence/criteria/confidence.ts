import jStat from "jstat";

const HALVINGS = 50;
const MOST_CASES = 1e9;

/**
 * A lower bound of a rate that holds, with the given confidence, at every look at once: however often it is checked
 * as cases arrive, the chance that it ever exceeds the true rate is at most `1 - confidence`.
 */
export function anytimeLowerBound(successes: number, trials: number, confidence: number): number {
  if (successes === 0) return 0;
  let [low, high] = [0, successes / trials];
  for (let halving = 0; halving < HALVINGS; halving++) {
    const middle = (low + high) / 2;
    if (rulesOut(middle, successes, trials, confidence)) low = middle;
    else high = middle;
  }
  return low;
}

/**
 * Whether the cases show that the rate is above `bar`. The likelihood ratio of a uniform mixture of higher rates to
 * `bar` is a supermartingale for any true rate up to `bar`, so by Ville's inequality it ever reaches 1 / (1 - confidence)
 * with probability at most 1 - confidence. It falls as `bar` rises, which is what lets the bound be found by halving.
 */
function rulesOut(bar: number, successes: number, trials: number, confidence: number): boolean {
  if (successes <= bar * trials) return false;
  const failures = trials - successes;
  const above = jStat.ibeta(1 - bar, failures + 1, successes + 1);
  const mixture = jStat.betaln(successes + 1, failures + 1) + Math.log(above) - Math.log1p(-bar);
  return mixture - successes * Math.log(bar) - failures * Math.log1p(-bar) >= -Math.log1p(-confidence);
}

/** How many cases in all it takes to show a rate above `bar`, if they go on at `rate`. No number does at or below it. */
export function casesNeeded(bar: number, rate: number, confidence: number): number | undefined {
  const isEnough = (cases: number): boolean => rulesOut(bar, rate * cases, cases, confidence);
  if (!isEnough(MOST_CASES)) return undefined;
  let [tooFew, enough] = [0, MOST_CASES];
  while (enough - tooFew > 1) {
    const middle = Math.floor((tooFew + enough) / 2);
    if (isEnough(middle)) enough = middle;
    else tooFew = middle;
  }
  return enough;
}
