import { messageOf, ShadowgateError } from "../../base/errors.ts";
import type { CallHistory } from "../../base/history.ts";
import { holdsRedacted, redactArgs } from "../../base/redact.ts";
import type { CallScope, ToolSpec } from "../../base/spec.ts";
import type { FaultCode } from "../../base/verdict.ts";
import { hasTarget } from "../../identity/call.ts";
import { type Denial, deny, evaluate, type PolicyResult } from "../../policy/evaluate.ts";

/** Why a call's arguments could not be taken as JSON. */
export interface Malformed {
  readonly reason: string;
  /** What is said instead on a tool that redacts, where the reason may quote a key or a value. */
  readonly discreet?: string;
}

/** The reasons for these end in an expression's error or result, which may quote any value or key that it met. */
const DISCREET: Partial<Record<FaultCode, string>> = {
  expression_failed: "an expression failed, or gave the wrong type",
  invalid_exposure: "the exposure must be a number from 0 up",
};

export function malformedBy(error: unknown): Malformed {
  const isPastLimit = error instanceof ShadowgateError && error.code === "limit_exceeded";
  return { reason: messageOf(error), discreet: isPastLimit ? undefined : "the arguments are not plain JSON" };
}

/** What the policy says of a call that is to be recorded. Its reason gives away nothing that is redacted. */
export function judge(
  tool: ToolSpec | undefined,
  scope: CallScope,
  malformed: Malformed | undefined,
  history: CallHistory = [],
): PolicyResult {
  const judgement = malformed ? deny("invalid_args", malformed.reason) : evaluate(tool, scope, history);
  if (judgement.answer !== "deny" && tool && tool.effect !== "read" && !hasTarget(tool, scope.args)) {
    const paths = tool.target?.map((path) => `\`${path.join(".")}\``).join(", ");
    return { ...deny("invalid_args", `it has no value for its \`target\`: ${paths}`), audits: judgement.audits };
  }
  return judgement.answer === "deny" ? discreetly(tool, scope, judgement, malformed) : judgement;
}

/** A denial whose reason quotes nothing that is redacted, in the arguments or in the facts. */
export function discreetly(
  tool: ToolSpec | undefined,
  scope: CallScope,
  judgement: Denial,
  malformed?: Malformed,
): Denial {
  if (!tool?.redact.length) return judgement;
  const discreet = malformed ? malformed.discreet : DISCREET[judgement.code];
  const mayQuote = scope.facts !== undefined || holdsRedacted(redactArgs(scope.args, tool.redact));
  if (discreet === undefined || !mayQuote) return judgement;
  return { ...judgement, reason: `${discreet}; the details are not kept, since they may quote a redacted value` };
}
