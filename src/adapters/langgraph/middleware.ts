import type { AgentMiddleware } from "langchain";
import type { Agent } from "../../gate/agent.ts";
import { notGated } from "../declare.ts";
import { isGraphBubbleUp, messages } from "./framework.ts";
import { countTokens } from "./tokens.ts";
import { isGated, nameOf } from "./tools.ts";
import { watchGraphs } from "./watch.ts";

/**
 * The second lock for `createAgent`: it fails the run if a tool has not been through `gateTools`. It also records
 * tokens. It decides no call itself, because middleware sees unvalidated arguments and misses sub-agents and retries.
 *
 * @example
 * createAgent({ model, tools: gateTools(support, tools), middleware: [gateMiddleware(support)] });
 */
export function gateMiddleware(agent: Agent): AgentMiddleware {
  watchGraphs(agent);
  return {
    name: "shadowgate",
    async wrapModelCall(request, handler) {
      for (const tool of request.tools) requireGated(agent, tool);
      const reply = await handler(request);
      countTokens(agent, reply);
      return reply;
    },
    // A resumed graph reaches its tools with no model call, and a model can name a tool that it was not shown.
    async wrapToolCall(request, handler) {
      const { name, id = "" } = request.toolCall;
      const failure = (content: string): InstanceType<typeof messages.ToolMessage> =>
        new messages.ToolMessage({ status: "error", content, name, tool_call_id: id });
      if (!request.tool) return failure(`Error: ${name} is not a valid tool.`);
      requireGated(agent, request.tool);
      try {
        return await handler(request);
      } catch (error) {
        // Any `wrapToolCall` turns LangChain's own handling of a tool's errors off, so this puts it back.
        if (isGraphBubbleUp(error as Error) || isFromMiddleware(error) || request.runtime.signal?.aborted) throw error;
        return failure(`${String(error)}\n Please fix your mistakes.`);
      }
    },
  };
}

function requireGated(agent: Agent, tool: object): void {
  if (!isGated(agent, tool)) throw notGated(agent, nameOf(tool), "gateTools");
}

function isFromMiddleware(error: unknown): boolean {
  return error instanceof Error && "~brand" in error && error["~brand"] === "MiddlewareError";
}
