import { type ErrorCode, ShadowgateError } from "../base/errors.ts";
import type { Action } from "../base/records.ts";
import { isHalt, type Verdict } from "../base/verdict.ts";

/** The error for a blocked or pending call. Frameworks show messages to the model, so the reason stays on `verdict`. */
export function refusal(verdict: Verdict, cause?: unknown): ShadowgateError {
  const { tool, status, code = "denied" } = verdict;
  if (code === "outside_run") {
    return new ShadowgateError(code, `${wasRefused(tool)}: it was made outside runCase.`, { verdict });
  }
  const problem = status === "pending" ? `The call to ${tool} is waiting for a person's approval` : wasRefused(tool);
  return new ShadowgateError(code, `${problem}.`, { verdict, cause });
}

/** All that a model is told of a blocked call, and so all that a run's error says of it. */
export function wasRefused(tool: string): string {
  return `The call to ${tool} was refused`;
}

/** What a call gets when it comes a second time: the first one's result, or an error that says why there is none. */
export function recalledResult({ tool, state, result, unrecorded, dueAt }: Action, verdict: Verdict): unknown {
  const none = (code: ErrorCode, why: string): ShadowgateError =>
    new ShadowgateError(code, `The call to ${tool} was already made. ${why}.`, { verdict });
  if (state === "succeeded" && !unrecorded) return structuredClone(result);
  if (state === "succeeded") throw none("result_unavailable", "It succeeded, but its result was not kept");
  if (dueAt !== undefined) throw none("in_progress", "It has not finished");
  throw none("unknown_outcome", "How it ended is not known, so it is not sent again");
}

/** Whether an error is the gate ending or pausing the run, however a framework has wrapped it. */
export function isInterruption(error: unknown, depth = 0): boolean {
  if (error instanceof ShadowgateError) return isHalt(error.code) || error.code === "approval_required";
  if (!(error instanceof Error) || depth > 8) return false;
  const inner: unknown[] =
    error instanceof AggregateError ? error.errors : [error.cause, "error" in error && error.error];
  return inner.some((cause) => isInterruption(cause, depth + 1));
}
