import type { Mode } from "../base/words.ts";
import { type Counts, Tally } from "../evidence/criteria/tally.ts";
import { type AssessmentRow, modeOf } from "../evidence/stored/row.ts";
import { blockOf, countsIn, SPANS, type SumRow } from "../evidence/stored/sums.ts";
import { type AssessmentSet, blocksOf, rowsOfCohort, totalsOf } from "../ledger/queries/assessments.ts";
import type { Work } from "../ledger/stores/store.ts";
import type { Collector, Superseded } from "./read.ts";

const MOST_POINTS = 60;
const FEWEST_RUNS = 5;
/** More runs than this are read by the block, of the largest span that gives `FEWEST_BLOCKS`. */
const MOST_ROWS = 2_000;
const FEWEST_BLOCKS = 15;

/**
 * Runs in the order they were recorded, as points of equally many runs. Equal counts keep a quiet hour from looking
 * like a trend, and let two releases that ran in different weeks share an axis. Points double in size as they fill.
 */
export class Series implements Collector {
  points: Tally[] = [];
  readonly #mode: Mode;
  #runsEach = FEWEST_RUNS;

  constructor(mode: Mode) {
    this.#mode = mode;
  }

  *addStored(set: AssessmentSet, superseded: Superseded): Work<void> {
    const totals = (yield* totalsOf(set)).filter((sum) => this.#isOfMode(sum));
    if (totals.reduce((runs, sum) => runs + Number(countsIn(sum).runs ?? 0), 0) > MOST_ROWS) {
      return yield* this.#addBlocks(
        set,
        totals.map(({ cohort }) => cohort),
        superseded,
      );
    }
    const rows: AssessmentRow[] = [];
    for (const { cohort } of totals) rows.push(...(yield* rowsOfCohort(set, cohort)));
    for (const row of rows.sort((a, b) => (a.run < b.run ? -1 : 1))) if (!superseded.has(row.run)) this.add(row);
  }

  add(row: AssessmentRow): void {
    if (this.#isOfMode(row) && !row.is_left_out) this.#extend(countsIn(row), row.at, row.at);
  }

  *#addBlocks(set: AssessmentSet, cohorts: readonly string[], superseded: Superseded): Work<void> {
    let blocks: SumRow[] = [];
    for (const span of SPANS) {
      if (new Set(blocks.map(({ block }) => block)).size < FEWEST_BLOCKS) blocks = yield* blocksOf(set, span, cohorts);
    }
    for (const sum of blocks) {
      const stale = [...superseded.values()].filter(
        (row) => row.cohort === sum.cohort && blockOf(row, sum.span) === sum.block,
      );
      const counts = stale.reduce(
        (left, row) => new Tally().addCounts(left).addCounts(countsIn(row), -1).counts,
        countsIn(sum),
      );
      if (counts.runs) this.#extend(counts, sum.first_at, sum.last_at);
    }
  }

  #isOfMode({ cohort }: { readonly cohort: string }): boolean {
    return modeOf(cohort) === this.#mode;
  }

  #extend(counts: Counts, from: number, to: number): void {
    const point = this.#current().addCounts(counts);
    point.cover(from);
    point.cover(to);
  }

  #current(): Tally {
    const last = this.points.at(-1);
    if (last && last.runs < this.#runsEach) return last;
    if (this.points.length === MOST_POINTS) {
      const full = this.points;
      this.points = full.flatMap((point, at) => (at % 2 === 0 ? [point.join(full[at + 1] as Tally)] : []));
      // Blocks come whole, so points may be larger than was asked for.
      this.#runsEach = Math.max(2 * this.#runsEach, Math.min(...this.points.map(({ runs }) => runs)));
    }
    const next = new Tally();
    this.points.push(next);
    return next;
  }
}
