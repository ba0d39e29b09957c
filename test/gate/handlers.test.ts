import { expect, it } from "vitest";
import { importRuns } from "../../src/gate/record/import.ts";
import { ToolRefusal } from "../../src/index.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { erase } from "../../src/operations/erase.ts";
import { listHandBacks } from "../../src/operations/hand-backs.ts";
import { openSupport, runsOf, signOff } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { A17, failure, liveSupport, liveWith, SUPPORT, toolsOf } from "./live-support.ts";

onBothLedgers("a live handoff", (newLedger) => {
  const setUp = async () => liveWith(await newLedger(), { pay: {}, escalate: { effect: "handoff" } });

  it("gives the case to people for good, without queueing it or counting it as unfinished", async () => {
    const { agent, ledger, tool, done } = await setUp();
    const handOff = () => agent.runCase({ id: "T-1", turn: 1 }, () => tool("escalate")({}));
    for (const run of [await handOff(), await handOff()])
      expect(run).toMatchObject({ status: "completed", handledBy: "people", cause: "handoff" });
    const later = await agent.runCase({ id: "T-1", turn: 2 }, () => tool("pay")(A17));
    expect(later).toMatchObject({ status: "handed_back", handledBy: "people", cause: "handoff" });

    expect([done, await agent.wouldAct({ id: "T-1" })]).toEqual([[{}], false]);
    expect(await listHandBacks(ledger, "support", 10)).toEqual([]);
    expect(await runsOf(ledger, agent)).toMatchObject([{ status: "completed" }]);
    expect(await verifyLedger(ledger)).toMatchObject({ faults: 0 });
  });

  it("ends the agent's writes within its own turn", async () => {
    const { agent, tool, done } = await setUp();
    const run = await agent.runCase({ id: "T-1" }, () => tool("escalate")({}).then(() => tool("pay")(A17)));
    expect([run.handledBy, done]).toEqual(["people", [{}]]);
  });

  it.for([
    [new ToolRefusal("nobody is there"), "agent", []],
    [new Error("timeout"), "people", ["handoff_unknown"]],
  ] as const)("that ends in %s leaves the case with %s", async ([error, handledBy, queued]) => {
    const { agent, ledger } = await setUp();
    const escalate = agent.tool("escalate", () => Promise.reject(error));
    expect(await agent.runCase({ id: "T-1" }, () => failure(escalate({})))).toMatchObject({ handledBy });
    expect((await listHandBacks(ledger, "support", 10)).map(({ cause }) => cause)).toEqual(queued);
  });
});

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
