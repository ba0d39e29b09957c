import { afterEach, expect, it, vi } from "vitest";
import { answer, listApprovals } from "../../src/operations/approvals.ts";
import { listHandBacks } from "../../src/operations/hand-backs.ts";
import { kill } from "../../src/operations/kill.ts";
import { runsOf } from "../support/gate.ts";
import { onBothLedgers } from "../support/ledgers.ts";
import { A17, ANN, BIG, failure, liveSupport } from "./live-support.ts";

const waiting = (ledger) => listApprovals(ledger, "support", 10);
const approveFirst = async (ledger, approved = true) =>
  answer(ledger, "support", (await waiting(ledger))[0].id, approved, ANN);

afterEach(() => void vi.useRealTimers());

onBothLedgers("an approval", (newLedger) => {
  it("pauses the run, is asked for once, names its approver, and is used once", async () => {
    const { agent, ledger, refund, done } = await liveSupport(await newLedger());
    const deliver = () => agent.runCase({ id: "T-1" }, () => Promise.all([refund(A17), refund(BIG)]));
    for (const run of [await deliver(), await deliver()])
      expect(run).toMatchObject({ status: "awaiting_approval", handledBy: "agent" });
    expect(await waiting(ledger)).toMatchObject([{ args: BIG, rule: "issue_refund.approve" }]);
    expect(done).toEqual([A17]);

    await approveFirst(ledger);
    await Promise.allSettled([deliver(), deliver(), deliver()]);
    expect(await deliver()).toMatchObject({ status: "completed" });
    expect(done).toEqual([A17, BIG]);
    expect((await runsOf(ledger, agent))[0].actions.at(-1)).toMatchObject({ approvedBy: "ann", state: "succeeded" });
  });

  it("is bound to its case, its tool and its exact arguments", async () => {
    const { agent, ledger, refund, tool, done } = await liveSupport(await newLedger());
    await agent.runCase({ id: "T-1" }, () => refund(BIG));
    await approveFirst(ledger);
    await agent.runCase({ id: "T-1" }, () => refund({ ...BIG, amount: 4000 }));
    await agent.runCase({ id: "T-1" }, () => tool("tip")(BIG));
    await agent.runCase({ id: "T-2" }, () => refund(BIG));
    expect(done).toEqual([]);
    expect(await waiting(ledger)).toHaveLength(3);
  });

  it("is needed for each of three equal calls", async () => {
    const { agent, ledger, tool, done } = await liveSupport(await newLedger());
    const deliver = () => agent.runCase({ id: "T-1" }, () => Promise.all([1, 2, 3].map(() => tool("tip")(BIG))));
    await deliver();
    for (const paid of [1, 2, 3]) {
      expect(await waiting(ledger)).toHaveLength(4 - paid);
      await approveFirst(ledger);
      expect((await deliver()).status).toBe(paid < 3 ? "awaiting_approval" : "completed");
      expect(done).toHaveLength(paid);
    }
  });

  it("can be given while killed, and then lets nothing through", async () => {
    const { agent, ledger, refund, done } = await liveSupport(await newLedger());
    await agent.runCase({ id: "T-1" }, () => refund(BIG));
    await kill(ledger, "support", ANN);
    await approveFirst(ledger);
    expect((await agent.runCase({ id: "T-1" }, () => refund(BIG))).status).toBe("handed_back");
    expect(done).toEqual([]);
  });

  it("can be taken back before it is used, and a rejection is final", async () => {
    const { agent, ledger, refund, done } = await liveSupport(await newLedger());
    await agent.runCase({ id: "T-1" }, () => refund(BIG));
    const { id } = await approveFirst(ledger);
    await answer(ledger, "support", id, false, ANN);
    await expect(answer(ledger, "support", id, true, ANN)).rejects.toThrow("already rejected by ann");
    expect(await agent.runCase({ id: "T-1" }, () => failure(refund(BIG)))).toMatchObject({
      status: "completed",
      value: { code: "rejected" },
    });
    expect(done).toEqual([]);
  });

  it.for([
    [99.99, "ada@example.com", "awaiting_approval"],
    [100, "ada@example.com", "completed"],
    [100, "ada@elsewhere.test", "awaiting_approval"],
    [100, ["ada@example.com", "eve@elsewhere.test"], "awaiting_approval"],
  ] as const)("is the third lock on a message: at %d percent, to %j", async ([percent, to, status]) => {
    const { agent, tool, done } = await liveSupport(await newLedger(), {}, { percent });
    expect((await agent.runCase({ id: "T-1" }, () => tool("email")({ to }))).status).toBe(status);
    expect(done).toHaveLength(status === "completed" ? 1 : 0);
  });
});

it.for([false, true])("a request that expires hands its case back (approved first: %s)", async (isApproved) => {
  const { agent, ledger, refund, done } = await liveSupport();
  await agent.runCase({ id: "T-1" }, () => refund(BIG));
  const [{ id }] = await waiting(ledger);
  if (isApproved) await approveFirst(ledger);
  vi.setSystemTime(Date.now() + 24 * 3_600_000);
  await expect(answer(ledger, "support", id, true, ANN)).rejects.toMatchObject({ code: "refused" });
  expect((await agent.runCase({ id: "T-1" }, () => refund(BIG))).status).toBe("handed_back");
  expect(await listHandBacks(ledger, "support", 10)).toMatchObject([{ cause: "approval_expired" }]);
  expect([await waiting(ledger), done]).toEqual([[], []]);
});
