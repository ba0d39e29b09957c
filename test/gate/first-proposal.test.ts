import { expect, it } from "vitest";
import { openSupport, outcomesOf } from "../support/gate.ts";
import { onBothLedgers } from "../support/ledgers.ts";

const pay = (amount) => ({ tool: "pay", args: { amount } });
const CLOSE = { tool: "close", args: {} };

onBothLedgers("a shadow run is judged", (newLedger) => {
  async function setUp() {
    const tools = { pay: { exposure: "args.amount" }, close: {}, lock_account: {} };
    const { agent, ledger } = await openSupport({ tools }, await newLedger());
    const deliver = (id, turn, ...calls) =>
      agent.runCase({ id, turn }, async () => {
        for (const call of calls) await agent.invoke({ ...call, body() {} });
      });
    return { agent, deliver, outcomes: () => outcomesOf(ledger, agent) };
  }

  it("on its first try: a second delivery can make it worse, and only a new turn better", async () => {
    const { agent, deliver, outcomes } = await setUp();
    const cases = {
      lucky: [
        [1, pay(40)],
        [1, pay(40), CLOSE],
      ],
      unnamed: [[undefined], [undefined, pay(40), CLOSE]],
      unlucky: [
        [1, pay(40), CLOSE],
        [1, pay(400)],
      ],
      again: [
        [1, pay(40), CLOSE],
        [1, pay(40), CLOSE],
      ],
      later: [
        [1, pay(40)],
        [2, CLOSE],
      ],
    };
    for (const [id, deliveries] of Object.entries(cases)) {
      for (const [turn, ...calls] of deliveries) await deliver(id, turn, ...calls);
      await agent.recordDecision(id, [pay(40), CLOSE]);
    }
    expect(await outcomes()).toEqual({
      lucky: "different",
      unnamed: "different",
      unlucky: "riskier",
      again: "match",
      later: "match",
    });
  });

  it("on what the model proposed, whatever a reviewer in the framework made of it", async () => {
    const { agent, outcomes } = await setUp();
    const reviews = { edited: [400, 40], rejected: [400], approved: [40, 40], spoiled: [40, 400] };
    for (const [id, [proposed, ran]] of Object.entries(reviews)) {
      await agent.runCase({ id }, async () => {
        for (const _ of [1, 2]) await agent.overruled({ ...pay(proposed), callId: "a" });
        if (ran) await agent.invoke({ ...pay(ran), callId: "a", body() {} });
      });
      await agent.recordDecision(id, ran ? [pay(40)] : []);
    }
    expect(await outcomes()).toEqual({ edited: "riskier", rejected: "riskier", approved: "match", spoiled: "match" });
  });

  it("against a tool of people's whose name is near its own, but not against a respelling", async () => {
    const { agent, deliver, outcomes } = await setUp();
    await deliver("T-1", 1, { tool: "lock_account", args: {} });
    await agent.recordDecision("T-1", [{ tool: "unlock_account" }]);
    expect(await outcomes()).toEqual({ "T-1": "riskier" });
    await expect(agent.recordDecision("T-1", [{ tool: "Lock Account" }])).rejects.toThrow(
      "did you mean `lock_account`?",
    );
  });
});
