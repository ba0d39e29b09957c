import type { AssessmentRow } from "../evidence/stored/row.ts";
import { type AssessmentSet, headOfQueue } from "../ledger/queries/assessments.ts";
import type { Work } from "../ledger/stores/store.ts";
import type { Collector, Superseded } from "./read.ts";

/** The first few runs of a review queue. */
export class QueueHead implements Collector {
  readonly #queue: string;
  readonly #limit: number;
  #kept: { readonly run: string; readonly rank: string }[] = [];

  /** `queue` is as an `AssessmentRow` names it. */
  constructor(queue: string, limit: number) {
    this.#queue = queue;
    this.#limit = limit;
  }

  *addStored(set: AssessmentSet, superseded: Superseded): Work<void> {
    const stored = yield* headOfQueue(set, this.#queue, this.#limit + superseded.size);
    this.#kept = stored.filter(({ run }) => !superseded.has(run));
  }

  add({ run, queue, rank }: AssessmentRow): void {
    if (queue !== this.#queue || rank === null) return;
    if (this.#kept.push({ run, rank }) >= 2 * this.#limit) this.#trim();
  }

  runs(): string[] {
    this.#trim();
    return this.#kept.map(({ run }) => run);
  }

  #trim(): void {
    this.#kept = this.#kept.sort((left, right) => (left.rank < right.rank ? -1 : 1)).slice(0, this.#limit);
  }
}
