import { Decimal } from "decimal.js";
import { formatDuration } from "../base/duration.ts";
import type { Limit } from "../base/spec.ts";

/** It has room for every digit of any sum of doubles, so adding never rounds. */
const Exact = Decimal.clone({ precision: 1_000 });
/** A double holds this many decimal digits for certain. */
const SURE_DIGITS = 15;

/**
 * An action's entry on a meter, which counts one tool's actions for one value of a limit's `by`. Each entry carries the
 * running figures, so what a period holds is the difference of two. Amounts are decimals, as text.
 */
export interface Charge {
  readonly meter: string;
  readonly ordinal: number;
  /** Never earlier than the charge before it, even if the clock steps back. */
  readonly at: number;
  readonly amount: string;
  readonly total: string;
}

/** A meter, over the period that ends now. */
export interface MeterPeriod {
  readonly meter: string;
  readonly per: number;
}

export interface MeterReading {
  /** The last charge before the period. */
  readonly before?: Pick<Charge, "ordinal" | "total">;
  /** The amounts of the period's charges whose actions failed, and so did nothing. */
  readonly released: readonly string[];
}

/** What limits need to know of earlier actions. */
export interface Meters {
  last(meter: string): Pick<Charge, "ordinal" | "at" | "total"> | undefined;
  /** Nothing, if that period has yet to be loaded. */
  read(period: MeterPeriod): MeterReading | undefined;
}

export function nextCharge(meters: Meters, meter: string, exposure: number, now: number): Charge {
  const { ordinal = 0, at = 0, total = "0" } = meters.last(meter) ?? {};
  const amount = amountOf(exposure);
  return {
    meter,
    ordinal: ordinal + 1,
    at: Math.max(now, at),
    amount: amount.toFixed(),
    total: amount.plus(total).toFixed(),
  };
}

/** Why one more action, with this exposure, would be over a limit. `names` are the meters that the limit adds up. */
export function excessOver(
  limit: Limit,
  meters: Meters,
  names: readonly string[],
  exposure: number,
): string | undefined {
  const { name, measure, most, per } = limit;
  const used = names.map((meter) => {
    const { before, released = [] } = meters.read({ meter, per }) ?? {};
    const last = meters.last(meter);
    if (measure === "count") return (last?.ordinal ?? 0) - (before?.ordinal ?? 0) - released.length;
    return released.reduce((sum, amount) => sum.minus(amount), new Exact(last?.total ?? 0).minus(before?.total ?? 0));
  });
  const sum = Exact.sum(measure === "count" ? 1 : amountOf(exposure), ...used);
  if (sum.lte(amountOf(most))) return undefined;
  return `limit \`${name}\`: the ${measure} in ${formatDuration(per)} would reach ${sum.toFixed()}, above ${most}`;
}

/** An amount as it is written, less the binary noise of one that was computed, such as 0.30000000000000004. */
function amountOf(exposure: number): Decimal {
  return new Exact(exposure).toSignificantDigits(Number.isInteger(exposure) ? undefined : SURE_DIGITS);
}
