// Usage: node service.mjs FIRST LAST. Runs the invented chats with those numbers, turn by turn.
import { openGate } from "shadowgate";
import setUp, { release } from "./agent.mjs";
import { chatOf } from "./chats.mjs";

const gate = await openGate();
const agent = await gate.agent("chat", { release });
const handle = setUp(agent);

const [first, last] = process.argv.slice(2).map(Number);
for (let number = first; number <= last; number++) {
  const { id, customer, order_id, said, decision } = chatOf(number);
  let run;
  for (const [index, message] of said.entries()) {
    const input = { from: customer, order_id, message };
    const turn = { id, turn: String(index + 1), input, context: { customer_email: customer }, sliceKey: customer };
    run = await agent.runCase(turn, (context) => handle(input, context));
    if (run.status === "handed_back") break;
  }
  console.log(`${id}: ${run.mode}, ${run.status}, for ${run.handledBy}`);
  if (run.handledBy === "people") await agent.recordDecision(id, decision);
}
await gate.close();
