import { canonical } from "../../base/digest.ts";
import { type Counts, Tally } from "../criteria/tally.ts";
import type { AssessmentRow } from "./row.ts";

/** Rows are numbered into blocks of this many as they are first stored, so that a chart need not read each one. */
export const BLOCK_SIZE = 256;

/** The block that stands for all of them. */
export const ALL_BLOCKS = -1;

export type PlacedRow = AssessmentRow & { readonly block: number };

/** The sum of one cohort's rows in one block. */
export type SumRow = {
  readonly block: number;
  readonly cohort: string;
  readonly first_at: number;
  readonly last_at: number;
  readonly counts: string;
};

export function countsIn({ counts }: { readonly counts: string }): Counts {
  return JSON.parse(counts) as Counts;
}

interface Sum {
  readonly block: number;
  readonly cohort: string;
  first: number;
  last: number;
  readonly tally: Tally;
}

/** Sums of rows, by block and cohort. */
export class Sums {
  readonly #sums = new Map<string, Sum>();

  addSum(row: SumRow): void {
    this.#sumOf(row.block, row.cohort, row.first_at, row.last_at).tally.addCounts(countsIn(row));
  }

  /** A run's cohort, block and time never change, so taking its row away leaves the times as they are. */
  addRow(row: PlacedRow, sign: 1 | -1 = 1): void {
    const counts = countsIn(row);
    for (const block of [row.block, ALL_BLOCKS]) {
      this.#sumOf(block, row.cohort, row.at, row.at).tally.addCounts(counts, sign);
    }
  }

  rows(): SumRow[] {
    return [...this.#sums.values()].map(({ block, cohort, first, last, tally }) => ({
      block,
      cohort,
      first_at: first,
      last_at: last,
      counts: canonical(tally.counts),
    }));
  }

  #sumOf(block: number, cohort: string, first: number, last: number): Sum {
    const key = `${block} ${cohort}`;
    const sum = this.#sums.get(key) ?? { block, cohort, first, last, tally: new Tally() };
    this.#sums.set(key, sum);
    sum.first = Math.min(sum.first, first);
    sum.last = Math.max(sum.last, last);
    return sum;
  }
}
