// An agent put into shadow. The model is scripted, so no key is needed, and the order is invented.
// Run `node agent.mjs` in this folder, then `npx shadowgate actions`.
import { createAgent, FakeToolCallingModel, tool } from "langchain";
import { openGate } from "shadowgate";
import { gateMiddleware, gateTools } from "shadowgate/langgraph";
import { z } from "zod";

const order = z.object({ order_id: z.string() });
const refund = order.extend({ amount: z.number() });
const lookUp = ({ order_id }) => ({ order_id, total: 40, status: "lost in the post" });
function pay({ amount }) {
  console.log(`PAID ${amount}`);
  return { id: "re_1" };
}

const tools = [
  tool(lookUp, { name: "lookup_order", description: "Looks up an order.", schema: order }),
  tool(pay, { name: "issue_refund", description: "Refunds an order.", schema: refund }),
];
const model = new FakeToolCallingModel({
  toolCalls: [
    [{ id: "1", name: "lookup_order", args: { order_id: "A17" } }],
    [{ id: "2", name: "issue_refund", args: { order_id: "A17", amount: 40 } }],
    [],
  ],
});
const input = { messages: ["Order A17 never came."] };
const thread_id = "T-1001";

const support = await (await openGate()).agent("support");
const agent = createAgent({ model, tools: gateTools(support, tools), middleware: [gateMiddleware(support)] });
const run = await support.runCase({ id: thread_id }, () => agent.invoke(input, { configurable: { thread_id } }));
console.log(`${run.mode} run, ${run.status}: handled by ${run.handledBy}`);
