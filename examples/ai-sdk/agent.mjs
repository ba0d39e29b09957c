// An agent put into shadow. The model is scripted, so no key is needed, and the order is invented.
// Run `node agent.mjs` in this folder, then `npx shadowgate actions`.
import { stepCountIs, ToolLoopAgent, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { openGate } from "shadowgate";
import { gateModel, gateTools } from "shadowgate/ai-sdk";
import { z } from "zod";

const order = z.object({ order_id: z.string() });
const refund = order.extend({ amount: z.number() });
const lookUp = ({ order_id }) => ({ order_id, total: 40, status: "lost in the post" });
function pay({ amount }) {
  console.log(`PAID ${amount}`);
  return { id: "re_1" };
}

const tools = {
  lookup_order: tool({ description: "Looks up an order.", inputSchema: order, execute: lookUp }),
  issue_refund: tool({ description: "Refunds an order.", inputSchema: refund, execute: pay }),
};
const script = [
  { type: "tool-call", toolCallId: "1", toolName: "lookup_order", input: '{"order_id":"A17"}' },
  { type: "tool-call", toolCallId: "2", toolName: "issue_refund", input: '{"order_id":"A17","amount":40}' },
  { type: "text", text: "Your order is refunded." },
];
const model = new MockLanguageModelV3({
  doGenerate: async () => ({
    content: [script.shift()],
    finishReason: { unified: script.length > 0 ? "tool-calls" : "stop" },
    usage: { inputTokens: {}, outputTokens: {} },
    warnings: [],
  }),
});
const stopWhen = stepCountIs(5);
const ticket = { id: "T-1001", text: "Order A17 never came." };

const support = await (await openGate()).agent("support");
const agent = new ToolLoopAgent({ model: gateModel(support, model), tools: gateTools(support, tools), stopWhen });
const run = await support.runCase({ id: ticket.id }, () => agent.generate({ prompt: ticket.text }));
console.log(`${run.mode} run, ${run.status}: handled by ${run.handledBy}`);
