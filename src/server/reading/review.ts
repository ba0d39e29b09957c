import type { AgentSpec } from "../../base/spec.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { type QueueRequest, reviewQueue } from "../../operations/review.ts";
import type { Queue } from "../schemas/evidence.ts";

export async function queueView(ledger: Ledger, spec: AgentSpec, request: QueueRequest): Promise<Queue> {
  const { runs, ...queue } = await reviewQueue(ledger, spec, request);
  return {
    ...queue,
    runs: runs.map(({ id, case: caseId, mode, outcome, summary }) => ({ id, case: caseId, mode, outcome, summary })),
  };
}
