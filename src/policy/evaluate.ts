import { workOutFacts } from "../base/facts.ts";
import { type CallHistory, NO_HISTORY } from "../base/history.ts";
import { isObject, type JsonObject, kindOf } from "../base/json.ts";
import type { CallScope, Limit, ToolPolicy, ToolSpec } from "../base/spec.ts";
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
export function evaluate(
  policy: ToolPolicy | undefined,
  scope: CallScope,
  history: CallHistory = NO_HISTORY,
): PolicyResult {
  const { agent, tool, args } = scope;
  if (!policy) return withFacts(deny("unlisted_tool", `\`${tool}\` is not a tool of \`${agent}\``), scope);
  const problem = isObject(args)
    ? policy.args && argumentProblem(policy.args, args)
    : `the arguments must be an object, but are ${kindOf(args)}`;
  if (problem) return withFacts(deny("invalid_args", problem), scope);
  const { scope: known, problem: unknown } = workOutFacts(policy, scope, history);
  const failure = unknown === undefined ? undefined : deny("expression_failed", unknown);
  const result = applyRules(policy, known, history, failure);
  return withFacts(result.answer === "deny" ? result : measure(policy, known, history, result), known);
}

function withFacts(result: PolicyResult, { facts }: CallScope): PolicyResult {
  return facts ? { ...result, facts } : result;
}

/** Every rule is evaluated, so that their order never matters and a blocked call keeps its audit marks. */
function applyRules({ rules }: ToolPolicy, scope: CallScope, history: CallHistory, failure?: Denial): PolicyResult {
  let denial = failure;
  let approval: string | undefined;
  let audits = NO_AUDITS;
  for (const { name, action, when, negated = false } of rules) {
    const condition = when?.test(scope, history);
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
function measure(
  { exposure, recipient, replyTo }: ToolPolicy,
  scope: CallScope,
  history: CallHistory,
  permission: Permission,
): PolicyResult {
  if (!exposure && !recipient) return permission;
  const { answer, rule, audits } = permission;
  const measured: { exposure?: number; recipients?: string[]; replyTo?: string } = {};
  if (exposure) {
    const { value, error } = exposure.evaluate(scope, history);
    if (typeof value !== "number" || !Number.isFinite(value) || value < 0) {
      const found = error ?? `it is ${typeof value === "number" ? value : kindOf(value)}`;
      return { ...deny("invalid_exposure", `the exposure must be a number from 0 up: ${found}`), audits };
    }
    measured.exposure = value;
  }
  if (recipient) {
    const { value, error } = recipient.evaluate(scope, history);
    const recipients = [value].flat();
    if (!recipients.every((address) => typeof address === "string")) {
      const found = error ?? `it is ${kindOf(value)}`;
      return { ...deny("expression_failed", `the recipient must be text or a list of texts: ${found}`), audits };
    }
    measured.recipients = recipients;
    // A case with no address of its own is no fault: its messages wait for a person.
    const address = replyTo?.evaluate(scope).value;
    if (typeof address === "string" && address !== "") measured.replyTo = address;
  }
  return { answer, rule, audits, ...measured };
}

/** Whether a live call of the tool could have to wait for a person. */
export function mayWait({ name, effect, rules }: ToolSpec, limits: readonly Limit[]): boolean {
  if (effect === "contact" || rules.some(({ action }) => action === "approve")) return true;
  return limits.some(({ tools, whenOver }) => whenOver === "approve" && tools.includes(name));
}

/** Why a call is pending, when a rule made it so. */
export function approvalReason(rule: string | undefined): string {
  return `rule \`${rule}\` asks for a person's approval`;
}

export function deny(code: FaultCode, reason: string, rule?: string): Denial {
  return { answer: "deny", code, rule, reason, audits: NO_AUDITS };
}
