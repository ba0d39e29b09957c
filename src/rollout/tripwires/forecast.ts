import { formatDuration } from "../../base/duration.ts";
import type { DriftTripwire, TotalTripwire, Tripwire, WindowTripwire } from "../../base/spec.ts";
import { amount, percent as asPercent, counted } from "../../base/text.ts";
import { calibrate } from "./calibrate.ts";
import { type Cusum, cusumRunLength, windowRunLength, windowTripChance } from "./run-length.ts";

/** How a release behaved in shadow. */
export interface Baseline {
  /** By tool. */
  readonly calls: ReadonlyMap<string, number>;
  /** By `total` tripwire: the exposure in each of its periods that had any. */
  readonly periods: ReadonlyMap<string, ReadonlyMap<number, number>>;
}

/** How often a tripwire would trip on an agent that goes on as it did in shadow. */
export interface Forecast {
  readonly name: string;
  readonly kind: Tripwire["kind"];
  /** The share of counted shadow actions that were of its tools. */
  readonly shadow_rate?: number;
  /** The mean number of counted actions to a false trip. Absent if there would be none, or it cannot be told. */
  readonly false_trip_every?: number;
  readonly detector?: Cusum;
  readonly text: string;
}

export function forecast(tripwire: Tripwire, baseline: Baseline, percent: number): Forecast {
  const { name, kind } = tripwire;
  switch (tripwire.kind) {
    case "window":
      return { name, kind, ...ofWindow(tripwire, baseline) };
    case "drift":
      return { name, kind, ...ofDrift(tripwire, baseline) };
    case "total":
      return { name, kind, text: ofTotal(tripwire, baseline, percent) };
    case "refuted":
      return { name, kind, text: "trips only on writes that `watch` refutes" };
  }
}

type Estimate = Omit<Forecast, "name" | "kind">;

function shareOf(
  { tools, among }: WindowTripwire | DriftTripwire,
  calls: Baseline["calls"],
): { hits: number; actions: number } {
  const count = (names: readonly string[]): number => names.reduce((sum, name) => sum + (calls.get(name) ?? 0), 0);
  return { hits: count(tools), actions: count(among) };
}

function ofWindow(tripwire: WindowTripwire, { calls }: Baseline): Estimate {
  const { hits, actions } = shareOf(tripwire, calls);
  if (actions === 0) return { text: "shadow has no action that it counts, so its false trips cannot be told" };
  const rate = hits / actions;
  const estimate = atRate(rate, windowRunLength(tripwire.window, tripwire.above, rate));
  const early = windowTripChance(tripwire.window, tripwire.above, rate, 100);
  return { ...estimate, text: `${estimate.text}; ${asPercent(early)} chance within the first 100` };
}

function ofDrift(tripwire: DriftTripwire, { calls }: Baseline): Estimate {
  const share = shareOf(tripwire, calls);
  const detector = calibrate(share, tripwire.falseAlarmEvery);
  if (!detector)
    return { text: `cannot be calibrated from ${share.hits} of ${counted(share.actions, "shadow action")}` };
  const rate = share.hits / share.actions;
  const estimate = atRate(rate, cusumRunLength(detector, rate));
  return {
    ...estimate,
    detector,
    text: `${estimate.text}; at the rate's upper bound, at most once in ${amount(tripwire.falseAlarmEvery)}`,
  };
}

function atRate(rate: number, runLength: number): Estimate {
  const lead = `at the shadow rate of ${asPercent(rate)}`;
  if (!Number.isFinite(runLength)) return { shadow_rate: rate, text: `${lead}, no false trip` };
  const every = runLength > 1e9 ? "less than once in a billion" : `about every ${amount(Math.round(runLength))}`;
  return { shadow_rate: rate, false_trip_every: runLength, text: `${lead}, a false trip ${every} actions` };
}

function ofTotal({ name, total, per }: TotalTripwire, { periods }: Baseline, percent: number): string {
  const sums = [...(periods.get(name)?.values() ?? [])].map((sum) => (sum * percent) / 100);
  const over = sums.filter((sum) => sum > total).length;
  const peak = sums.reduce((most, sum) => Math.max(most, sum), 0);
  return `at ${percent}% of the shadow volume, ${over} of ${counted(sums.length, "period")} of ${formatDuration(per)} would trip; the fullest has ${amount(peak)} of ${amount(total)}`;
}
