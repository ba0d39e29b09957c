import { expect, it } from "vitest";
import { importRuns } from "../../src/gate/record/import.ts";
import { erase } from "../../src/operations/erase.ts";
import { openSupport, runsOf, signOff } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { A17, liveSupport, SUPPORT, toolsOf } from "./live-support.ts";

onBothLedgers("who has a case", (newLedger) => {
  it("is one release, the newest whose slice holds it, where two are signed", async () => {
    const { agent, ledger, url } = await liveSupport(await newLedger());
    const { agent: next } = await openSupport(SUPPORT, url, { prompt: "next" });
    await signOff(ledger, next, { percent: 50 });
    const answers = new Set<string>();
    for (let number = 0; number < 20; number++)
      answers.add(String(await Promise.all([agent, next].map((each) => each.wouldAct({ id: `T-${number}` })))));
    expect(answers).toEqual(new Set(["true,false", "false,true"]));
  });

  it("is people when its next turn reaches a deployment with no live_tools, and the cause says so", async () => {
    const { agent, refund, url } = await liveSupport(await newLedger());
    await agent.runCase({ id: "T-1", turn: 1 }, () => refund(A17));
    const { agent: lagging } = await openSupport({ ...SUPPORT, live_tools: [] }, url);
    expect(await lagging.runCase({ id: "T-1", turn: 2 }, () => {})).toMatchObject({ cause: "not_live_tool" });
  });

  it("is told to every retry of a case whose action never reported", async () => {
    const { agent } = await liveSupport(await newLedger());
    const refund = agent.tool("issue_refund", () => Promise.reject(new Error("timeout")));
    const deliver = () =>
      agent.runCase({ id: "T-1" }, () => refund(A17).catch(() => Promise.reject(new Error("wrapped"))));
    await expect(deliver()).rejects.toThrow("wrapped");
    for (const run of [await deliver(), await deliver()]) expect(run).toMatchObject({ handledBy: "people" });
  });
});

onBothLedgers("an erased case", (newLedger) => {
  it("takes no run, import or decision of any later release", async () => {
    const { agent, ledger, url } = await openSupport(SUPPORT, await newLedger());
    const args = { ...A17, email: "ada@example.com" };
    await agent.runCase({ id: "T-1" }, () => toolsOf(agent).refund(args));
    await erase(ledger, agent.spec, "T-1", "ann");

    const { agent: next } = await openSupport(SUPPORT, url, { prompt: "next" });
    for (const observe of [false, true]) {
      const run = next.runCase({ id: "T-1", input: args, observe }, () => toolsOf(next).refund(args));
      await expect(run).rejects.toThrow("was erased");
    }
    await next.recordDecision("T-1", [{ tool: "issue_refund", args }]);
    const runs = (async function* () {
      yield { place: "line 1", case: "T-1", release: "old", calls: [{ tool: "issue_refund", args }] };
    })();
    expect(await importRuns(ledger, agent.spec, runs)).toMatchObject({ imported: 0 });
    expect(await runsOf(ledger, next)).toEqual([]);
    expect(await rawSql(url, "SELECT seq FROM events WHERE payload LIKE '%ada@%'")).toEqual([]);
  });
});
