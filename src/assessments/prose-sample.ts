import { type AgentSpec, DEFAULT_PROSE_READ } from "../base/spec.ts";
import type { ProseSample } from "../evidence/criteria/measures.ts";
import { Tally } from "../evidence/criteria/tally.ts";
import { READINGS, type Reading } from "../evidence/review-queue.ts";
import { type AssessmentRow, cohortName } from "../evidence/stored/row.ts";
import { countsIn } from "../evidence/stored/sums.ts";
import { type AssessmentSet, firstDrawn, totalsOf } from "../ledger/queries/assessments.ts";
import type { Work } from "../ledger/stores/store.ts";
import type { Collector, Superseded } from "./read.ts";

/** The sample is of the runs that the shadow criteria count. */
const COHORT = cohortName({ mode: "shadow", isCurrent: true });

interface Drawn {
  readonly run: string;
  readonly draw: string;
  readonly reading: Reading;
}

/**
 * The reworded runs that people must read: those with the lowest draws. Each is equally likely to be among them,
 * whenever it was recorded, and one that is read or erased keeps its place.
 */
export class ProseQueue implements Collector {
  readonly #size: number | "all";
  readonly #limit: number;
  readonly #tally = new Tally();
  #drawn: Drawn[] = [];

  /** `limit` is how many of the waiting runs to list. */
  constructor({ criteria }: Pick<AgentSpec, "criteria">, limit = 0) {
    this.#size = criteria.shadow?.prose_read ?? DEFAULT_PROSE_READ;
    this.#limit = limit;
  }

  *addStored(set: AssessmentSet, superseded: Superseded): Work<void> {
    for (const sum of yield* totalsOf(set)) if (sum.cohort === COHORT) this.#tally.addCounts(countsIn(sum));
    const readings = READINGS.filter((reading) => this.#keeps(reading) && this.#tally.reworded[reading] > 0);
    for (const reading of readings) {
      for (const row of yield* firstDrawn(set, COHORT, reading, this.#kept + superseded.size)) {
        if (!superseded.has(row.run)) this.#drawn.push({ ...row, reading });
      }
    }
    for (const row of superseded.values()) if (row.cohort === COHORT) this.#tally.addCounts(countsIn(row), -1);
  }

  add({ run, cohort, draw, reading }: AssessmentRow): void {
    if (cohort !== COHORT || draw === null || reading === null) return;
    this.#tally.reworded[reading]++;
    if (this.#keeps(reading) && this.#drawn.push({ run, draw, reading }) >= 2 * this.#kept) this.#trim();
  }

  get sample(): ProseSample {
    const [waiting = 0, read = 0, erased = 0] = READINGS.map((reading) =>
      this.#size === "all" ? this.#tally.reworded[reading] : this.#inSample(reading).length,
    );
    return { size: waiting + read + erased, waiting, read, erased };
  }

  /** The first runs of the sample that have no ruling, in the order of the draw. */
  runs(): string[] {
    return this.#inSample("waiting").slice(0, this.#limit);
  }

  /** When every run is in the sample, the counts say enough, and only those to be listed are kept. */
  get #kept(): number {
    return this.#size === "all" ? this.#limit : this.#size;
  }

  #keeps(reading: Reading): boolean {
    return this.#size !== "all" || reading === "waiting";
  }

  #inSample(wanted: Reading): string[] {
    this.#trim();
    return this.#drawn.flatMap(({ run, reading }) => (reading === wanted ? [run] : []));
  }

  #trim(): void {
    this.#drawn = this.#drawn.sort((a, b) => (a.draw < b.draw ? -1 : 1)).slice(0, this.#kept);
  }
}
