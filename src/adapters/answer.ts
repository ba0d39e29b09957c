import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate as nextTurn } from "node:timers/promises";
import { digest } from "../base/digest.ts";
import { ShadowgateError } from "../base/errors.ts";
import { isHalt } from "../base/verdict.ts";
import type { Agent } from "../gate/agent.ts";
import type { Invocation } from "../gate/tool.ts";

/** What a framework must do with a call. An error of the tool's own is thrown instead. */
export type FrameworkAnswer<Result> =
  | { readonly kind: "result"; readonly result: Result }
  /** Tell the model the error's message, which gives no reason, and go on. */
  | { readonly kind: "refused"; readonly error: ShadowgateError }
  /** Leave the loop so that it can be resumed. */
  | { readonly kind: "paused"; readonly error: ShadowgateError }
  /** Leave the loop: nothing that the model could say next would help. */
  | { readonly kind: "stopped"; readonly error: ShadowgateError };

/** Calls in flight, by the run or the enclosing call that made them. So a sub-agent never waits for its own caller. */
const SIBLINGS = new WeakMap<object, Set<Promise<unknown>>>();
const ENCLOSING_CALL = new AsyncLocalStorage<Pick<Invocation<never, never>, "callId" | "step">>();

export function isInsideCall(): boolean {
  return ENCLOSING_CALL.getStore() !== undefined;
}

/**
 * The `step` of a call whose id its history has already used so many times. So a call with an id of its own has
 * none, however the history is trimmed. A sub-agent's history starts afresh, so the call that began it counts too.
 */
export function stepAfter(earlierUses: number): string | undefined {
  const caller = ENCLOSING_CALL.getStore();
  if (caller) return digest([caller.callId ?? "", caller.step ?? "", earlierUses]);
  return earlierUses === 0 ? undefined : String(earlierUses);
}

/** Takes a framework's call through the gate. */
export async function answerTo<Args, Result>(
  agent: Agent,
  invocation: Invocation<Args, Result>,
): Promise<FrameworkAnswer<Result>> {
  const parent = ENCLOSING_CALL.getStore() ?? agent.activeRun ?? invocation;
  const siblings = SIBLINGS.get(parent) ?? new Set();
  const call = ENCLOSING_CALL.run(invocation, () => agent.invoke(invocation));
  SIBLINGS.set(parent, siblings.add(call));
  try {
    return { kind: "result", result: await call.finally(() => siblings.delete(call)) };
  } catch (error) {
    if (!(error instanceof ShadowgateError) || !error.verdict) throw error;
    const kind = kindOf(error);
    if (kind !== "refused") {
      // Leaving the loop can abort the step's other calls, and a payment cut off half way would end as `unknown`.
      await nextTurn();
      await Promise.allSettled(siblings);
    }
    return { kind, error };
  }
}

function kindOf({ code }: ShadowgateError): "refused" | "paused" | "stopped" {
  if (code === "approval_required") return "paused";
  return isHalt(code) || code === "outside_run" || code === "in_progress" ? "stopped" : "refused";
}
