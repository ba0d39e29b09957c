// An agent put into shadow. The model is scripted, so no key is needed, and the order is invented.
// Run `node agent.mjs` in this folder, then `npx shadowgate actions`.
import { Agent, Runner, setTracingDisabled, tool } from "@openai/agents";
import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents/testing";
import { openGate } from "shadowgate";
import { gateAgent } from "shadowgate/openai-agents";
import { z } from "zod";

const order = z.object({ order_id: z.string() });
const refund = order.extend({ amount: z.number() });
const lookUp = ({ order_id }) => ({ order_id, total: 40, status: "lost in the post" });
function pay({ amount }) {
  console.log(`PAID ${amount}`);
  return { id: "re_1" };
}

const tools = [
  tool({ name: "lookup_order", description: "Looks up an order.", parameters: order, execute: lookUp }),
  tool({ name: "issue_refund", description: "Refunds an order.", parameters: refund, execute: pay }),
];
const model = new ScriptedModel([
  [functionCall("transfer_to_Billing", {}, { callId: "1" })],
  [functionCall("lookup_order", { order_id: "A17" }, { callId: "2" })],
  [functionCall("issue_refund", { order_id: "A17", amount: 40 }, { callId: "3" })],
  [assistantMessage("Your order is refunded.")],
]);
const triage = new Agent({ name: "Triage", model, handoffs: [new Agent({ name: "Billing", model, tools })] });
const ticket = { id: "T-1001", text: "Order A17 never came." };
setTracingDisabled(true);
const runner = new Runner();

const support = await (await openGate()).agent("support");
const agent = gateAgent(support, triage);
const run = await support.runCase({ id: ticket.id }, () => runner.run(agent, ticket.text));
console.log(`${run.mode} run, ${run.status}: handled by ${run.handledBy}`);
