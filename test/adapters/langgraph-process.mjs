// One delivery of a case, in a process of its own: `start`, `resume`, or `crash`, which dies just after paying.
import { appendFileSync } from "node:fs";
import { tool } from "@langchain/core/tools";
import { Command } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { createAgent } from "langchain";
import { openGate } from "shadowgate";
import { gateTools } from "shadowgate/langgraph";
import { z } from "zod";
import { ScriptedModel } from "./langchain-model.mjs";

const [step, config] = process.argv.slice(2);
const gate = await openGate({ config: JSON.parse(config), ledger: "ledger.db" });
const support = await gate.agent("support");

function pay({ order_id }) {
  appendFileSync("payments.txt", `${order_id}\n`);
  if (step === "crash") process.kill(process.pid, "SIGKILL");
  return "paid";
}

const schema = z.object({ order_id: z.string(), amount: z.number() });
const agent = createAgent({
  model: new ScriptedModel([[{ tool: "issue_refund", args: { order_id: "A17", amount: 400 } }]]),
  tools: gateTools(support, [tool(pay, { name: "issue_refund", description: "Refunds.", schema })]),
  checkpointer: SqliteSaver.fromConnString("threads.db"),
});
const input = step === "start" ? { messages: ["Refund me."] } : new Command({ resume: true });
const thread = { configurable: { thread_id: "T-1" }, durability: "sync" };
const outcome = await support
  .runCase({ id: "T-1" }, () => agent.invoke(input, thread))
  .then(
    ({ status, value }) => ({ status, said: value?.messages.at(-1).content }),
    (error) => ({ error: error.cause?.code ?? error.message }),
  );
console.log(JSON.stringify(outcome));
await gate.close();
