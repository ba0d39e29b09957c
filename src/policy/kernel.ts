import type { Json, JsonObject } from "../base/json.ts";
import type { Verdict } from "../base/verdict.ts";
import type { PolicyEngine } from "./engine.ts";
import { approvalReason, evaluate, type PolicyResult } from "./evaluate.ts";

export interface KernelOptions {
  readonly policyEngine: PolicyEngine;
  /** Withhold every call that the policy permits. The kernel knows no effects, so that includes reads. */
  readonly shadowMode?: boolean;
  /** Sees the verdict on every call, allowed ones and audit marks included. */
  readonly onVerdict?: (verdict: Verdict) => void;
}

const NO_CONTEXT: JsonObject = Object.freeze({});

/**
 * The policy alone: pure, synchronous, and with no ledger.
 *
 * @example
 * const kernel = new AgentKernel({ policyEngine, shadowMode: true });
 * kernel.interceptToolExecution("support", "delete_order", {}); // { status: "blocked", mute: true, … }
 */
export class AgentKernel {
  readonly #policyEngine: PolicyEngine;
  readonly #shadowMode: boolean;
  readonly #onVerdict: KernelOptions["onVerdict"];

  constructor({ policyEngine, shadowMode = false, onVerdict }: KernelOptions) {
    policyEngine.checkNames();
    this.#policyEngine = policyEngine;
    this.#shadowMode = shadowMode;
    this.#onVerdict = onVerdict;
  }

  /** Gives `null` when the call may proceed, and otherwise the verdict that stops it. */
  interceptToolExecution(
    agent: string,
    tool: string,
    args: unknown = {},
    context: object = NO_CONTEXT,
  ): Verdict | null {
    const scope = { agent, tool, args: args as Json, context: context as JsonObject };
    const verdict = verdictOf(
      agent,
      tool,
      evaluate(this.#policyEngine.toolPolicy(agent, tool), scope),
      this.#shadowMode,
    );
    this.#onVerdict?.(verdict);
    return verdict.status === "allowed" ? null : verdict;
  }
}

/** Turns the result of the policy into a verdict. With `withhold`, every call that is not denied is simulated. */
function verdictOf(agent: string, tool: string, result: PolicyResult, withhold: boolean): Verdict {
  const { rule, audits } = result;
  if (result.answer === "deny") {
    return { status: "blocked", agent, tool, mute: true, code: result.code, rule, reason: result.reason, audits };
  }
  if (result.answer === "allow")
    return { status: withhold ? "simulated" : "allowed", agent, tool, mute: false, audits };
  if (withhold) return { status: "simulated", agent, tool, mute: false, rule, audits, needsApproval: true };
  const reason = approvalReason(rule);
  return { status: "pending", agent, tool, mute: false, code: "approval_required", rule, reason, audits };
}
