import { canonical } from "../../base/digest.ts";
import { type Counts, Tally } from "../criteria/tally.ts";
import type { AssessmentRow } from "./row.ts";

/** The span of the one block that holds every row. */
export const WHOLE = 0;

/** Rows are also added up in blocks of each of these sizes, so that a chart reads about as much however many there are. */
export const SPANS = [32_768, 4_096, 512, 64] as const;

/** Rows are numbered from 0 as they are first stored. */
export type PlacedRow = AssessmentRow & { readonly place: number };

export function blockOf({ place }: PlacedRow, span: number): number {
  return span === WHOLE ? 0 : Math.floor(place / span);
}

export type SumKey = { readonly span: number; readonly cohort: string; readonly block: number };

/** The sum of one cohort's rows in one block. */
export type SumRow = SumKey & { readonly first_at: number; readonly last_at: number; readonly counts: string };

export function nameOf({ span, cohort, block }: SumKey): string {
  return `${cohort} in block ${block} of span ${span}`;
}

export function countsIn({ counts }: { readonly counts: string }): Counts {
  return JSON.parse(counts) as Counts;
}

interface Sum {
  readonly key: SumKey;
  first: number;
  last: number;
  readonly tally: Tally;
}

/** The sums of some rows, for each cohort and each block of each span. */
export class Sums {
  readonly #sums = new Map<string, Sum>();

  addSum({ span, cohort, block, first_at, last_at, counts }: SumRow): void {
    this.#sumOf({ span, cohort, block }, first_at, last_at).addCounts(countsIn({ counts }));
  }

  /** A run's cohort, place and time never change, so taking its row away leaves the times as they are. */
  addRow(row: PlacedRow, sign: 1 | -1 = 1): void {
    const { cohort, at } = row;
    const counts = countsIn(row);
    for (const span of [WHOLE, ...SPANS]) {
      this.#sumOf({ span, cohort, block: blockOf(row, span) }, at, at).addCounts(counts, sign);
    }
  }

  keys(): SumKey[] {
    return [...this.#sums.values()].map(({ key }) => key);
  }

  rows(): SumRow[] {
    return [...this.#sums.values()].map(({ key, first, last, tally }) => ({
      ...key,
      first_at: first,
      last_at: last,
      counts: canonical(tally.counts),
    }));
  }

  #sumOf(key: SumKey, first: number, last: number): Tally {
    const name = nameOf(key);
    const sum = this.#sums.get(name) ?? { key, first, last, tally: new Tally() };
    this.#sums.set(name, sum);
    sum.first = Math.min(sum.first, first);
    sum.last = Math.max(sum.last, last);
    return sum.tally;
  }
}
