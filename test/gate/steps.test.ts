import { expect, it, vi } from "vitest";
import { Ledger } from "../../src/ledger/ledger.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { erase } from "../../src/operations/erase.ts";
import { runsOf } from "../support/gate.ts";
import { onEveryLedger } from "../support/ledgers.ts";
import { failure, liveWith } from "./live-support.ts";

const ids = (count) => Array.from({ length: count }, (_, number) => `T-${number}`);

onEveryLedger("steps of concurrent cases", (newLedger) => {
  it("share transactions, and each case is paid once", async () => {
    const { agent, ledger, tool, done } = await liveWith(await newLedger(), { pay: {} });
    await agent.runCase({ id: "first" }, () => {});
    const transact = vi.spyOn(Ledger.prototype, "transact");
    const runs = await Promise.all(ids(300).map((id) => agent.runCase({ id }, () => tool("pay")({ id }))));
    const transactions = transact.mock.calls.length;
    transact.mockRestore();
    expect(new Set(runs.map(({ status }) => status))).toEqual(new Set(["completed"]));
    expect([done.length, new Set(done.map(({ id }) => id))]).toEqual([300, new Set(ids(300))]);
    // Each case has four steps.
    expect(transactions).toBeLessThan(60);
    expect(await verifyLedger(ledger)).toMatchObject({ faults: 0 });
  });

  it.for([
    ["a total", { tripwires: [{ name: "limit", tools: ["pay"], total: 70, per: "1h" }] }, {}, 7],
    ["a window", { tripwires: [{ name: "limit", tools: ["pay"], window: 5, above: 0.5 }] }, {}, 4],
    ["a target", {}, { target: ["account"], once_per: "target" }, 3],
  ] as const)("see each other's claims against %s", async ([, config, settings, paid]) => {
    const tools = { pay: { exposure: 10, ...settings }, refuse: {} };
    const { agent, ledger, tool, done } = await liveWith(await newLedger(), tools, config);
    let goOn;
    const everyone = new Promise((resolve) => (goOn = resolve));
    let arrived = 0;
    const pay = async (number) => {
      if (++arrived === 20) goOn();
      await everyone;
      await failure(tool("pay")({ account: number % 3, number }));
    };
    await Promise.all(ids(20).map((id, number) => agent.runCase({ id }, () => pay(number))));
    expect(done).toHaveLength(paid);
    expect(await verifyLedger(ledger)).toMatchObject({ faults: 0 });
  });

  it("fail alone where one is refused", async () => {
    const { agent, ledger, tool, done } = await liveWith(await newLedger(), { pay: {} });
    const handle = (id) => agent.runCase({ id }, () => tool("pay")({ id }));
    await handle("T-1");
    await erase(ledger, agent.spec, "T-1", "ann");
    const settled = await Promise.allSettled(ids(3).map(handle));
    expect(settled.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
    expect([done.length, (await runsOf(ledger, agent)).length]).toEqual([3, 3]);
    expect(await verifyLedger(ledger)).toMatchObject({ faults: 0 });
  });
});
