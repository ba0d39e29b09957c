import type { CallbackHandlerMethods } from "@langchain/core/callbacks/base";
import type { AIMessage } from "@langchain/core/messages";
import type { ChatGeneration } from "@langchain/core/outputs";
import type { Agent } from "../../gate/agent.ts";
import { GraphCallbackHandler } from "./framework.ts";

/** The middleware and the callback may both see one reply. */
const COUNTED = new WeakSet<object>();

export function countTokens(agent: Agent, reply: Partial<AIMessage> | undefined): void {
  const usage = reply?.usage_metadata;
  if (!usage || COUNTED.has(usage)) return;
  COUNTED.add(usage);
  agent.activeRun?.context.addTokens({ input: usage.input_tokens, output: usage.output_tokens });
}

/**
 * A callback that adds the tokens of every model call in a graph to the run.
 *
 * @example
 * await graph.invoke(input, { callbacks: [tokenCounter(support)] });
 */
export function tokenCounter(agent: Agent): CallbackHandlerMethods {
  return new (class extends GraphCallbackHandler {
    override name = "shadowgate";
    // A callback that is not awaited is queued, and may run outside the run or after it.
    override awaitHandlers = true;

    override handleLLMEnd({ generations }: { generations: Partial<ChatGeneration>[][] }): void {
      for (const [first] of generations) countTokens(agent, first?.message as AIMessage | undefined);
    }
  })();
}
