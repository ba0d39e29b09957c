import { generateKeyPairSync } from "node:crypto";
import { expect, it, vi } from "vitest";
import { noteWrite, recordFinding } from "../../src/ledger/streams/writes.ts";
import { readControl } from "../../src/operations/control.ts";
import { kill } from "../../src/operations/kill.ts";
import { addOwner } from "../../src/operations/owners.ts";
import { activeReleases, planPromotion, promote } from "../../src/operations/promote.ts";
import { reclassify } from "../../src/operations/reclassify.ts";
import { A17, ANN, SUPPORT, toolsOf } from "../gate/live-support.ts";
import { OWNER, openSupport } from "../support/gate.ts";
import { onBothLedgers } from "../support/ledgers.ts";

const key = OWNER.privateKey;
const CONFIG = {
  ...SUPPORT,
  ramp: [99.99, 100],
  criteria: { shadow: { cases: 2, agreement: 1 }, canary: { cases: 2 } },
};

/** An agent with an owner, and with `cases` shadow refunds that people agreed with. */
async function shadowed(url?: string, edit = {}, cases = 2) {
  const opened = await openSupport({ ...CONFIG, ...edit }, url);
  await addOwner(opened.ledger, "support", "ann", OWNER.publicKey, ANN);
  for (const run of await work(opened.agent, "S", cases)) {
    await opened.agent.recordDecision(run.case, [{ tool: "issue_refund", args: A17 }]);
  }
  return opened;
}

async function work(agent, prefix: string, cases: number) {
  const runs: any[] = [];
  for (let n = 0; n < cases; n++)
    runs.push({
      case: `${prefix}-${n}`,
      ...(await agent.runCase({ id: `${prefix}-${n}` }, () => toolsOf(agent).refund(A17))),
    });
  return runs;
}

async function sign({ ledger, agent }, request = {}) {
  return promote(ledger, await planPromotion(ledger, agent.spec, { key, tools: ["issue_refund"], ...request }), {
    key,
  });
}

onBothLedgers("promotion", (newLedger) => {
  it("lets only a granted contact tool with `reply_to` go unattended, and keeps that at the next step", async () => {
    const email = { effect: "contact", recipient: "args.to", compare: false };
    const tools = ["issue_refund", "email", "reply"];
    const edit = {
      tools: { ...SUPPORT.tools, email, reply: { ...email, reply_to: "context.from" } },
      live_tools: tools,
    };
    const support = await shadowed(await newLedger(), edit);
    await support.agent.runCase({ id: "chat", context: { from: "ann@example.com" } }, async () => {
      for (const name of ["email", "reply"]) await toolsOf(support.agent).tool(name)({ to: "ann@example.com" });
    });
    await expect(sign(support, { unattended: ["reply"] })).rejects.toThrow("not among the tools that are granted");
    await expect(sign(support, { tools, unattended: ["email"] })).rejects.toThrow("cannot be unattended");
    expect(await sign(support, { tools, unattended: ["reply"] })).toMatchObject({ unattended: ["reply"] });
    await work(support.agent, "L", 2);
    expect(await sign(support, { tools })).toMatchObject({ percent: 100, unattended: ["reply"] });
  });

  it("goes one step at a time, each on that step's own runs", async () => {
    const support = await shadowed(await newLedger(), { ramp: [99.98, 99.99, 100] });
    for (const percent of [99.98, 99.99, 100]) {
      expect(await sign(support)).toMatchObject({ percent, owner: "ann", tools: ["issue_refund"] });
      await expect(sign(support)).rejects.toThrow(percent < 100 ? "HOLD" : "already live");
      expect((await work(support.agent, `L${percent}`, 2)).map(({ mode }) => mode)).toEqual(["live", "live"]);
    }
  });

  it("is refused if the agent's authority changed after the owner saw the plan", async () => {
    const { ledger, agent } = await shadowed(await newLedger());
    const plan = await planPromotion(ledger, agent.spec, { key, tools: ["issue_refund"] });
    await kill(ledger, "support", ANN);
    await expect(promote(ledger, plan, { key })).rejects.toThrow("changed while");
  });
});

it.for([
  ["too few cases", {}, 1, {}, "HOLD"],
  ["no criteria", { criteria: {} }, 2, {}, "no criteria"],
  ["a tool never used in shadow", {}, 2, { tools: ["issue_refund", "tip"] }, "has not used `tip`"],
  ["a misspelt tool", {}, 2, { tools: ["isue_refund"] }, "did you mean `issue_refund`"],
  ["no tools", {}, 2, { tools: undefined }, "pass --tools issue_refund"],
  ["a stranger's key", {}, 2, { key: generateKeyPairSync("ed25519").privateKey }, "not the key of an owner"],
  ["nothing to sign again", {}, 2, { resign: true }, "no sign-off to sign again"],
  [
    "a drift that cannot be calibrated",
    { tripwires: [{ name: "drift", tools: ["issue_refund"], false_alarm_every: 100 }] },
    2,
    {},
    "cannot be calibrated",
  ],
  [
    "a failing drill",
    { tools: { ...SUPPORT.tools, email: { ...SUPPORT.tools.email, recipients: ["*@*"] } } },
    2,
    {},
    "a message to a stranger",
  ],
] as const)("nothing is signed with %s", async ([, edit, cases, request, message]) => {
  const support = await shadowed(undefined, edit, cases);
  await expect(sign(support, request)).rejects.toMatchObject({
    code: "refused",
    message: expect.stringContaining(message),
  });
  expect((await readControl(support.ledger, "support")).grants.size).toBe(0);
});

it("only the signer that the criteria name may sign", async () => {
  const support = await shadowed(undefined, { criteria: { shadow: { cases: 2, signer: "bo" } } });
  await addOwner(support.ledger, "support", "bo", generateKeyPairSync("ed25519").publicKey, { key });
  await expect(sign(support)).rejects.toThrow("name `bo` as the signer");
});

it("after an edit to the safeguards, signing again returns to the same step with its evidence", async () => {
  const first = await shadowed();
  await sign(first);
  await work(first.agent, "L", 2);
  const edited = await openSupport({ ...CONFIG, lease: "1h" }, first.url);
  expect(await edited.agent.wouldAct({ id: "new" })).toBe(false);
  expect(await sign(edited, { resign: true })).toMatchObject({ percent: 99.99 });
  expect(await sign(edited)).toMatchObject({ percent: 100 });
});

it("signing again cannot add a tool without a PASS", async () => {
  const support = await shadowed();
  await support.agent.runCase({ id: "S-9" }, () => toolsOf(support.agent).tool("deny_request")());
  await support.agent.recordDecision("S-9", [{ tool: "deny_request" }]);
  await sign(support);
  await expect(sign(support, { resign: true, tools: ["issue_refund", "deny_request"] })).rejects.toThrow("HOLD");
  expect(await sign(support, { resign: true })).toMatchObject({ percent: 99.99 });
});

it("the plan says how often each tripwire would trip falsely", async () => {
  const tripwires = [
    { name: "rate", tools: ["issue_refund"], window: 8, above: 0.8 },
    { name: "cap", tools: ["issue_refund"], total: 50, per: "36500d" },
  ];
  const { ledger, agent } = await shadowed(undefined, { tripwires });
  for (const id of ["D-1", "D-2"]) await agent.runCase({ id }, () => toolsOf(agent).tool("deny_request")());
  const { forecasts } = await planPromotion(ledger, agent.spec, { key });
  expect(forecasts.find(({ name }) => name === "rate")).toMatchObject({
    shadow_rate: 0.5,
    false_trip_every: expect.closeTo(81.056, 3),
  });
  expect(forecasts.find(({ name }) => name === "cap")?.text).toContain("1 of 1 period");
});

it("the plan warns of a canary that has no criteria, and is stopped by a refuted write", async () => {
  const warningsOf = async ({ ledger, agent }) => (await planPromotion(ledger, agent.spec, { key })).warnings;
  const noCanary = await shadowed(undefined, { criteria: { shadow: { cases: 2 } } });
  expect(await warningsOf(noCanary)).toEqual([expect.stringContaining("`criteria.canary` is missing")]);

  const support = await shadowed();
  await sign(support);
  expect(await warningsOf(support)).toEqual([]);
  const write = await noteWrite(support.ledger, { agent: "support", method: "POST", path: "/refunds" });
  await recordFinding(support.ledger, write, { finding: "REFUTED", reasons: [] });
  const { obstacles } = await planPromotion(support.ledger, support.agent.spec, { key });
  expect(obstacles.join()).toContain("`refuted` is 1");
});

it("a release stops being active once a newer one has replaced it, unless it is signed or still runs", async () => {
  const first = await shadowed();
  const { agent: next } = await openSupport(CONFIG, first.url, { prompt: "next" });
  await work(next, "N", 1);
  const active = async () => (await activeReleases(first.ledger, "support")).map(({ id }) => id);
  expect(await active()).toEqual([next.release]);
  await sign(first, { release: first.agent.release.slice(0, 8) });
  expect(await active()).toEqual([first.agent.release, next.release]);
});

it("a write turned into a read runs only once an owner has reclassified it", async () => {
  const { url } = await shadowed();
  const { agent, ledger } = await openSupport({ tools: { tip: { effect: "read" } } }, url);
  const body = vi.fn();
  await expect(reclassify(ledger, agent.spec, "tip", ANN)).rejects.toThrow("signature of an owner");
  await agent.runCase({ id: "T-1" }, () => agent.tool("tip", body)());
  expect(body).not.toHaveBeenCalled();
  await reclassify(ledger, agent.spec, "tip", { key });
  await agent.runCase({ id: "T-2" }, () => agent.tool("tip", body)());
  expect(body).toHaveBeenCalledOnce();
});
