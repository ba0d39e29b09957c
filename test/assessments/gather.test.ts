import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { gather, gatherInFull } from "../../src/assessments/gather.ts";
import { agentAccess } from "../../src/ledger/access.ts";
import { loadControl } from "../../src/ledger/streams/control.ts";
import { noteWrite, recordFinding } from "../../src/ledger/streams/writes.ts";
import { rule } from "../../src/operations/review.ts";
import { writeReport } from "../../src/report/write.ts";
import { GOOD_WORK, project, refund, SUPPORT } from "../report/support.ts";
import { openSupport, signOff } from "../support/gate.ts";
import { onBothLedgers } from "../support/ledgers.ts";
import { scratch } from "../support/scratch.ts";

async function start(url, criteria) {
  const { agent, ledger } = await openSupport({ ...SUPPORT, criteria, live_tools: ["issue_refund"] }, url);
  const keys: string[] = [];
  const pay = agent.tool("issue_refund", (_: object, { idempotencyKey }) => keys.push(idempotencyKey));
  const work = (id, amount = 40) => agent.runCase({ id }, () => pay(refund(amount).args).catch(() => {}));
  const gathered = () => gather(ledger, agent.spec, agent.release);
  const unmet = async () => (await gathered()).check.criteria.filter(({ met }) => !met).map(({ name }) => name);
  return { agent, ledger, keys, work, gathered, unmet };
}

onBothLedgers("a release's evidence", (newLedger) => {
  it("is judged at each ramp step on that step's own live runs", async () => {
    const { agent, ledger, work, gathered, unmet } = await start(await newLedger(), { canary: { cases: 1 } });
    await work("in shadow");
    await signOff(ledger, agent, { percent: 99 });
    expect(await unmet()).toEqual(["cases"]);
    expect((await work("T-1")).mode).toBe("live");
    expect(await unmet()).toEqual([]);

    await signOff(ledger, agent, { percent: 100 });
    expect(await unmet()).toEqual(["cases"]);
    expect(await gathered()).toMatchObject({ judgedAs: "canary", shadow: { runs: 1 }, live: { runs: 1 } });
  });

  it("takes in findings, both those that join its actions and those that join none", async () => {
    const { agent, ledger, keys, work, unmet } = await start(await newLedger(), { canary: { refuted: 0 } });
    async function found(finding, idempotencyKey?) {
      const write = await noteWrite(ledger, { agent: "support", method: "POST", path: "/refunds", idempotencyKey });
      await recordFinding(ledger, write, { finding, reasons: [] });
    }
    await signOff(ledger, agent);
    await work("T-1");
    expect(await unmet()).toEqual(["uncertain"]);
    await found("CONFIRMED", keys[0]);
    expect(await unmet()).toEqual([]);
    await found("REFUTED");
    expect(await unmet()).toEqual(["refuted"]);
  });

  it("needs the newest eval of this release, under today's criteria, to have passed", async () => {
    const { agent, ledger, work, unmet } = await start(await newLedger(), {
      evals: { cases: 1 },
      shadow: { cases: 1 },
    });
    async function evaluated(trial) {
      const { release, spec } = agent;
      const passed = {
        type: "trial",
        kind: "eval",
        release,
        criteria: spec.digests.criteria,
        passed: true,
        summary: {},
      };
      await ledger.transact(agentAccess("support"), function* () {
        yield* (yield* loadControl(ledger, "support")).append([{ ...passed, ...trial }]);
      });
      return unmet();
    }
    await work("T-1");
    await agent.recordDecision("T-1", [refund(40)]);
    expect(await evaluated({ release: "another" })).toEqual(["evals"]);
    expect(await evaluated({ criteria: "older" })).toEqual(["evals"]);
    expect(await evaluated({ kind: "rehearsal" })).toEqual(["evals"]);
    expect(await evaluated({})).toEqual([]);
    expect(await evaluated({ passed: false })).toEqual(["evals"]);
  });
});

it("reports rulings beside the raw numbers, diverged reads, and provisional findings as provisional", async () => {
  const { agent, ledger, keys, work } = await start(undefined, { shadow: { cases: 1 } });
  const { id } = await agent.runCase({ id: "T-1" }, async () => {
    await agent.tool("issue_refund", (args: object) => args)(refund(50).args);
    await agent.tool("lookup_order", () => "not refunded")();
  });
  await agent.recordDecision("T-1", [refund(40)]);
  await rule(ledger, "support", id, "agent_right", { by: "ann" });
  await signOff(ledger, agent);
  await work("T-2");
  const write = await noteWrite(ledger, { agent: "support", method: "POST", path: "/", idempotencyKey: keys[0] });
  await recordFinding(ledger, write, { finding: "CONFIRMED", recheck: "pending", reasons: [] });

  const { html, json } = await writeReport(ledger, agent.spec, { out: scratch() });
  expect(JSON.parse(readFileSync(json, "utf8"))).toMatchObject({
    stage: "live",
    counts: { runs: 1, match: 0, riskier: 1 },
    rulings: { agent_right: 1 },
    diverged_reads: 1,
    live: { runs: 1, findings: { CONFIRMED: 0, provisional: 1 } },
  });
  const page = readFileSync(html, "utf8");
  expect(page).toContain("Counting the rulings, 1 of 1 match, with 0 riskier. The criteria use the raw numbers.");
  expect(page).toContain("1 read diverged");
  expect(page).toContain("0 confirmed, 1 provisional");
});

it("lets the process do other work while it reads a long release", async () => {
  const { ledger, spec } = await project(Array(150).fill(GOOD_WORK[0]));
  const order: string[] = [];
  await gatherInFull(ledger, spec(), undefined, () => {
    if (order.push("run") === 1) setImmediate(() => order.push("other work"));
  });
  expect(order.slice(0, -1)).toContain("other work");
});
