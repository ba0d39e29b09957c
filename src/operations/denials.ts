import type { Action, Run } from "../base/records.ts";
import type { AgentSpec } from "../base/spec.ts";
import { type Answer, MemoryGate, MemoryRun } from "../trials/backtest/memory-gate.ts";
import { rejudge } from "../trials/backtest/policy.ts";
import type { DenialView } from "./evidence-schemas.ts";

/**
 * A run's calls that were blocked, and those that the config as it stands would block. A rule is often written after the
 * runs that it is for, and whoever follows up a `backtest` must find its reason beside the conversation.
 */
export function denialsOf(spec: AgentSpec, run: Run): DenialView[] {
  const double = new MemoryRun(new MemoryGate(spec), run);
  return run.actions.flatMap((action) => {
    if (action.verdict === "blocked") return [denialView(spec, action, action)];
    if (action.isReplaced) return [];
    double.turnTo(action, action.at);
    const { answer, terms, isSkipped } = rejudge(spec, double, action);
    if (answer && answer.verdict !== "blocked") double.make(action, terms);
    // Repeats and limits depend on other runs too, so only `backtest` can speak of those.
    const isByPolicy = answer?.verdict === "blocked" && answer.code !== "duplicate" && answer.code !== "over_limit";
    return isByPolicy && !isSkipped ? [denialView(spec, action, answer)] : [];
  });
}

function denialView(spec: AgentSpec, action: Action, { code, rule, reason, facts }: Answer): DenialView {
  const { when, negated } = spec.tools.get(action.tool)?.rules.find(({ name }) => name === rule) ?? {};
  const condition = when && `${negated ? "allow" : "when"}: ${when.source}`;
  return { action: action.id, was_blocked: action.verdict === "blocked", code, rule, reason, condition, facts };
}
