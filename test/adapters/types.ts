// Compiled against the built package, and never run.
import { Annotation, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import * as openai from "@openai/agents";
import * as ai from "ai";
import { createAgent, tool } from "langchain";
import type { Agent } from "shadowgate";
import * as aiSdk from "shadowgate/ai-sdk";
import { type GatedAction, gateMiddleware, gateNode, gateTools, tokenCounter } from "shadowgate/langgraph";
import { gateAgent } from "shadowgate/openai-agents";
import { z } from "zod";

declare const support: Agent;
const schema = z.object({ amount: z.number() });

const tools = gateTools(support, [tool(({ amount }) => `${amount}`, { name: "issue_refund", schema })]);
// @ts-expect-error: an amount is a number
await tools[0].invoke({ amount: "40" });
await new ToolNode(tools).invoke([], { callbacks: [tokenCounter(support)] });
createAgent({ model: "any", tools, middleware: [gateMiddleware(support)] });

const State = Annotation.Root({ cents: Annotation<number>, shadowgate: Annotation<GatedAction> });
const pay = ({ cents }: typeof State.State) => ({ cents: -cents });
new StateGraph(State).addNode("pay", gateNode(support, "issue_refund", pay, { args: ({ cents }) => ({ cents }) }));

const sdkTools = { issue_refund: ai.tool({ inputSchema: schema, execute: async () => ({ id: "re_1" }) }) };
const gated = aiSdk.gateTools(support, sdkTools, {
  issue_refund: { simulate: ({ amount }) => ({ id: amount.toFixed() }) },
});
// @ts-expect-error: an id is text
aiSdk.gateTools(support, sdkTools, { issue_refund: { simulate: { id: 1 } } });
const { staticToolResults } = await ai.generateText({
  model: aiSdk.gateModel(support, "any"),
  tools: gated,
  prompt: "",
});
staticToolResults[0]?.output.id satisfies string | undefined;

const { finalOutput } = await openai.run(
  gateAgent(support, new openai.Agent({ name: "Support", outputType: schema })),
  "",
);
finalOutput?.amount satisfies number | undefined;
