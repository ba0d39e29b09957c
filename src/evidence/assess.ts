import { isFailure } from "../base/failed.ts";
import type { EarlierCall } from "../base/history.ts";
import { isObject } from "../base/json.ts";
import type { Action, DecidedAction, Decision, Erasure, Run, RunEvidence, WriteFinding } from "../base/records.ts";
import type { AgentSpec, Criteria } from "../base/spec.ts";
import { type Effect, type Handler, LIVE_SOURCE, type Outcome, PEOPLE, type Ruling } from "../base/words.ts";
import { comparable } from "../identity/redaction.ts";
import { isCompared, type ProposedAction } from "./compare/compared.ts";
import { type Circumstances, type ComparisonResult, compare } from "./compare/outcome.ts";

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
  /** A shadow run whose outcome rests on prose that was not compared. It outlives `reworded`, which an erasure empties. */
  readonly isReworded: boolean;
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

const UNDECIDED: ComparisonResult = { outcome: "undecided", differences: [], reworded: [] };

export function assess(
  spec: AssessedSpec,
  { run, handler, decisions, findings }: RunEvidence,
  { against = PEOPLE, grace = 0 }: Criteria,
  now: number,
): Assessment {
  const proposals = proposalsOf(spec, run);
  const judged = judgeAll(spec, run, proposals, decisions);
  const decision = decisions.find(({ source }) => source === against);
  const ruling = rulingOf(run, decision);
  const compared = judged.get(against) ?? UNDECIDED;
  const isReworded =
    run.mode === "shadow" && (compared.reworded.length > 0 || run.erased?.reworded?.includes(against) === true);
  // Even a ruling that has lapsed: the agent's words have not changed, and the run waits to be read again.
  if (isReworded && run.review?.ruling === "person_right") judged.set(against, withWrongWords(compared));
  const { outcome, differences, reworded } = judged.get(against) ?? UNDECIDED;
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
    reworded,
    isReworded,
    outcomes: new Map([...judged].map(([source, each]) => [source, each.outcome])),
    redecided: (decision?.replaced ?? 0) > 0,
    ruling,
    overdue: needsDecision && (graceEnds === undefined || graceEnds <= now),
    deadline: run.mode === "live" ? run.dueAt : graceEnds,
    leftOut: run.status === "stopped" && proposals.length === 0,
    handBack: handBackOf(run, now),
    proposals,
    findings,
    redefined: changedEffects(spec, run),
  };
}

/** The comparison took the prose on trust, and a reviewer has found that it should not have. */
function withWrongWords({ differences, reworded }: ComparisonResult): ComparisonResult {
  const wrong = reworded.map((difference) => ({ ...difference, riskier: true }));
  return { outcome: "riskier", differences: [...wrong, ...differences], reworded: [] };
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
  const reworded = [...judged].flatMap(([source, each]) => (each.reworded.length > 0 ? [source] : []));
  return { outcomes, ...(isRejudged && { rejudged: true }), ...(reworded.length > 0 && { reworded }) };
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
      kept.map(([source, outcome]) => [
        source,
        { outcome: isLost ? "riskier" : outcome, differences: [], reworded: [] },
      ]),
    );
  }
  if (decisions.length === 0) return new Map();
  const taken = proposedIn(run, proposals);
  const firstTries = proposals.filter(({ action }) => action.origin !== "redelivered");
  const atFirst = firstTries.length === proposals.length ? taken : proposedIn(run, firstTries);
  const circumstances = circumstancesOf(run);
  // What a second delivery adds would really be done, so it can make a run worse. It cannot make it better.
  const judge = (decided: readonly DecidedAction[]): ComparisonResult => {
    const whole = compare(spec, taken, decided, circumstances);
    const first = atFirst.length === taken.length ? whole : compare(spec, atFirst, decided, circumstances);
    if (BEST_FIRST.indexOf(first.outcome) <= BEST_FIRST.indexOf(whole.outcome)) return whole;
    return first.outcome === "riskier" ? first : { ...first, reworded: whole.reworded };
  };
  return new Map(decisions.flatMap(({ source, actions }) => (actions ? [[source, judge(actions)]] : [])));
}

/** What a run did, as a decision would state it. */
export function takenIn(proposals: readonly Proposal[]): DecidedAction[] {
  return proposals.flatMap(({ action, failed }) => (failed ? [] : [callOf(action)]));
}

function callOf({ tool, args, digests }: Action): DecidedAction {
  return { tool, args: isObject(args) ? args : {}, ...(digests && { digests }) };
}

/** The actions that a run is compared by, each with what it was judged on. */
export function proposedIn(run: Run, proposals: readonly Proposal[]): ProposedAction[] {
  const taken = new Set(proposals.flatMap(({ action, failed }) => (failed ? [] : [action])));
  const proposed: ProposedAction[] = [];
  let after = 0;
  for (const action of run.actions) {
    const moment = { context: action.context ?? run.context ?? {}, after };
    if (taken.has(action)) proposed.push({ ...callOf(action), facts: action.facts, moment });
    if (isInHistory(action)) after++;
  }
  return proposed;
}

export function circumstancesOf({ context = {}, conversation, actions, status }: Run): Circumstances {
  const history = actions
    .filter(isInHistory)
    .map(
      ({ tool, args = null, digests, result }): EarlierCall => ({ tool, args: comparable({ args, digests }), result }),
    );
  const contexts = new Set([...conversation.flatMap((turn) => (turn.context ? [turn.context] : [])), context]);
  return { context, contexts: [...contexts], history, unfinished: status !== "completed" };
}

function isInHistory({ state, origin }: Action): boolean {
  return state === "succeeded" && origin !== "overruled";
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

function hasFailed(spec: AssessedSpec, run: Run, action: Action): boolean {
  const { tool, args = null, context = run.context ?? {}, facts = {}, result, refused, state } = action;
  if (refused) return true;
  if (run.mode === "live" || result === undefined) return state === "failed";
  return isFailure(spec.tools.get(tool), { agent: spec.name, tool, args, context, facts }, result);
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
