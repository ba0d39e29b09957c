import { expect, it } from "vitest";
import { ToolRefusal } from "../../src/index.ts";
import { listUnsettled, resolve } from "../../src/operations/resolve.ts";
import { planUndo, undoAction } from "../../src/operations/undo.ts";
import { A17, ANN, failure, liveSupport } from "../gate/live-support.ts";
import { onBothLedgers } from "../support/ledgers.ts";

onBothLedgers("undo", (newLedger) => {
  it("takes what succeeded live, newest first, and says what it must leave", async () => {
    const { agent, ledger, refund, tool } = await liveSupport(await newLedger());
    await agent.runCase({ id: "shadow", observe: true }, () => refund(A17));
    await agent.runCase({ id: "T-1" }, async () => {
      await refund({ order_id: 1, amount: 1 });
      await refund({ order_id: 2, amount: 1 });
      await agent.tool("issue_refund", () => "declined")({ order_id: 3, amount: 1 });
      await failure(agent.tool("issue_refund", () => Promise.reject(new Error("timeout")))({ order_id: 4, amount: 1 }));
      await tool("lookup_order")();
      await tool("deny_request")();
    });
    const undos = new Map([["issue_refund", () => {}]]);
    expect(await planUndo(ledger, "support", undos, { since: 0 })).toMatchObject({
      undo: [{ args: { order_id: 2 } }, { args: { order_id: 1 } }],
      skipped: [
        { reason: expect.stringContaining("no `undo`") },
        { reason: expect.stringContaining("resolve it first") },
      ],
    });
    expect(await planUndo(ledger, "support", undos, { since: Date.now() + 60_000 })).toEqual({ undo: [], skipped: [] });
  });

  it("compensates at most once: again after a refusal, and after any other error only on a person's word", async () => {
    const { agent, ledger, refund } = await liveSupport(await newLedger());
    const id = `${(await agent.runCase({ id: "T-1" }, () => refund(A17))).id}.1`;
    const errors = [new ToolRefusal("closed"), new Error("timeout")];
    const calls: unknown[] = [];
    const undo = (...args) => {
      if (calls.push(args) <= errors.length) throw errors[calls.length - 1];
    };
    const attempt = async () =>
      (await undoAction(ledger, "support", new Map([["issue_refund", undo]]), id, "ann")).state;

    expect([await attempt(), await attempt(), await attempt()]).toEqual(["failed", "unknown", "skipped"]);
    expect(await listUnsettled(ledger, "support", 10)).toMatchObject([{ id, undo: "unknown" }]);
    await resolve(ledger, "support", id, { state: "failed", ...ANN });
    expect((await Promise.all([attempt(), attempt(), attempt()])).sort()).toEqual(["skipped", "skipped", "succeeded"]);
    expect(calls).toEqual(Array(3).fill([A17, { receipt: 1 }, { idempotencyKey: `${id}.undo` }]));
  });
});
