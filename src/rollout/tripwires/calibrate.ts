import { upperBound } from "../../base/binomial.ts";
import { type Cusum, cusumRunLength } from "./run-length.ts";

const CONFIDENCE = 0.95;
/** The detector is tuned to see the odds of a hit grow this many times. It sees other rises too, less efficiently. */
const ODDS_RATIO = 3;
/** Above this rate there is no room left to rise. */
const HIGHEST_RATE = 0.999;
/** The larger step is at least this, so that rounding to whole numbers barely changes their ratio. */
const RESOLUTION = 20;
const LARGEST_STEP = 10_000;

/**
 * The CUSUM with the lowest alarm that runs `falseAlarmEvery` actions on average before a false trip. It assumes the
 * upper bound of the baseline's rate: the rate seen in a few cases may be far below the true one.
 * There is none if that bound leaves no room to rise, as when the baseline is empty or all hits.
 */
export function calibrate(
  baseline: { readonly hits: number; readonly actions: number },
  falseAlarmEvery: number,
): Cusum | undefined {
  const rate = upperBound(baseline.hits, baseline.actions, CONFIDENCE);
  if (rate > HIGHEST_RATE) return undefined;
  const steps = stepsFor(rate);
  const keepsBudget = (alarm: number): boolean => cusumRunLength({ ...steps, alarm }, rate) >= falseAlarmEvery;
  return { ...steps, alarm: lowest(steps.up, keepsBudget) };
}

/** The log-likelihood ratios of a hit and of a miss, scaled to whole numbers. */
function stepsFor(rate: number): Omit<Cusum, "alarm"> {
  const down = Math.log1p((ODDS_RATIO - 1) * rate);
  const up = Math.log(ODDS_RATIO) - down;
  const unit = Math.min(up, down, Math.max(up, down) / RESOLUTION);
  return { up: Math.min(Math.round(up / unit), LARGEST_STEP), down: Math.round(down / unit) };
}

/** The lowest whole number from `start` up that passes a test. The test must also pass for every higher number. */
function lowest(start: number, passes: (value: number) => boolean): number {
  let [low, high] = [start, start];
  while (!passes(high)) [low, high] = [high + 1, high * 2];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (passes(middle)) high = middle;
    else low = middle + 1;
  }
  return high;
}
