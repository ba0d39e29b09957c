import { readReleaseState } from "../assessments/gather.ts";
import { readQueue } from "../assessments/queue.ts";
import type { OnProgress } from "../assessments/update.ts";
import { ShadowgateError } from "../base/errors.ts";
import type { Run } from "../base/records.ts";
import type { AgentSpec } from "../base/spec.ts";
import type { Ruling } from "../base/words.ts";
import { assessRecorded, sourceOf } from "../evidence/assess.ts";
import { type Difference, describeCause } from "../evidence/compare/differences.ts";
import { differencesToRead, isWaitingIn, type QueueName } from "../evidence/review-queue.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { EVIDENCE_PAGE, loadEvidence, runsWithIds } from "../ledger/queries/evidence.ts";
import { findRun, runsOfCase } from "../ledger/queries/runs.ts";
import { now, type Work } from "../ledger/stores/store.ts";
import { loadControl } from "../ledger/streams/control.ts";
import { chooseRelease } from "../rollout/releases.ts";
import { changeRun, doneBy, type Person } from "./change-run.ts";
import { refused } from "./control.ts";
import { denialsOf } from "./denials.ts";
import type { ReviewItem, ReviewQueue, RunView } from "./evidence-schemas.ts";
import { actionView, iso } from "./views.ts";

export interface QueueRequest {
  readonly release?: string;
  readonly queue: QueueName;
  readonly limit: number;
}

/** The first runs of a queue. That of live runs holds only this ramp step's. */
export async function reviewQueue(
  ledger: Ledger,
  spec: AgentSpec,
  { release, queue, limit }: QueueRequest,
  onProgress?: OnProgress,
): Promise<ReviewQueue> {
  const releaseState = await readReleaseState(ledger, spec, release);
  const { waiting, ids } = await readQueue(ledger, releaseState, queue, limit, onProgress);
  const runs: ReviewItem[] = [];
  for (let from = 0; from < ids.length; from += EVIDENCE_PAGE) {
    runs.push(...(await ledger.read(() => itemsOf(ledger, spec, queue, ids.slice(from, from + EVIDENCE_PAGE)))));
  }
  return { release: releaseState.release, as_of: iso(releaseState.now), waiting, runs };
}

/** Arguments and differences are not stored with an assessment, so they come from the run's events. */
function* itemsOf(ledger: Ledger, spec: AgentSpec, queue: QueueName, ids: readonly string[]): Work<ReviewItem[]> {
  const at = yield* now();
  const loaded = yield* loadEvidence(ledger, spec.name, yield* runsWithIds(ids));
  return loaded
    .sort((a, b) => ids.indexOf(a.run.id) - ids.indexOf(b.run.id))
    .map((evidence) => assessRecorded(spec, evidence, at))
    .filter((assessment) => isWaitingIn(queue, assessment))
    .map((assessment) => ({ ...assessment, differences: differencesToRead(queue, assessment) }))
    .map(({ run, outcome, differences }) => ({
      id: run.id,
      case: run.case,
      mode: run.mode,
      outcome: run.mode === "shadow" ? outcome : undefined,
      summary: summaryOf(run, differences),
      differences,
      ...transcriptView(run, at),
    }));
}

function summaryOf({ mode, actions }: Run, [leading]: readonly Difference[]): string {
  if (mode === "shadow" && leading) return describeCause(leading);
  const acted = actions.filter(({ effect, verdict }) => effect !== "read" && verdict === "allowed");
  const tools = [...new Set(acted.map(({ tool }) => `\`${tool}\``))];
  return tools.length === 0 ? "took no action" : `called ${tools.join(", ")}`;
}

export function runView(ledger: Ledger, spec: AgentSpec, id: string): Promise<RunView> {
  return ledger.read(function* () {
    const at = yield* now();
    const run = (yield* findRun(ledger, spec.name, id)).state;
    const [evidence] = yield* loadEvidence(ledger, spec.name, [{ id: run.id, case_id: run.case, mode: run.mode }]);
    if (!evidence) throw new Error("a run that was just found has no evidence");
    const against = sourceOf(spec);
    const { outcome, differences, reworded, ruling } = assessRecorded(spec, evidence, at);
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
      ...transcriptView(run, at),
      against,
      decision: evidence.decisions.find(({ source }) => source === against)?.actions,
      outcome: run.mode === "shadow" ? outcome : undefined,
      differences,
      reworded,
      denials: denialsOf(spec, run),
      review: ruling && run.review && { ...run.review, at: iso(run.review.at) },
    };
  });
}

function transcriptView(run: Run, at: number): Pick<RunView, "conversation" | "messages" | "actions"> {
  const { conversation, messages } = run;
  return { conversation, messages, actions: run.actions.map((action) => actionView({ run, action }, at)) };
}

/** The id of a release's run of a case. */
export function runOfCase(ledger: Ledger, agent: string, caseId: string, release?: string): Promise<string> {
  return ledger.read(function* () {
    const { id } = chooseRelease((yield* loadControl(ledger, agent)).state, release);
    const runs = yield* runsOfCase(agent, caseId);
    const run = runs.find((row) => row.release === id);
    if (run) return run.id;
    throw new ShadowgateError("not_found", `this release has no run of case \`${caseId}\``, {
      help: runs.length > 0 ? "another release has one: name it with --release" : undefined,
    });
  });
}

/** Records a reviewer's ruling on a run, and gives the run. A later one replaces it, and both stay in the ledger. */
export function rule(ledger: Ledger, agent: string, runId: string, ruling: Ruling, person: Person): Promise<Run> {
  return changeRun(ledger, agent, runId, function* (stream) {
    if (stream.state.erased) throw refused(`case \`${stream.state.case}\` was erased, so there is nothing to rule on`);
    yield* stream.append([{ type: "reviewed", ruling, ...doneBy(person) }]);
    return stream.state;
  });
}
