import { execFileSync } from "node:child_process";
import { expect, it, vi } from "vitest";
import { gather } from "../../src/assessments/gather.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { latestWrites, noteWrite, recordFinding } from "../../src/ledger/streams/writes.ts";
import { changeRun, doneBy } from "../../src/operations/change-run.ts";
import { erase } from "../../src/operations/erase.ts";
import { runsOf } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { ledgerWithHistory, PRIVATE } from "./history.ts";

onBothLedgers("erasing a case", (newLedger) => {
  it("removes its payloads and no others, and the ledger still verifies", async () => {
    const { agent, ledger, url } = await ledgerWithHistory(await newLedger());
    const stored = async () => JSON.stringify(await rawSql(url, "SELECT * FROM events"));
    expect(await stored()).toContain(PRIVATE);
    expect(await erase(ledger, agent.spec, "T-1", "ann")).toMatchObject({
      case: "T-1",
      runs: 1,
      decisions: 1,
      writes: 1,
    });
    expect(await stored()).not.toContain(PRIVATE);
    expect((await verifyLedger(ledger)).problems).toEqual([]);
    expect((await runsOf(ledger, agent)).map(({ actions }) => actions.at(-1).args?.order_id)).toEqual([
      undefined,
      "B2",
      "C3",
    ]);
  });

  it("keeps the run's outcome, and takes no new data for the case", async () => {
    const { agent, ledger } = await ledgerWithHistory(await newLedger());
    await erase(ledger, agent.spec, "T-3", "ann");
    await agent.recordDecision("T-3", [{ tool: "issue_refund", args: { order_id: "C3", amount: 5 } }]);
    expect((await gather(ledger, agent.spec)).shadow.outcomes).toMatchObject({ riskier: 1, match: 0 });
    await expect(agent.runCase({ id: "T-3" }, () => {})).rejects.toThrow("was erased");
  });

  it("stays erased through a recheck, a late watched write and late notes", async () => {
    const { agent, ledger, url } = await ledgerWithHistory(await newLedger());
    const [{ id, action }] = await ledger.read(() => latestWrites(ledger, "support", 1));
    await erase(ledger, agent.spec, "T-1", "ann");

    const late = await noteWrite(ledger, { agent: "support", method: "PUT", path: PRIVATE, idempotencyKey: action });
    for (const write of [id, late])
      await recordFinding(ledger, write, { finding: "REFUTED", reasons: [PRIVATE], detail: { sent: PRIVATE } });
    const person = doneBy({ by: "ann", note: PRIVATE });
    await changeRun(ledger, "support", action!, (run) =>
      run.append([
        { type: "reviewed", ruling: "person_right", ...person },
        { type: "resolved", action: 2, state: "succeeded", ...person },
        { type: "undo", action: 2, state: "failed", ...person },
      ]),
    );

    expect(JSON.stringify(await rawSql(url, "SELECT * FROM events"))).not.toContain(PRIVATE);
    const refuted = { finding: "REFUTED", action };
    expect(await ledger.read(() => latestWrites(ledger, "support", 9))).toMatchObject([refuted, refuted]);
    expect((await verifyLedger(ledger)).problems).toEqual([]);
  });

  it("says what it did not reach, and names a place in the ledger only where there is one", async () => {
    const { agent, gate, ledger } = await ledgerWithHistory(await newLedger());
    const notReached = async () => (await erase(ledger, agent.spec, "T-1", "ann")).not_reached.join("\n");
    const plain = await notReached();
    expect(plain).toMatch(/Backups[^]*eval files/);
    expect(plain).not.toMatch(/joined no action|same id/);

    await noteWrite(ledger, { agent: "support", method: "POST", path: "/refunds" });
    await (await gate.agent("billing")).recordDecision("T-1", []);
    vi.spyOn(ledger, "scrub").mockRejectedValue(new Error("the disk is full"));
    expect(await notReached()).toMatch(/the disk is full[^]*--agent billing[^]*1 watched write joined no action/);
  });

  it("refuses a case that is still live, and one that it does not know", async () => {
    const { agent, ledger } = await ledgerWithHistory(await newLedger());
    await expect(erase(ledger, agent.spec, "T-2", "ann")).rejects.toThrow("still live");
    await expect(erase(ledger, agent.spec, "t-1", "ann")).rejects.toMatchObject({ code: "not_found" });
  });
});

it("leaves no trace of a payload in the SQLite files", async () => {
  const { agent, ledger, url } = await ledgerWithHistory();
  // Read by another process: closing the file in this one would drop its SQLite locks.
  const bytes = () => execFileSync("cat", [url, `${url}-wal`], { encoding: "latin1", maxBuffer: 1e8 });
  expect(bytes()).toContain(PRIVATE);
  await erase(ledger, agent.spec, "T-1", "ann");
  expect(bytes()).not.toContain(PRIVATE);
});
