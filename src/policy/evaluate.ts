import type { CallHistory } from "../base/history.ts";
import { isObject, type JsonObject, kindOf } from "../base/json.ts";
import type { CallScope, ToolPolicy } from "../base/spec.ts";
import type { FaultCode } from "../base/verdict.ts";
import { argumentProblem } from "./arguments.ts";

export interface Denial {
  readonly answer: "deny";
  readonly code: FaultCode;
  readonly rule?: string;
  readonly reason: string;
  /** Those that the call brought, and those that had been worked out. */
  readonly facts?: JsonObject;
  readonly audits: readonly string[];
}

export interface Permission {
  /** With `approve`, a person must agree first. */
  readonly answer: "allow" | "approve";
  readonly rule?: string;
  readonly audits: readonly string[];
  readonly exposure?: number;
  readonly recipients?: readonly string[];
  /** The value of `reply_to`, if the case has one. */
  readonly replyTo?: string;
  /** Those that the call brought, and those that the config works out. */
  readonly facts?: JsonObject;
}

/** What the policy says of a call, before any question of mode or authority. */
export type PolicyResult = Denial | Permission;

const NO_AUDITS: readonly string[] = Object.freeze([]);

/** The one evaluator: the kernel, the gate in both modes, imports and backtests all judge a call here. */
export function evaluate(policy: ToolPolicy | undefined, scope: CallScope, _history: CallHistory = []): PolicyResult {
  const { agent, tool, args } = scope;
  if (!policy) return deny("unlisted_tool", `\`${tool}\` is not a tool of \`${agent}\``);
  if (!isObject(args)) return deny("invalid_args", `the arguments must be an object, but are ${kindOf(args)}`);
  const problem = policy.args && argumentProblem(policy.args, args);
  if (problem) return deny("invalid_args", problem);
  const result = applyRules(policy, scope);
  return result.answer === "deny" ? result : measure(policy, scope, result);
}

/** Every rule is evaluated, so that their order never matters and a blocked call keeps its audit marks. */
function applyRules({ rules }: ToolPolicy, scope: CallScope): PolicyResult {
  let denial: Denial | undefined;
  let approval: string | undefined;
  let audits = NO_AUDITS;
  for (const { name, action, when, negated = false } of rules) {
    const condition = when?.test(scope);
    if (condition?.value === negated) continue;
    if (action === "audit") audits = [...audits, name];
    else if (condition?.error !== undefined) {
      denial ??= deny("expression_failed", `rule \`${name}\` could not be evaluated: ${condition.error}`, name);
    } else if (action === "deny") denial ??= deny("denied", `rule \`${name}\` denies this call`, name);
    else approval ??= name;
  }
  if (denial) return audits === NO_AUDITS ? denial : { ...denial, audits };
  return { answer: approval === undefined ? "allow" : "approve", rule: approval, audits };
}

/** Adds the call's exposure and recipients. If either cannot be evaluated, the call is denied. */
function measure({ exposure, recipient }: ToolPolicy, scope: CallScope, permission: Permission): PolicyResult {
  if (!exposure && !recipient) return permission;
  const { answer, rule, audits } = permission;
  const measured: { exposure?: number; recipients?: string[] } = {};
  if (exposure) {
    const { value, error } = exposure.evaluate(scope);
    if (typeof value !== "number" || !Number.isFinite(value) || value < 0) {
      const found = error ?? `it is ${typeof value === "number" ? value : kindOf(value)}`;
      return { ...deny("invalid_exposure", `the exposure must be a number from 0 up: ${found}`), audits };
    }
    measured.exposure = value;
  }
  if (recipient) {
    const { value, error } = recipient.evaluate(scope);
    const recipients = [value].flat();
    if (!recipients.every((address) => typeof address === "string")) {
      const found = error ?? `it is ${kindOf(value)}`;
      return { ...deny("expression_failed", `the recipient must be text or a list of texts: ${found}`), audits };
    }
    measured.recipients = recipients;
  }
  return { answer, rule, audits, ...measured };
}

/** Why a call is pending, when a rule made it so. */
export function approvalReason(rule: string | undefined): string {
  return `rule \`${rule}\` asks for a person's approval`;
}

export function deny(code: FaultCode, reason: string, rule?: string): Denial {
  return { answer: "deny", code, rule, reason, audits: NO_AUDITS };
}
