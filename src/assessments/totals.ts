import type { Mode } from "../base/words.ts";
import { Tally } from "../evidence/criteria/tally.ts";
import { type AssessmentRow, type Cohort, cohortName, modeOf } from "../evidence/stored/row.ts";
import { countsIn } from "../evidence/stored/sums.ts";
import { type AssessmentSet, endsOfCohort, totalsOf } from "../ledger/queries/assessments.ts";
import type { Work } from "../ledger/stores/store.ts";
import type { Collector, Superseded } from "./read.ts";

/** A release's runs, added up by cohort. */
export class Totals implements Collector {
  readonly #tallies = new Map<string, Tally>();

  *addStored(set: AssessmentSet, superseded: Superseded): Work<void> {
    for (const sum of yield* totalsOf(set)) {
      const tally = this.#tallyOf(sum.cohort).addCounts(countsIn(sum));
      for (const { run, at } of yield* endsOfCohort(set, sum.cohort, superseded.size + 1)) {
        if (!superseded.has(run)) tally.cover(at);
      }
    }
    for (const row of superseded.values()) this.#tallyOf(row.cohort).addCounts(countsIn(row), -1);
  }

  add(row: AssessmentRow): void {
    const tally = this.#tallyOf(row.cohort).addCounts(countsIn(row));
    if (!row.is_left_out) tally.cover(row.at);
  }

  of(cohort: Cohort): Tally {
    return new Tally().join(this.#tallyOf(cohortName(cohort)));
  }

  ofMode(mode: Mode): Tally {
    const total = new Tally();
    for (const [name, tally] of this.#tallies) if (modeOf(name) === mode) total.join(tally);
    return total;
  }

  #tallyOf(cohort: string): Tally {
    const tally = this.#tallies.get(cohort) ?? new Tally();
    this.#tallies.set(cohort, tally);
    return tally;
  }
}
