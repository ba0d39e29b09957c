import { noteWrite, recordFinding } from "../../src/ledger/streams/writes.ts";
import { kill } from "../../src/operations/kill.ts";
import { ANN, BIG, liveSupport } from "../gate/live-support.ts";

export const PRIVATE = "Invented-Person-Name";

/** A ledger with rows in every table. Case `T-1` holds `PRIVATE` wherever a payload can. */
export async function ledgerWithHistory(url?: string) {
  const live = await liveSupport(url, { criteria: { shadow: { cases: 1 } } });
  const { agent, ledger, refund } = live;
  await agent.runCase({ id: "T-1", context: { customer: PRIVATE } }, async () => {
    await agent.tool("lookup_order", () => ({ name: PRIVATE.repeat(500) }))();
    await agent.tool("issue_refund", async (_, { idempotencyKey }) => {
      const id = await noteWrite(ledger, { agent: "support", method: "POST", path: `/${PRIVATE}`, idempotencyKey });
      await recordFinding(ledger, id, { finding: "CONFIRMED", recheck: "done", reasons: [PRIVATE] });
    })({ order_id: PRIVATE, amount: 40 });
  });
  await agent.recordDecision("T-1", [{ tool: "deny_request", args: { reason: PRIVATE } }], { source: "expert" });
  await agent.runCase({ id: "T-2" }, () => refund(BIG));
  await agent.runCase({ id: "T-3", observe: true }, () => refund({ order_id: "C3", amount: 5 }));
  await agent.recordDecision("T-3", []);
  await kill(ledger, "support", ANN);
  return live;
}
