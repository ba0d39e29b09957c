import type { Action } from "../../base/records.ts";
import type { AgentSpec, ToolSpec } from "../../base/spec.ts";
import { isFault } from "../../base/verdict.ts";
import { limitsOn } from "../../gate/call/limits.ts";
import type { Answer, MemoryRun, Terms } from "./memory-gate.ts";
import { asJudgedThen, lacksFacts, lenientOnRedacted, needsRedacted } from "./recorded-call.ts";

export const POLICY_CHANGES = ["blocked", "needs_approval", "allowed", "audited"] as const;

/** What a recorded call would newly be. */
export type PolicyChange = (typeof POLICY_CHANGES)[number];

export interface PolicyChangeWithRule {
  readonly change: PolicyChange;
  /** The rule or the limit. */
  readonly rule?: string;
  readonly reason?: string;
}

/** A recorded call under the new config. */
export interface Rejudged {
  /** Absent if it is left out of its run: it cannot be judged again, and was blocked then. */
  readonly answer?: Answer;
  readonly terms: Terms;
  /** The ledger lacks what the old or the new policy said or reads, so the answer says nothing of the new rules. */
  readonly isSkipped: boolean;
}

/** Asks the gate about a recorded call. One that cannot be judged again still takes its place in the run, if it had one. */
export function rejudge(spec: AgentSpec, run: MemoryRun, action: Action): Rejudged {
  const { args } = action;
  const tool = spec.tools.get(action.tool);
  const limits = limitsOn(spec, action.tool);
  const wasJudged = policyAnswer(action) !== undefined || action.code === "tripwire";
  if (args !== undefined && wasJudged && !(tool && needsRedacted(tool, action))) {
    const terms = { tool: tool && lenientOnRedacted(tool, args), limits };
    const answer = run.ask(action, terms);
    const hasFailed = answer.code === "expression_failed" || answer.code === "invalid_exposure";
    if (!(hasFailed && tool && lacksFacts(tool, limits, action))) return { answer, terms, isSkipped: false };
  }
  if (!tool || args === undefined || action.verdict === "blocked") return { terms: { tool, limits }, isSkipped: true };
  // It counts towards each limit whose `by` has a value for it.
  const trusted = asJudgedThen(tool, action);
  const isMetered = (limit: Terms["limits"][number]): boolean =>
    run.ask(action, { tool: trusted, limits: [limit] }).code !== "expression_failed";
  const terms = {
    tool: trusted,
    limits: limits.filter(isMetered).map((limit) => ({ ...limit, whenOver: "approve" as const })),
  };
  return { answer: run.ask(action, terms), terms, isSkipped: true };
}

export function changesOf(action: Action, answer: Answer): PolicyChangeWithRule[] {
  const [before, now] = [policyAnswer(action), policyAnswer(answer)];
  const { rule } = answer;
  const reason = now === "blocked" ? answer.reason : undefined;
  // A tripwire stopped it, so the policy had let it by, with or without an approval.
  if (before === undefined) return now === "blocked" ? [{ change: now, rule, reason }] : [];
  const marks = answer.audits.filter((name) => !action.audits.includes(name));
  return [
    ...(now === undefined || now === before ? [] : [{ change: now, rule, reason }]),
    ...(marks.length === 0 ? [] : [{ change: "audited", rule: marks.join(", ") } as const]),
  ];
}

/** What the rules and limits said of a call. One that a kill or a lock stopped does not show it. */
function policyAnswer({ verdict, code, rule }: Pick<Action, "verdict" | "code" | "rule">): PolicyChange | undefined {
  if (verdict !== "blocked") return rule === undefined ? "allowed" : "needs_approval";
  return isFault(code) && code !== "too_many_actions" ? "blocked" : undefined;
}

/** Whether a message would wait for a person because of its address alone. */
export function isUnlisted(run: MemoryRun, action: Action, tool: ToolSpec | undefined): boolean {
  if (tool?.effect !== "contact") return false;
  return run.ask(action, { tool: { ...tool, rules: [] }, limits: [] }).verdict === "pending";
}
