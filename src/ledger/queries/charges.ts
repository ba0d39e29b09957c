import type { Charge, MeterPeriod, MeterReading, Meters } from "../../rollout/limits.ts";
import { selectAll, sql, type Work } from "../stores/store.ts";

interface ChargeRow extends Omit<Charge, "meter"> {
  readonly part: "last" | "before" | "released";
}

const READING = [
  ["last", "ORDER BY ordinal DESC LIMIT 1"],
  ["before", "AND at <= store_time() - ? ORDER BY at DESC, ordinal DESC LIMIT 1"],
  // The order makes PostgreSQL use the index of released charges.
  ["released", "AND is_released = 1 AND at > store_time() - ? ORDER BY at, amount"],
]
  .map(([part, rest]) => {
    const query = `SELECT '${part}' AS part, ordinal, at, amount, total FROM charges WHERE meter = ? ${rest}`;
    return `SELECT * FROM (${query}) AS found`;
  })
  .join(" UNION ALL ");

/** The meters that one transaction has read. Each charge that it makes is added, so it can make many. */
export class LedgerMeters implements Meters {
  readonly #last = new Map<string, Omit<Charge, "meter"> | undefined>();
  readonly #readings = new Map<string, MeterReading>();

  last(meter: string): Omit<Charge, "meter"> | undefined {
    return this.#last.get(meter);
  }

  read({ meter, per }: MeterPeriod): MeterReading | undefined {
    return this.#readings.get(`${meter}/${per}`);
  }

  add(charges: readonly Charge[] = []): void {
    for (const charge of charges) this.#last.set(charge.meter, charge);
  }

  /** It needs the agent's lock. */
  *load(periods: readonly MeterPeriod[]): Work<void> {
    const answers = yield* selectAll<ChargeRow>(
      periods.map(({ meter, per }) => sql(READING, meter, meter, per, meter, per)),
    );
    for (const [index, { meter, per }] of periods.entries()) {
      const partOf = (name: ChargeRow["part"]): ChargeRow[] =>
        (answers[index] ?? []).filter(({ part }) => part === name);
      // Another step of this transaction may have charged the meter since this query was sent.
      if (!this.#last.has(meter)) this.#last.set(meter, partOf("last")[0]);
      const released = partOf("released").map(({ amount }) => amount);
      this.#readings.set(`${meter}/${per}`, { before: partOf("before")[0], released });
    }
  }
}
