import type { ShadowgateError } from "../../base/errors.ts";
import type { Agent } from "../../gate/agent.ts";
import type { ActiveRun } from "../../gate/run/active-run.ts";

const ENDINGS = new WeakMap<ActiveRun, ShadowgateError>();

/** The SDK shows whatever a tool throws to the model and goes on, so the loop is ended at its next step instead. */
export function endLoop({ activeRun }: Agent, error: ShadowgateError): void {
  if (activeRun) ENDINGS.set(activeRun, error);
}

/** Why the loop must end now, if it must. A pause is given once, so that the same run can be resumed. */
export function takeEnding({ activeRun }: Agent): ShadowgateError | undefined {
  if (!activeRun) return undefined;
  const ending = activeRun.halt ?? ENDINGS.get(activeRun);
  ENDINGS.delete(activeRun);
  return ending;
}
