import { afterEach, expect, it, vi } from "vitest";
import { answer, listApprovals } from "../../src/operations/approvals.ts";
import { listHandBacks } from "../../src/operations/hand-backs.ts";
import { onBothLedgers } from "../support/ledgers.ts";
import { ANN, BIG, liveSupport } from "./live-support.ts";

const waiting = (ledger) => listApprovals(ledger, "support", 10);
const approveFirst = async (ledger, approved = true) =>
  answer(ledger, "support", (await waiting(ledger))[0].id, approved, ANN);

afterEach(() => void vi.useRealTimers());

onBothLedgers("an approval", (newLedger) => {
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
