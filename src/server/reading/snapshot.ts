import { gather } from "../../assessments/gather.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { inWords } from "../../evidence/criteria/check.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import type { RunRow } from "../../ledger/queries/runs.ts";
import { now } from "../../ledger/stores/store.ts";
import { ReviewQueue } from "../../operations/review.ts";
import { iso } from "../../operations/views.ts";
import type { Check, Trends } from "../schemas/evidence.ts";
import { TrendReader } from "./trends.ts";

/** How many runs a snapshot lists for each review queue: more than anyone rules on before the next snapshot. */
const NOMINATED = 500;

export const QUEUES = {
  disagreements: (limit: number): ReviewQueue => ReviewQueue.ofDisagreements(limit),
  live: (limit: number): ReviewQueue => ReviewQueue.ofLiveSample(limit),
};

export type QueueName = keyof typeof QUEUES;

interface Nominated {
  readonly waiting: number;
  readonly first: readonly Pick<RunRow, "id" | "case_id" | "mode">[];
}

/** All that takes a reading of every run of a release. It holds no arguments, so `erase` leaves nothing in it. */
export interface Snapshot {
  readonly check: Check;
  readonly trends: Trends;
  readonly queues: Readonly<Record<QueueName, Nominated>>;
}

export async function takeSnapshot(ledger: Ledger, spec: AgentSpec, release: string): Promise<Snapshot> {
  const [disagreements, live] = [QUEUES.disagreements(NOMINATED), QUEUES.live(NOMINATED)];
  const reader = new TrendReader(spec, await ledger.read(now));
  const gathered = await gather(ledger, spec, release, (assessment, isCounted) => {
    for (const each of [disagreements, live, reader]) each.add(assessment, isCounted);
  });
  const { releaseState, check, judgedAs, warnings } = gathered;
  const criteria = check.criteria.map((criterion) => ({ ...criterion, words: inWords(criterion) }));
  return {
    check: { release, as_of: iso(releaseState.now), judged_as: judgedAs, ...check, criteria, warnings },
    trends: reader.trends(gathered),
    queues: { disagreements: nominated(disagreements, releaseState.now), live: nominated(live, releaseState.now) },
  };
}

function nominated(queue: ReviewQueue, at: number): Nominated {
  const first = queue.items(at).map(({ id, mode, ...item }) => ({ id, case_id: item.case, mode }));
  return { waiting: queue.waiting, first };
}
