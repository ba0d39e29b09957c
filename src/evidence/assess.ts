import { isFailure } from "../base/failed.ts";
import { isObject } from "../base/json.ts";
import type { Action, DecidedAction, Decision, Erasure, Run, RunEvidence, WriteFinding } from "../base/records.ts";
import type { AgentSpec, Criteria } from "../base/spec.ts";
import { type Effect, type Handler, LIVE_SOURCE, type Outcome, PEOPLE, type Ruling } from "../base/words.ts";
import { isCompared } from "./compare/compared.ts";
import { type ComparisonResult, compare } from "./compare/outcome.ts";

/** All that an assessment may read of a config. */
export type AssessedSpec = Pick<AgentSpec, "name" | "tools"> & {
  readonly criteria: Pick<AgentSpec["criteria"], "shadow">;
  readonly digests: Pick<AgentSpec["digests"], "criteria">;
};

/** One run as today's config sees it. Its outcome and differences are against the criteria's source. */
export interface Assessment extends ComparisonResult {
  readonly run: Run;
  /** The outcome against each source that has decided the case. */
  readonly outcomes: ReadonlyMap<string, Outcome>;
  /** The decision that it was compared with replaced an older one. */
  readonly redecided: boolean;
  /** Absent if the run or the decision changed after the reviewer saw it. */
  readonly ruling?: Ruling;
  /** Undecided past the grace, though it proposed a write and a decision can be expected. */
  readonly overdue: boolean;
  /** When the clock alone makes it overdue, or hands it back. It is assessed in one way before, and in one from then on. */
  readonly deadline?: number;
  /** A kill cut it short before it proposed anything, so it says nothing of the agent. */
  readonly leftOut: boolean;
  /** Why a live run went back to people. */
  readonly handBack?: string;
  /** Every call that is not a read and was not blocked. */
  readonly proposals: readonly Proposal[];
  readonly findings: readonly WriteFinding[];
  /** The tools that it called under another effect than they have today. */
  readonly redefined: readonly string[];
}

export interface Proposal {
  readonly action: Action;
  readonly effect: Effect;
  /** The tool refused it, and nothing was done. */
  readonly failed: boolean;
}

const BEST_FIRST: readonly Outcome[] = ["match", "safer", "different", "errored", "riskier"];

const UNDECIDED: ComparisonResult = { outcome: "undecided", differences: [] };

export function assess(
  spec: AssessedSpec,
  { run, handler, decisions, findings }: RunEvidence,
  { against = PEOPLE, grace = 0 }: Criteria,
  now: number,
): Assessment {
  const proposals = proposalsOf(spec, run);
  const judged = judgeAll(spec, run, proposals, decisions);
  const { outcome, differences } = judged.get(against) ?? UNDECIDED;
  const decision = decisions.find(({ source }) => source === against);
  const wrote = proposals.some(
    ({ action, effect, failed }) => !failed && effect !== "handoff" && isCompared(spec.tools.get(action.tool)),
  );
  // Erasing a case must not be a way to drop an undecided run from the count.
  const needsDecision =
    run.mode === "shadow" &&
    outcome === "undecided" &&
    canDecide(against, handler) &&
    (wrote || run.erased !== undefined);
  const graceEnds = needsDecision && grace > 0 && !run.erased ? run.at + grace : undefined;
  return {
    run,
    outcome,
    differences,
    outcomes: new Map([...judged].map(([source, each]) => [source, each.outcome])),
    redecided: (decision?.replaced ?? 0) > 0,
    ruling: rulingOf(run, decision),
    overdue: needsDecision && (graceEnds === undefined || graceEnds <= now),
    deadline: run.mode === "live" ? run.dueAt : graceEnds,
    leftOut: run.status === "stopped" && proposals.length === 0,
    handBack: handBackOf(run, now),
    proposals,
    findings,
    redefined: changedEffects(spec, run),
  };
}

/** A release's run as reports and reviewers see it: by the shadow criteria, even once the release has moved on. */
export function assessRecorded(spec: AssessedSpec, evidence: RunEvidence, now: number): Assessment {
  return assess(spec, evidence, spec.criteria.shadow ?? {}, now);
}

/** The source that `assessRecorded` compares with. */
export function sourceOf(spec: AssessedSpec): string {
  return spec.criteria.shadow?.against ?? PEOPLE;
}

/** What `erase` keeps of a run. */
export function erasureOf(spec: AssessedSpec, { run, decisions }: RunEvidence): Erasure {
  const judged = judgeAll(spec, run, proposalsOf(spec, run), decisions);
  const outcomes = Object.fromEntries([...judged].map(([source, { outcome }]) => [source, outcome]));
  const isRejudged = run.criteria !== spec.digests.criteria || changedEffects(spec, run).length > 0;
  return isRejudged ? { outcomes, rejudged: true } : { outcomes };
}

function changedEffects({ tools }: AssessedSpec, { actions }: Run): string[] {
  return actions
    .filter(({ tool, effect, verdict }) => verdict !== "blocked" && (tools.get(tool)?.effect ?? effect) !== effect)
    .map(({ tool }) => tool);
}

function judgeAll(
  spec: AssessedSpec,
  run: Run,
  proposals: readonly Proposal[],
  decisions: readonly Decision[],
): Map<string, ComparisonResult> {
  if (run.erased) {
    // Its outcome under its own settings is lost. Any but the worst would let an erasure under others improve the record.
    const isLost = run.erased.rejudged && run.criteria === spec.digests.criteria;
    const kept = Object.entries(run.erased.outcomes).filter(([, outcome]) => outcome !== "undecided");
    return new Map(
      kept.map(([source, outcome]) => [source, { outcome: isLost ? "riskier" : outcome, differences: [] }]),
    );
  }
  const taken = takenIn(proposals);
  const atFirst = takenIn(proposals.filter(({ action }) => action.origin !== "redelivered"));
  const circumstances = { context: run.context, unfinished: run.status !== "completed" };
  // What a second delivery adds would really be done, so it can make a run worse. It cannot make it better.
  const judge = (decided: readonly DecidedAction[]): ComparisonResult => {
    const whole = compare(spec, taken, decided, circumstances);
    const first = atFirst.length === taken.length ? whole : compare(spec, atFirst, decided, circumstances);
    return BEST_FIRST.indexOf(first.outcome) > BEST_FIRST.indexOf(whole.outcome) ? first : whole;
  };
  return new Map(decisions.flatMap(({ source, actions }) => (actions ? [[source, judge(actions)]] : [])));
}

/** The actions that a run is compared by. */
export function takenIn(proposals: readonly Proposal[]): DecidedAction[] {
  return proposals.flatMap(({ action: { tool, args, digests }, failed }) =>
    failed ? [] : [{ tool, args: isObject(args) ? args : {}, ...(digests && { digests }) }],
  );
}

export function proposalsOf(spec: AssessedSpec, run: Run): Proposal[] {
  return run.actions.flatMap((action) => {
    // A tool that has since left the config keeps the effect that it had.
    const effect = spec.tools.get(action.tool)?.effect ?? action.effect;
    if (effect === "read" || action.verdict === "blocked" || action.isReplaced) return [];
    // In shadow, the proposal that a reviewer edited stands for the edit.
    if (action.origin === "edited" && run.mode === "shadow") return [];
    return [{ action, effect, failed: hasFailed(spec, run, action) }];
  });
}

function hasFailed(spec: AssessedSpec, run: Run, { tool, args = null, result, refused, state }: Action): boolean {
  if (refused) return true;
  if (run.mode === "live" || result === undefined) return state === "failed";
  return isFailure(spec.tools.get(tool), { agent: spec.name, tool, args, context: run.context ?? {} }, result);
}

function rulingOf({ review, actions, imported, mode }: Run, decision: Decision | undefined): Ruling | undefined {
  // What a live run did wrong stays done, whatever it does next.
  if (mode === "live" && review?.ruling === "person_right") return review.ruling;
  if (!review || (mode === "shadow" && decision && decision.at > review.at)) return undefined;
  return !imported && actions.some(({ at }) => at > review.at) ? undefined : review.ruling;
}

/** People never decide a case that the agent handled, and the live release never decides one that people did. */
function canDecide(source: string, handler: Handler | undefined): boolean {
  return !(source === PEOPLE && handler === "agent") && !(source === LIVE_SOURCE && handler === "people");
}

function handBackOf({ mode, status, handBack, dueAt }: Run, now: number): string | undefined {
  if (mode !== "live" || status === "completed") return undefined;
  if (handBack) return handBack.cause;
  if (dueAt === undefined || dueAt > now) return undefined;
  return status === "awaiting_approval" ? "approval_expired" : "lease_expired";
}
