import { ShadowgateError } from "../../base/errors.ts";
import type { AgentChannel } from "../protocol/transport.ts";
import { type ActiveRun, type RunContext, type RunResult, summaryFrom } from "./active-run.ts";

/** Whether a run begun inside a trial's run is another agent's, on the same ledger, and so stands alone. */
export function isOtherAgent({ profile }: AgentChannel, trialRun: ActiveRun): boolean {
  const { ledger, agent } = trialRun.channel.agent.profile;
  return profile.ledger === ledger && profile.agent !== agent;
}

/**
 * A handler that calls `runCase` itself is still working on the trial's case. A second run would split its evidence,
 * and on the real ledger it would turn an eval or a rehearsal into shadow evidence.
 */
export async function join<Value>(
  { profile, release }: AgentChannel,
  { channel, context }: ActiveRun,
  work: (run: RunContext) => Value | Promise<Value>,
): Promise<RunResult<Value>> {
  if (profile.ledger !== channel.agent.profile.ledger || release !== channel.agent.release) {
    throw new ShadowgateError("refused", `the handler began a run of \`${profile.agent}\` on a gate of its own`, {
      help: "use the agent that the module's default export is given",
    });
  }
  const value = await work(context);
  return { ...summaryFrom(await channel.summary()), value };
}
