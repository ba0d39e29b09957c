import type { AgentSpec } from "../../base/spec.ts";
import { assessRecorded, sourceOf } from "../../evidence/assess.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { loadEvidence } from "../../ledger/queries/evidence.ts";
import { findRun } from "../../ledger/queries/runs.ts";
import { now } from "../../ledger/stores/store.ts";
import { type QueueRequest, reviewQueue } from "../../operations/review.ts";
import { actionView, iso } from "../../operations/views.ts";
import type { Queue, RunView } from "../schemas/evidence.ts";

export async function queueView(ledger: Ledger, spec: AgentSpec, request: QueueRequest): Promise<Queue> {
  const { runs, ...queue } = await reviewQueue(ledger, spec, request);
  return {
    ...queue,
    runs: runs.map(({ id, case: caseId, mode, outcome, summary }) => ({ id, case: caseId, mode, outcome, summary })),
  };
}

export function runView(ledger: Ledger, spec: AgentSpec, id: string): Promise<RunView> {
  return ledger.read(function* () {
    const at = yield* now();
    const run = (yield* findRun(ledger, spec.name, id)).state;
    const [evidence] = yield* loadEvidence(ledger, spec.name, [{ id: run.id, case_id: run.case, mode: run.mode }]);
    if (!evidence) throw new Error("a run that was just found has no evidence");
    const against = sourceOf(spec);
    const { outcome, differences, ruling } = assessRecorded(spec, evidence, at);
    return {
      id: run.id,
      case: run.case,
      release: run.release,
      mode: run.mode,
      status: run.status,
      at: iso(run.at),
      input: run.input,
      context: run.context,
      error: run.error,
      cost: run.cost,
      erased: run.erased !== undefined,
      actions: run.actions.map((action) => actionView({ run, action }, at)),
      against,
      decision: evidence.decisions.find(({ source }) => source === against)?.actions,
      outcome: run.mode === "shadow" ? outcome : undefined,
      differences,
      review: ruling && run.review && { ...run.review, at: iso(run.review.at) },
    };
  });
}
