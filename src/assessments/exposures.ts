import { Decimal } from "decimal.js";
import type { TotalTripwire } from "../base/spec.ts";
import type { AssessmentRow, Exposed } from "../evidence/stored/row.ts";
import { type AssessmentSet, exposuresAfter } from "../ledger/queries/assessments.ts";
import type { Work } from "../ledger/stores/store.ts";
import type { Collector, Superseded } from "./read.ts";

/** What a release's live actions have put at stake in the latest period of a `total` tripwire. */
export class Exposures implements Collector {
  readonly tripwire: TotalTripwire;
  readonly #since: number;
  #sum = new Decimal(0);

  constructor(tripwire: TotalTripwire, now: number) {
    this.tripwire = tripwire;
    this.#since = now - tripwire.per;
  }

  get sum(): number {
    return this.#sum.toNumber();
  }

  *addStored(set: AssessmentSet, superseded: Superseded): Work<void> {
    for (const row of yield* exposuresAfter(set, this.#since)) if (!superseded.has(row.run)) this.add(row);
  }

  add({ exposures }: Pick<AssessmentRow, "exposures">): void {
    for (const [tool, at, exposure] of JSON.parse(exposures ?? "[]") as Exposed[]) {
      if (at > this.#since && this.tripwire.tools.includes(tool)) this.#sum = this.#sum.plus(exposure);
    }
  }
}
