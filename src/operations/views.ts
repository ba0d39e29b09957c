import { formatDuration } from "../base/duration.ts";
import type { Action, ActionState, Run } from "../base/records.ts";
import type { Limit } from "../base/spec.ts";
import type { Grant, Kill } from "../rollout/control.ts";
import type { ActionView, KillView, LimitView, SignOffView } from "./schemas.ts";

// Turns what the ledger knows into the records of `schemas.ts`.

export function iso(at: number): string;
export function iso(at: number | undefined): string | undefined;
export function iso(at: number | undefined): string | undefined {
  return at === undefined ? undefined : new Date(at).toISOString();
}

/** An action that has been running for longer than the lease has lost its process. */
export function stateAt({ state, dueAt }: Action, now: number): ActionState | undefined {
  return dueAt !== undefined && now >= dueAt ? "unknown" : state;
}

export function actionView({ run, action }: { readonly run: Run; readonly action: Action }, now: number): ActionView {
  const {
    id,
    tool,
    effect,
    args,
    verdict,
    code,
    rule,
    reason,
    audits,
    exposure,
    diverged,
    result,
    error,
    approval,
    undo,
  } = action;
  return {
    id,
    at: iso(action.at),
    case: run.case,
    run: run.id,
    release: run.release,
    mode: run.mode,
    turn: action.turn,
    summary: action.summary,
    tool,
    effect,
    args,
    facts: action.facts,
    verdict,
    code,
    rule,
    reason,
    audits,
    exposure,
    needs_approval: action.needsApproval,
    diverged,
    origin: action.origin,
    state: stateAt(action, now),
    result,
    error,
    approval: approval && { status: approval.status, expires_at: iso(approval.expiresAt), by: approval.by },
    approved_by: action.approvedBy,
    resolved_by: action.resolvedBy,
    undo,
  };
}

export function signOffView({ release, percent, tools, unattended, owner, at, expiresAt }: Grant): SignOffView {
  return { release, percent, tools, unattended, owner, at: iso(at), expires_at: iso(expiresAt) };
}

export function limitView({ name, tools, by, measure, most, per, whenOver }: Limit): LimitView {
  return { name, tools, by: by?.source, [measure]: most, per: formatDuration(per), when_over: whenOver };
}

export function killView(kill: Kill): KillView {
  return { ...kill, at: iso(kill.at) };
}
