import type { Charge, MeterPeriod, MeterReading, Meters } from "../../rollout/limits.ts";

/** What the ledger's charges would have told the limits, kept in memory. A failed action is never charged. */
export class MemoryMeters implements Meters {
  /** The moment that periods end at. */
  now = 0;
  readonly #charges = new Map<string, Charge[]>();

  add(charge: Charge): void {
    const charges = this.#charges.get(charge.meter);
    if (charges) charges.push(charge);
    else this.#charges.set(charge.meter, [charge]);
  }

  last(meter: string): Charge | undefined {
    return this.#charges.get(meter)?.at(-1);
  }

  read({ meter, per }: MeterPeriod): MeterReading {
    const charges = this.#charges.get(meter) ?? [];
    let [low, high] = [0, charges.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((charges[middle]?.at ?? 0) <= this.now - per) low = middle + 1;
      else high = middle;
    }
    return { before: charges[low - 1], released: [] };
  }
}
