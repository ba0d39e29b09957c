import type { QueueName } from "../evidence/review-queue.ts";
import { type AssessmentRow, cohortName } from "../evidence/stored/row.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { type AssessmentSet, headOfQueue } from "../ledger/queries/assessments.ts";
import type { Work } from "../ledger/stores/store.ts";
import { authorityOf, type ReleaseState } from "../rollout/authority.ts";
import { countingCohort } from "./gather.ts";
import { ProseQueue } from "./prose-sample.ts";
import { type Collector, readStored, type Superseded } from "./read.ts";
import { Totals } from "./totals.ts";
import type { OnProgress } from "./update.ts";

/** How many runs wait in a queue, and the ids of the first `limit`. That of live runs holds only this ramp step's. */
export async function readQueue(
  ledger: Ledger,
  releaseState: ReleaseState,
  queue: QueueName,
  limit: number,
  onProgress?: OnProgress,
): Promise<{ readonly waiting: number; readonly ids: string[] }> {
  if (queue === "prose") {
    const prose = new ProseQueue(releaseState.spec, limit);
    await readStored(ledger, releaseState, [prose], onProgress);
    return { waiting: prose.sample.waiting, ids: prose.runs() };
  }
  const live = { ...countingCohort(authorityOf(releaseState)), mode: "live" } as const;
  const [totals, head] = [new Totals(), new QueueHead(queue === "live" ? cohortName(live) : queue, limit)];
  await readStored(ledger, releaseState, [totals, head], onProgress);
  const { queued } = queue === "live" ? totals.of(live) : totals.ofMode("shadow");
  return { waiting: queued, ids: head.runs() };
}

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
