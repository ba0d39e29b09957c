import type { Json } from "../base/json.ts";
import type { Action, ActionState, Origin, Run } from "../base/records.ts";
import type { VerdictStatus } from "../base/verdict.ts";
import type { Effect, Mode } from "../base/words.ts";
import type { Grant, Kill } from "../rollout/control.ts";

// Records as the command line and the API print them. These fields are public: one may be added, and none removed.

export function iso(at: number): string;
export function iso(at: number | undefined): string | undefined;
export function iso(at: number | undefined): string | undefined {
  return at === undefined ? undefined : new Date(at).toISOString();
}

export interface ActionView {
  readonly id: string;
  readonly at: string;
  readonly case: string;
  readonly run: string;
  readonly release: string;
  readonly mode: Mode;
  readonly tool: string;
  readonly effect: Effect;
  readonly args?: Json;
  readonly verdict: VerdictStatus;
  readonly code?: string;
  readonly rule?: string;
  readonly reason?: string;
  readonly audits: readonly string[];
  readonly exposure?: number;
  readonly needs_approval?: boolean;
  readonly diverged?: boolean;
  readonly origin?: Origin;
  readonly state?: ActionState;
  readonly result?: Json;
  readonly error?: string;
  readonly approval?: { readonly status: string; readonly expires_at: string; readonly by?: string };
  readonly approved_by?: string;
  readonly resolved_by?: string;
  readonly undo?: ActionState;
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
    tool,
    effect,
    args,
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

export interface SignOffView {
  readonly release: string;
  readonly percent: number;
  readonly tools: readonly string[];
  readonly owner: string;
  readonly at: string;
  readonly expires_at?: string;
}

export function signOffView({ release, percent, tools, owner, at, expiresAt }: Grant): SignOffView {
  return { release, percent, tools, owner, at: iso(at), expires_at: iso(expiresAt) };
}

export type KillView = Omit<Kill, "at"> & { readonly at: string };

export function killView(kill: Kill): KillView {
  return { ...kill, at: iso(kill.at) };
}
