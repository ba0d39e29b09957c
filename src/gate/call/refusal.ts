import { type ErrorCode, ShadowgateError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Action } from "../../base/records.ts";
import { type HaltCode, isHalt, type Verdict } from "../../base/verdict.ts";
import type { AdmitReply } from "../protocol/messages.ts";

/** The gate's reply, as the library shows it on an error. */
export function verdictFrom(agent: string, tool: string, reply: AdmitReply): Verdict {
  const { verdict, id: action, code, rule, reason, audits = [] } = reply;
  const status = verdict === "replayed" ? "allowed" : verdict;
  return { status, agent, tool, mute: status === "blocked", code, rule, reason, audits, action };
}

/** The error for a blocked or pending call. Frameworks show messages to the model, so the reason stays on `verdict`. */
export function refusal(verdict: Verdict, cause?: unknown): ShadowgateError {
  const { tool, status, code = "denied" } = verdict;
  if (code === "outside_run") {
    return new ShadowgateError(code, `The call to ${tool} was refused: it was made outside runCase.`, { verdict });
  }
  const problem = status === "pending" ? "is waiting for a person's approval" : "was refused";
  return new ShadowgateError(code, `The call to ${tool} ${problem}.`, { verdict, cause });
}

/** What a call gets when it comes a second time: the first one's result, or an error that says why there is none. */
export function recalledResult({ tool, state, result, unrecorded, dueAt }: Action, verdict: Verdict): Json | undefined {
  const none = (code: ErrorCode, why: string): ShadowgateError =>
    new ShadowgateError(code, `The call to ${tool} was already made. ${why}.`, { verdict });
  if (state === "succeeded" && !unrecorded) return structuredClone(result);
  if (state === "succeeded") throw none("result_unavailable", "It succeeded, but its result was not kept");
  if (dueAt !== undefined) throw none("in_progress", "It has not finished");
  throw none("unknown_outcome", "How it ended is not known, so it is not sent again");
}

/** Whether an error is one of those of `recalledResult`. It is the gate's answer, and no failure to reach it. */
export function isRepeatError(error: unknown): boolean {
  const codes: readonly ErrorCode[] = ["in_progress", "unknown_outcome", "result_unavailable"];
  return error instanceof ShadowgateError && codes.includes(error.code);
}

/** Whether an error is the gate ending or pausing the run. */
export function isInterruption(error: unknown): boolean {
  return originsOf(error).some(
    (origin) => origin instanceof ShadowgateError && (isHalt(origin.code) || origin.code === "approval_required"),
  );
}

/** The code of the halt that an error stands for, if it stands for one. */
export function haltCode(error: unknown): HaltCode | undefined {
  return originsOf(error).flatMap((origin) =>
    origin instanceof ShadowgateError && isHalt(origin.code) ? [origin.code] : [],
  )[0];
}

/** The id of the action whose refusal an error is. Of several failures together, none is known to be the cause. */
export function refusedAction(error: unknown): string | undefined {
  const [origin, ...others] = new Set(originsOf(error));
  return others.length === 0 && origin instanceof ShadowgateError && origin.verdict?.status === "blocked"
    ? origin.verdict.action
    : undefined;
}

/** The failures that an error stands for, however a framework has wrapped them. */
function originsOf(error: unknown, depth = 0): unknown[] {
  if (error instanceof ShadowgateError || !(error instanceof Error) || depth > 8) return [error];
  const inner: unknown[] =
    error instanceof AggregateError ? error.errors : [error.cause, "error" in error && error.error].filter(Boolean);
  return inner.length === 0 ? [error] : inner.flatMap((cause) => originsOf(cause, depth + 1));
}
