import { holdsRedacted, redactArgs } from "../base/redact.ts";
import type { CallScope, ToolSpec } from "../base/spec.ts";
import type { FaultCode } from "../base/verdict.ts";
import { deny, evaluate, type Judgement } from "../policy/evaluate.ts";

/** The reasons for these end in another part's error message, which may quote any value or key that it met. */
const QUOTING: readonly FaultCode[] = ["expression_failed", "invalid_exposure"];

/** What the policy says of a call that is to be recorded. Its reason gives away nothing that is redacted. */
export function judge(tool: ToolSpec | undefined, scope: CallScope, malformed: string | undefined): Judgement {
  const judgement = malformed === undefined ? evaluate(tool, scope) : deny("invalid_args", malformed);
  if (judgement.answer !== "deny" || (malformed === undefined && !QUOTING.includes(judgement.code))) return judgement;
  if (!tool?.redact.length || !holdsRedacted(redactArgs(scope.args, tool.redact))) return judgement;
  const problem =
    malformed === undefined ? "an expression failed on the arguments" : "the arguments are not plain JSON";
  return { ...judgement, reason: `${problem}; the error is not kept, since it may quote a redacted value` };
}
