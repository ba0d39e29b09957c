import { generateKeyPairSync } from "node:crypto";
import { openGate } from "../../dist/index.js";
import { Ledger } from "../../dist/ledger/ledger.js";
import { addOwner } from "../../dist/operations/owners.js";
import { planPromotion, promote } from "../../dist/operations/promote.js";
import { openDesk, supportConfig } from "../../test/support/fleet/desk.js";

/** Two cases in three are live and the rest are shadow. The tripwire is checked at every claim, and never trips. */
export const SUPPORT = supportConfig({
  criteria: { shadow: { cases: 1, agreement: 1 } },
  ramp: [67, 100],
  lease: "10s",
  tripwires: [{ name: "payout", tools: ["issue_refund"], total: 1e9, per: "1m" }],
});

/** Takes the agent from shadow to a canary, as an owner would. */
export async function goToCanary(url, payments) {
  const gate = await openGate({ config: { agents: { support: SUPPORT } }, ledger: url });
  const agent = await gate.agent("support");
  await openDesk(agent, payments, () => undefined)({ id: "first" });
  await agent.recordDecision("first", [{ tool: "issue_refund", args: { order_id: "first", amount: 40 } }]);
  await gate.close();

  const { publicKey, privateKey: key } = generateKeyPairSync("ed25519");
  await Ledger.use(url, {}, async (ledger) => {
    await addOwner(ledger, "support", "dana", publicKey, {});
    await promote(ledger, await planPromotion(ledger, agent.spec, { key, tools: ["issue_refund"] }), { key });
  });
}
