import { readFileSync } from "node:fs";
import { ShadowgateError } from "shadowgate";
import { complete, modelName } from "./model.mjs";
import * as shop from "./shop.mjs";

const MAX_STEPS = 8;

const order_id = { type: "string" };
const reason = { type: "string" };

const TOOLS = [
  describe("lookup_order", "Get an order's total, age and terms.", { order_id }),
  describe("issue_refund", "Pay an amount in dollars back.", { order_id, amount: { type: "number" } }),
  describe("deny_request", "Turn the request down.", { order_id, reason }),
  describe("escalate", "Give the ticket to a person.", { order_id, reason }),
];

/** What changes the agent's behaviour, beside the prompt that shadowgate.yaml names. */
export const release = { model: modelName, tool_descriptions: TOOLS };

/** Puts the shop's tools behind the gate, and gives the function that answers one ticket. */
export default function refundAgent(agent) {
  const policy = readFileSync(new URL("policy.md", import.meta.url), "utf8");
  const tools = new Map([
    ["lookup_order", agent.tool("lookup_order", shop.lookupOrder)],
    ["issue_refund", agent.tool("issue_refund", shop.issueRefund, { undo: shop.reverseRefund })],
    ["deny_request", agent.tool("deny_request", shop.denyRequest)],
    ["escalate", agent.tool("escalate", shop.escalate)],
  ]);

  return async (ticket, run) => {
    const messages = [
      { role: "system", content: policy },
      { role: "user", content: `Order ${ticket.order_id}: ${ticket.message}` },
    ];
    for (let step = 0; step < MAX_STEPS; step++) {
      run.signal.throwIfAborted();
      const { message, tokens, cost } = await complete(messages, TOOLS, run.signal);
      run.addTokens(tokens);
      run.addCost(cost);
      if (!message.tool_calls?.length) return message.content;
      messages.push(message);
      for (const call of message.tool_calls) {
        messages.push({ role: "tool", tool_call_id: call.id, content: JSON.stringify(await answer(tools, call)) });
      }
    }
    throw new Error(`the model had not finished after ${MAX_STEPS} steps`);
  };
}

/** The model is told of a tool's error. A call that waits for a person ends the run until they have answered. */
async function answer(tools, { id, function: { name, arguments: args } }) {
  try {
    if (!tools.has(name)) throw new Error(`There is no tool called ${name}.`);
    return await tools.get(name)(JSON.parse(args), { callId: id });
  } catch (error) {
    if (error instanceof ShadowgateError && error.code === "approval_required") throw error;
    return { error: error.message };
  }
}

function describe(name, description, properties) {
  const parameters = { type: "object", properties, required: Object.keys(properties), additionalProperties: false };
  return { type: "function", function: { name, description, parameters } };
}
