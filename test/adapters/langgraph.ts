import { tool } from "@langchain/core/tools";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { createAgent } from "langchain";
import { gateMiddleware } from "../../src/adapters/langgraph/index.ts";
import { REFUND } from "./desk.ts";

export const ASK = { messages: [{ role: "user", content: "Refund me." }] };
export const THREAD = { configurable: { thread_id: "T-1" } };

export const refundTool = (body: any, fields = {}) =>
  tool(body, { name: "issue_refund", description: "Refunds.", schema: REFUND, ...fields });

export const toolMessages = (state: any) => state.messages.filter(({ type }) => type === "tool");
export const told = (state: any): string[] => toolMessages(state).map(({ content }) => content);

/** The ways to build a tool loop. */
export const LOOPS = {
  ToolNode: ({ model, tools, checkpointer }: any): any =>
    new StateGraph(MessagesAnnotation)
      .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
      .addNode("tools", new ToolNode(tools))
      .addEdge(START, "model")
      .addConditionalEdges("model", toolsCondition)
      .addEdge("tools", "model")
      .compile({ checkpointer }),
  createAgent: ({ agent, middleware = [], ...settings }: any): any =>
    createAgent({ ...settings, middleware: [gateMiddleware(agent), ...middleware] }),
};
