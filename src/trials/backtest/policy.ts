import type { Json } from "../../base/json.ts";
import { valuesAt } from "../../base/path.ts";
import type { Action } from "../../base/records.ts";
import { holdsRedacted, REDACTED } from "../../base/redact.ts";
import type { AgentSpec, CallScope, ToolSpec } from "../../base/spec.ts";
import { isFault } from "../../base/verdict.ts";
import { judge } from "../../gate/call/judge.ts";
import { lacksDigest } from "../../identity/redaction.ts";
import type { PolicyResult } from "../../policy/evaluate.ts";

export const POLICY_CHANGES = ["blocked", "needs_approval", "allowed", "audited"] as const;

/** What a recorded call would newly be. */
export type PolicyChange = (typeof POLICY_CHANGES)[number];

/** A recorded call under the new policy. */
export interface Rejudged {
  /** Absent where a tripwire stopped it: the policy let it by, with or without an approval. */
  readonly before?: PolicyResult["answer"];
  readonly judgement: PolicyResult;
  /** The rules whose condition the call meets. */
  readonly matched: readonly string[];
}

const CHANGE_TO = { deny: "blocked", approve: "needs_approval", allow: "allowed" } as const;

/** Judges a recorded call again. There is no answer where the ledger lacks what the old or the new policy said or reads. */
export function rejudge(spec: AgentSpec, action: Action): Rejudged | undefined {
  const { args, context = {} } = action;
  const tool = spec.tools.get(action.tool);
  if (!wasJudged(action) || args === undefined || (tool && readsRedacted(tool, args))) return undefined;
  if (action.code === "duplicate" && lacksDigest({ args, digests: action.digests }, tool?.redact ?? []))
    return undefined;
  const scope: CallScope = { agent: spec.name, tool: action.tool, args, context };
  const matched = (tool?.rules ?? []).filter(({ when, negated }) => !when || when.test(scope).value === !negated);
  return {
    before: answerOf(action),
    judgement: judge(tool && lenientOnRedacted(tool, args), scope, undefined),
    matched: matched.map(({ name }) => name),
  };
}

export function changesOf({ audits }: Action, { before, judgement }: Rejudged): PolicyChangeWithRule[] {
  const { answer, rule } = judgement;
  const reason = answer === "deny" ? judgement.reason : undefined;
  if (before === undefined) return answer === "deny" ? [{ change: "blocked", rule, reason }] : [];
  const marks = judgement.audits.filter((name) => !audits.includes(name));
  return [
    ...(answer === before ? [] : [{ change: CHANGE_TO[answer], rule, reason }]),
    ...(marks.length === 0 ? [] : [{ change: "audited", rule: marks.join(", ") } as const]),
  ];
}

export interface PolicyChangeWithRule {
  readonly change: PolicyChange;
  readonly rule?: string;
  readonly reason?: string;
}

function wasJudged(action: Action): boolean {
  return answerOf(action) !== undefined || action.code === "tripwire";
}

/** What the policy said then. A call stopped by a kill or a lock does not show it. */
function answerOf({ verdict, code, rule }: Action): PolicyResult["answer"] | undefined {
  if (verdict !== "blocked") return rule === undefined ? "allow" : "approve";
  return isFault(code) && code !== "too_many_actions" ? "deny" : undefined;
}

function readsRedacted({ rules, exposure, recipient }: ToolSpec, args: Json): boolean {
  if (!holdsRedacted(args)) return false;
  const paths = [...rules.map(({ when }) => when), exposure, recipient].flatMap(
    (expression) => expression?.reads ?? [],
  );
  return paths.some(([variable, ...path]) => {
    const above = path.flatMap((_, length) => valuesAt(args, path.slice(0, length)));
    return variable === "args" && (above.includes(REDACTED) || holdsRedacted(valuesAt(args, path)));
  });
}

/** A redacted argument is text in the ledger, whatever its type was. */
function lenientOnRedacted(tool: ToolSpec, args: Json): ToolSpec {
  const declared = [...(tool.args ?? [])].map(
    ([name, arg]) => [name, valuesAt(args, [name])[0] === REDACTED ? { ...arg, type: "any" as const } : arg] as const,
  );
  return tool.args ? { ...tool, args: new Map(declared) } : tool;
}
