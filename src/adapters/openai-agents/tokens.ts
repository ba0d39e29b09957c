import type { RunContext } from "@openai/agents-core";
import type { Tokens } from "../../base/records.ts";
import type { Agent } from "../../gate/agent.ts";

const COUNTED = new WeakMap<object, Tokens>();

/** Records the tokens used since the last look. What a restored `RunState` comes with was counted when it was spent. */
export function countTokens(agent: Agent, { usage }: RunContext): void {
  const total = { input: usage.inputTokens, output: usage.outputTokens };
  const counted = COUNTED.get(usage) ?? total;
  COUNTED.set(usage, total);
  const [input, output] = [total.input - counted.input, total.output - counted.output];
  if (input + output > 0) agent.activeRun?.context.addTokens({ input, output });
}
