import type { RunStatus } from "../../base/records.ts";
import { isHalt } from "../../base/verdict.ts";
import { isFormat1Key } from "../../identity/format-1.ts";
import { actionId } from "../log/ids.ts";
import { addImportedTurns, addMessages, beginTurn } from "./run-conversation.ts";
import {
  type Called,
  type Ending,
  type EndingPayload,
  eventsIn,
  type Finished,
  type Opened,
  type RunEvent,
  type Started,
} from "./run-events.ts";
import {
  type AttemptState,
  approvalDeadline,
  HANDOFF,
  idOf,
  isRedelivery,
  type RecordedAction,
  type RunState,
} from "./run-state.ts";

// `verify` holds stored rows to this fold, so a change in what old events add up to needs a migration.

/** Applies one event, and gives the actions that it changed. */
export function applyRun(run: RunState, event: RunEvent, seq: number, at: number): RecordedAction[] {
  switch (event.type) {
    case "opened":
      open(run, event, at);
      return [];
    case "imported": {
      const actions = eventsIn(event).flatMap((part) => applyRun(run, part, seq, at));
      addImportedTurns(run, event);
      return actions;
    }
    case "assigned":
      run.handler = event.handler;
      return [];
    case "started":
      start(run, event, seq, at);
      return [];
    case "called":
      return call(run, event, at);
    case "said":
      addMessages(run, event);
      return [];
    case "finished":
      finish(run, event);
      return [];
    case "handed_back":
      run.handBack = { at, cause: event.cause, blocked: event.blocked };
      run.status = "handed_back";
      run.dueAt = undefined;
      return run.approvals;
    case "handed_off":
      run.handBack = { at, cause: HANDOFF };
      run.handler = "people";
      run.status = "completed";
      run.dueAt = undefined;
      return run.approvals;
    case "acknowledged":
      run.handBack &&= { ...run.handBack, acknowledgedBy: event.by };
      return [];
    case "reviewed":
      run.review = { at, by: event.by, ruling: event.ruling, note: event.payload?.note };
      return [];
    case "erased":
      run.erased ??= { outcomes: event.outcomes, rejudged: event.rejudged, reworded: event.reworded };
      return [];
    case "pruned":
      return [];
    default: {
      const action = run.actions[event.action - 1];
      if (!action) return [];
      applyToAction(run, action, event, at);
      return [action];
    }
  }
}

function open(run: RunState, event: Opened, at: number): void {
  const { agent, release, mode, criteria, terms, imported } = event;
  Object.assign(run, { agent, release, mode, criteria, terms, case: event.case, step: terms?.step });
  run.imported = imported !== undefined;
  if (imported && imported.at === undefined) run.undated = true;
  run.at = imported?.at ?? at;
}

function start(run: RunState, event: Started, seq: number, at: number): void {
  const { turn, payload } = event;
  const context = payload?.context ?? {};
  run.attempts.set(seq, {
    number: seq,
    turn,
    context,
    isOpen: true,
    messagesHeard: 0,
    said: beginTurn(run, event),
    seen: new Set(),
    lastById: new Map(),
    byRequest: new Map(),
    isNewWork: false,
    isOutrun: false,
    isHalted: false,
    wasPaused: false,
  });
  run.context = payload?.context ?? run.context;
  run.input ??= payload?.input;
  if (!run.turns.get(turn)) markRunning(run, turn, at);
}

function call(run: RunState, event: Called, at: number): RecordedAction[] {
  const attempt = run.attempts.get(event.attempt);
  if (!attempt) return [];
  const action = actionOf(run, event, attempt, at);
  const { verdict, effect, payload } = event;
  run.actions.push(action);
  if (event.ending) end(run, action, event.ending, payload);

  markSeen(run, attempt, action, event.request);
  attempt.isHalted ||= isHalt(event.code);
  attempt.isNewWork ||= verdict === "pending" || (verdict !== "blocked" && effect !== "read");
  if (!isRedelivery(run, attempt)) markRunning(run, attempt.turn, at);

  if (payload?.callKey !== undefined) addTo(run.byCall, payload.callKey, action);
  run.hasFormat1Keys ||= isFormat1Key(payload?.callKey ?? "");
  for (const key of [payload?.repeatKey, payload?.sentKey]) if (key !== undefined) addTo(run.byRepeat, key, action);
  if (verdict === "pending") run.approvals.push(action);
  if (verdict === "simulated" && effect !== "read" && event.origin !== "overruled") run.simulated.push(action);
  if (event.origin === "overruled") run.overruled.push(action);
  if (event.claim && effect === "handoff") run.handoffs.push(action);

  const used = event.uses === undefined ? [] : closeRequest(run, event.uses, "used");
  action.approvedBy = used[0]?.approval?.by;
  return [action, ...used, ...(event.supersedes ?? []).flatMap((number) => closeRequest(run, number, "superseded"))];
}

function markSeen(run: RunState, attempt: AttemptState, action: RecordedAction, request: number | undefined): void {
  const { number, callId, step, verdict, effect, origin } = action;
  attempt.seen.add(number);
  if (request !== undefined) addTo(attempt.byRequest, request, action);
  const mayComeAgain = effect !== "read" && verdict !== "blocked" && origin !== "overruled";
  if (mayComeAgain && (callId ?? step) !== undefined) attempt.lastById.set(idOf(action), number);
  if (verdict === "pending") pause(run, attempt);
}

function pause(run: RunState, attempt: AttemptState): void {
  attempt.wasPaused = true;
  run.pausedTurns.add(attempt.turn);
}

function closeRequest(run: RunState, number: number, status: "used" | "superseded"): RecordedAction[] {
  const request = run.actions[number - 1];
  if (!request) return [];
  request.isReplaced = true;
  request.approval &&= { ...request.approval, status };
  return [request];
}

function actionOf(run: RunState, event: Called, { turn, context }: AttemptState, at: number): RecordedAction {
  const { verdict, approvalExpiry, payload } = event;
  const number = run.actions.length + 1;
  return {
    id: actionId(run.id, number),
    number,
    at: run.imported ? run.at : at,
    turn,
    context,
    tool: event.tool,
    effect: event.effect,
    args: payload?.args,
    digests: payload?.digests,
    facts: payload?.facts,
    givenFacts: payload?.givenFacts,
    factsDigest: payload?.factsDigest,
    summary: payload?.summary,
    origin: event.origin,
    attempt: event.attempt,
    callId: payload?.callId,
    step: payload?.step,
    verdict,
    code: event.code,
    rule: event.rule,
    reason: payload?.reason,
    audits: event.audits ?? [],
    exposure: event.exposure,
    needsApproval: event.needsApproval,
    diverged: event.diverged,
    claim: event.claim,
    charges: event.charges,
    overLimits: event.overLimits,
    state: verdict === "allowed" || verdict === "simulated" ? "running" : undefined,
    dueAt: event.claim && run.terms && at + run.terms.lease,
    isSettled: false,
    approvalExpiry,
    approval: approvalExpiry === undefined ? undefined : { status: "waiting", expiresAt: at + approvalExpiry },
  };
}

function applyToAction(
  run: RunState,
  action: RecordedAction,
  event: Extract<RunEvent, { action: number }>,
  at: number,
): void {
  switch (event.type) {
    case "recalled": {
      const attempt = run.attempts.get(event.attempt);
      if (!attempt) return;
      attempt.isOutrun ||= action.claim !== undefined && action.state === "running" && !attempt.seen.has(action.number);
      markSeen(run, attempt, action, event.request);
      return;
    }
    case "settled":
      // A late "I do not know" must not undo what a person has since found out.
      if (action.resolvedBy === undefined || event.ending.state !== "unknown")
        end(run, action, event.ending, event.payload);
      return;
    case "answered": {
      const status = event.approved ? "approved" : "rejected";
      action.approval = { status, by: event.by, expiresAt: at + (action.approvalExpiry ?? 0) };
      if (run.status === "awaiting_approval") run.dueAt = approvalDeadline(run) ?? at + (run.terms?.lease ?? 0);
      return;
    }
    case "resolved":
      Object.assign(action, { state: event.state, resolvedBy: event.by, unrecorded: true, dueAt: undefined });
      addToHistory(run, action);
      return;
    case "undo":
      action.undo = event.state;
      return;
  }
}

function end(
  run: RunState,
  action: RecordedAction,
  { state, refused, unrecorded }: Ending,
  payload: EndingPayload | undefined,
): void {
  const wasResolved = action.state === "succeeded";
  action.state = state;
  action.refused = refused;
  action.unrecorded = unrecorded;
  action.result = payload?.result;
  action.error = payload?.error;
  action.dueAt = undefined;
  action.isSettled = true;
  if (!wasResolved) addToHistory(run, action);
}

function addToHistory(
  { history }: RunState,
  { tool, effect, args = null, result, state, origin, unrecorded }: RecordedAction,
): void {
  if (origin === "overruled") return;
  if (state === "succeeded") history.push({ tool, args, result: unrecorded ? undefined : result });
  else if (effect === "read" && (state === "failed" || state === "unknown"))
    history.push({ tool, args, isFailedRead: true });
}

function finish(run: RunState, event: Finished): void {
  const attempt = run.attempts.get(event.attempt);
  if (!attempt) return;
  const { cost, tokens, durationMs } = event;
  attempt.isOpen = false;
  attempt.isHalted ||= event.stopped === true;
  if (event.paused) pause(run, attempt);
  if (cost !== undefined) run.cost = (run.cost ?? 0) + cost;
  if (durationMs !== undefined) run.durationMs = (run.durationMs ?? 0) + durationMs;
  if (tokens) {
    run.tokens = { input: (run.tokens?.input ?? 0) + tokens.input, output: (run.tokens?.output ?? 0) + tokens.output };
  }
  if (attempt.isOutrun || isRedelivery(run, attempt)) return;
  run.error ??= event.payload?.error;
  if (!isOver(run)) endTurn(run, attempt, event);
}

function endTurn(run: RunState, attempt: AttemptState, event: Finished): void {
  const deadline = approvalDeadline(run);
  const isSound = !event.errored && !attempt.isHalted;
  // It paused, and no request is open to time it. The lease holds until another attempt takes the work up.
  if (isSound && attempt.wasPaused && deadline === undefined) return;
  run.openTurns.delete(attempt.turn);
  if (isSound && !attempt.wasPaused) {
    run.turns.set(attempt.turn, true);
    run.completedTurns.add(attempt.turn);
  }
  if (isSound && run.openTurns.size > 0) return;
  run.status = statusAfter(attempt, event, deadline !== undefined);
  run.dueAt = deadline;
}

function statusAfter(attempt: AttemptState, { errored }: Finished, isWaiting: boolean): RunStatus {
  if (attempt.isHalted) return "stopped";
  if (errored) return "errored";
  return isWaiting ? "awaiting_approval" : "completed";
}

/** An error is for good, in shadow as it would be live: a release cannot retry a case until it is lucky. */
function isOver({ status, handBack }: RunState): boolean {
  return handBack !== undefined || status === "errored";
}

function markRunning(run: RunState, turn: string, at: number): void {
  run.turns.set(turn, false);
  run.openTurns.add(turn);
  if (isOver(run)) return;
  run.status = "running";
  run.dueAt = run.terms && at + run.terms.lease;
}

function addTo<Key>(index: Map<Key, RecordedAction[]>, key: Key, action: RecordedAction): void {
  const actions = index.get(key);
  if (actions) actions.push(action);
  else index.set(key, [action]);
}
