import { execFileSync } from "node:child_process";
import { expect, it } from "vitest";
import { verifyLedger } from "../../src/ledger/verify.ts";
import { erase } from "../../src/operations/erase.ts";
import { gather } from "../../src/report/gather.ts";
import { runsOf } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { ledgerWithHistory, PRIVATE } from "./history.ts";

onBothLedgers("erasing a case", (newLedger) => {
  it("removes its payloads and no others, and the ledger still verifies", async () => {
    const { agent, ledger, url } = await ledgerWithHistory(await newLedger());
    const stored = async () => JSON.stringify(await rawSql(url, "SELECT * FROM events"));
    expect(await stored()).toContain(PRIVATE);
    expect(await erase(ledger, agent.spec, "T-1", "ann")).toEqual({ case: "T-1", runs: 1, decisions: 1, writes: 1 });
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
