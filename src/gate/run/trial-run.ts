import { ShadowgateError } from "../../base/errors.ts";
import type { Deployment } from "../deployment.ts";
import type { ActiveRun, RunContext, RunResult } from "./active-run.ts";

/** Whether a run begun inside one that a trial drives is another agent's, on the same ledger, and so stands alone. */
export function isOtherAgent({ ledger, spec }: Deployment, { attempt }: ActiveRun): boolean {
  return ledger.id === attempt.deployment.ledger.id && spec.name !== attempt.deployment.spec.name;
}

/**
 * A handler that calls `runCase` itself is still working on the driven case. A second run would split its evidence,
 * and on the real ledger it would turn an eval or a rehearsal into shadow evidence.
 */
export async function join<Value>(
  { ledger, spec, release }: Deployment,
  { attempt, context }: ActiveRun,
  work: (run: RunContext) => Value | Promise<Value>,
): Promise<RunResult<Value>> {
  if (ledger.id !== attempt.deployment.ledger.id || release.id !== attempt.deployment.release.id) {
    throw new ShadowgateError("refused", `the handler began a run of \`${spec.name}\` on a gate of its own`, {
      help: "use the agent that the module's default export is given",
    });
  }
  const value = await work(context);
  return { ...attempt.summary(), value };
}
