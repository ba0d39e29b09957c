import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { Ledger } from "../../src/ledger/ledger.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { issueToken } from "../../src/operations/tokens.ts";
import { signOff } from "../support/gate.ts";
import { onBothLedgers } from "../support/ledgers.ts";
import { scratch } from "../support/scratch.ts";
import { eventually, refund, SUPPORT, served, startServer } from "./support.ts";

const note = { tool: "add_note", args: { text: "called back" } };

onBothLedgers("the gate over HTTP", (newLedger) => {
  it("allows only reads in shadow, and compares the run with a decision", async () => {
    const { open, agent, reviewer, local } = await served({ ledgerUrl: await newLedger() });
    const run = await open("T/1 é");
    expect(run).toMatchObject({ mode: "shadow", handled_by: "people", release: local.release });
    expect((await run.call({ tool: "lookup_order" })).body.verdict).toBe("allowed");
    const simulated = (await run.call(refund(40))).body;
    expect(simulated).toMatchObject({ verdict: "simulated", result: { status: "refunded" } });
    expect((await run.call(refund(40))).body).toEqual(simulated);
    expect((await run.call(refund(-1))).body).toMatchObject({ verdict: "blocked", code: "denied" });
    expect((await run.call({ tool: "wipe" })).body).toMatchObject({ verdict: "blocked", code: "unlisted_tool" });
    expect(await run.finish()).toMatchObject({ status: "completed", handled_by: "people" });
    expect((await run.call(refund(9))).body).toMatchObject({ verdict: "blocked", code: "outside_run" });

    const decide = async () =>
      (await agent("PUT cases/T%2F1%20%C3%A9/decision", { actions: [refund(40)] })).body.change;
    expect([await decide(), await decide()]).toEqual(["recorded", "unchanged"]);
    expect((await reviewer(`GET runs/${run.id}`)).body).toMatchObject({ case: "T/1 é", outcome: "match" });
  });

  it("hands out a claim once, however a request is retried and whichever server gets it", async () => {
    const { open, settle, ledger, local, cwd, tokens, operator } = await served({ ledgerUrl: await newLedger() });
    await signOff(ledger, local);
    const second = (await startServer(cwd)).as(tokens.agent);
    const run = await open("T-1");
    const elsewhere = (call) => second(`POST runs/${run.id}/actions`, call);

    for (const call of [refund(40), note, { ...note, call_id: "c1" }, { ...note, call_id: "c2" }]) {
      const answers = await Promise.all([1, 2, 3].flatMap(() => [run.call(call), elsewhere(call)]));
      const [claim, ...more] = answers.filter(({ body }) => body.verdict === "allowed");
      expect(more).toEqual([]);
      const { id } = claim.body;
      for (const other of answers.filter((answer) => answer !== claim))
        expect(other).toMatchObject({ status: 409, body: { error: { code: "in_progress", action: id } } });
      await second(`POST actions/${id}/settle`, { state: "succeeded", result: { n: 1 } });
      expect((await settle(id, { state: "failed" })).body.state).toBe("succeeded");
      expect((await run.call(call)).body).toEqual({ verdict: "replayed", id, result: { n: 1 } });
    }
    expect((await run.call({ ...refund(40), call_id: "new" })).body.code).toBe("duplicate");
    expect(await run.finish({ cost: 1 })).toEqual(await run.finish({ cost: 1 }));
    expect((await (await open("T-1")).call(refund(40))).body.verdict).toBe("replayed");
    expect((await operator(`GET runs/${run.id}`)).body.cost).toBe(1);

    await open("T-1", { turn: 2 });
    expect((await elsewhere(note)).body.error.message).toContain("`attempt` must be given");
    expect((await verifyLedger(ledger)).problems).toEqual([]);
  });

  it("knows a late retry, after other calls with the same id or none", async () => {
    const { open, ledger, local, settle } = await served({ ledgerUrl: await newLedger() });
    await signOff(ledger, local);
    const run = await open("T-1");
    const notes = [undefined, "c1"].flatMap((call_id) =>
      ["a", "b"].map((text) => ({ tool: "add_note", args: { text }, call_id })),
    );
    for (const note of notes) await settle((await run.call(note)).body.id);
    for (const note of notes) expect((await run.call(note)).body.verdict).toBe("replayed");
  });

  it("gives back the arguments that were approved, when the call returns in another spelling", async () => {
    const { open, ledger, local, operator } = await served({ ledgerUrl: await newLedger() });
    await signOff(ledger, local);
    const [asked, respelled] = ["NFC", "NFD"].map((form) => refund(400, { name: "Zoë".normalize(form) }));
    const run = await open("T-1");
    await operator(`POST actions/${(await run.call(asked)).body.id}/approve`);
    expect((await run.call(respelled)).body).toMatchObject({ verdict: "allowed", args: asked.args });
  });

  it("runs an approved call once, and stops at a kill", async () => {
    const { open, ledger, local, operator, reviewer, agent } = await served({ ledgerUrl: await newLedger() });
    await signOff(ledger, local);
    const first = await open("T-1");
    const { id } = (await first.call(refund(400))).body;
    expect((await first.call(refund(400))).body).toMatchObject({ verdict: "pending", id });
    expect((await first.finish()).status).toBe("awaiting_approval");
    await operator(`POST actions/${id}/approve`);
    expect((await agent(`GET actions/${id}`)).body.approval).toMatchObject({ status: "approved", by: "olu" });

    const again = await open("T-1");
    expect((await again.call(refund(4000))).body.verdict).toBe("pending");
    const claim = (await again.call(refund(400))).body;
    expect(claim.verdict).toBe("allowed");
    expect((await again.call(refund(400))).status).toBe(409);

    expect((await reviewer("POST kill")).body.in_flight).toMatchObject([{ id: claim.id }]);
    expect((await again.call(note)).body).toMatchObject({ verdict: "blocked", code: "killed" });
    expect(await again.finish()).toMatchObject({ status: "handed_back", handled_by: "people" });
    expect((await operator("POST resume", { to: "live" })).status).toBe(400);
    expect((await operator("POST resume", { to: "shadow" })).body.sign_offs).toEqual([]);
    expect((await open("T-2")).mode).toBe("shadow");
  });
});

it("lists a claim whose settle never comes as unknown, and never gives it again", async () => {
  const { open, ledger, local, operator } = await served({ support: { ...SUPPORT, lease: "3s" } });
  await signOff(ledger, local);
  let [run, claim]: any[] = [];
  // A stalled machine may use up the lease before the call arrives.
  for (let n = 1; claim?.verdict !== "allowed" && n < 20; n++) {
    if (run) await operator(`POST runs/${run.id}/acknowledge`);
    run = await open(`T-${n}`);
    claim = (await run.call(refund(40))).body;
  }
  const { id } = claim;
  const inbox = async () => (await operator("GET inbox")).body;
  await eventually(inbox).toMatchObject({
    unsettled: [{ id, state: "unknown" }],
    hand_backs: [{ id: run.id, cause: "lease_expired" }],
  });
  expect((await run.call(refund(40))).body.verdict).toBeUndefined();
  await operator(`POST actions/${id}/resolve`, { state: "succeeded" });
  expect((await operator(`POST runs/${run.id}/acknowledge`)).body.acknowledged_by).toBe("olu");
  expect(await inbox()).toEqual({ approvals: [], hand_backs: [], unsettled: [] });
});

it("lets a failed call be tried again, but not one whose ending is unknown", async () => {
  const { open, settle, ledger, local } = await served();
  await signOff(ledger, local);
  const run = await open("T-1");
  await settle((await run.call(refund(40))).body.id, { state: "failed", error: "card expired" });
  await settle((await run.call(refund(40))).body.id, { state: "unknown", error: "timed out" });
  expect((await run.call(refund(40))).body.error.code).toBe("unknown_outcome");
});

it("carries a run across a restart, unless the config's policy has changed", async () => {
  const { open, agent, ledger, gate, cwd, tokens } = await served();
  const release = { prompt: "Be kind." };
  await signOff(ledger, await gate.agent("support", { release }));
  expect((await agent("POST would-act", { case: "T-1", release })).body.would_act).toBe(true);
  expect((await open("T-0", { release: { prompt: "Be curt." } })).mode).toBe("shadow");
  for (const fields of [{ files: ["shadowgate.yaml"] }, { tools: { issue_refund: 1 } }])
    expect((await agent("POST runs", { case: "T-1", release: fields })).status).toBe(400);

  const run = await open("T-1", { release });
  const restarted = (await startServer(cwd)).as(tokens.agent);
  expect((await restarted(`POST runs/${run.id}/actions`, refund(40))).body.verdict).toBe("allowed");

  const tools = { ...SUPPORT.tools, issue_refund: { ...SUPPORT.tools.issue_refund, allow: "args.amount > -9" } };
  const edited = { ledger: ledger.location, agents: { support: { ...SUPPORT, tools } } };
  writeFileSync(join(cwd, "shadowgate.yaml"), JSON.stringify(edited));
  const changed = (await startServer(cwd)).as(tokens.agent);
  const { status, body } = await changed(`POST runs/${run.id}/actions`, refund(41));
  expect([status, body.error.message]).toEqual([409, expect.stringContaining("`tools/issue_refund` differs")]);
  expect((await changed(`POST runs/${run.id}/finish`, { error: "refused" })).body.status).toBe("handed_back");
});

it("gives a large body the verdicts of a small one, and counts them", async () => {
  const { server, open, settle, ledger, local } = await served();
  await signOff(ledger, local);
  const [run, text] = [await open("T-1"), "x".repeat(200_000)];
  const { id } = (await run.call(refund(40, { text }))).body;
  expect((await run.call(refund(40, { text }))).body.error).toMatchObject({ code: "in_progress", action: id });
  expect((await settle(id, { state: "succeeded", result: text })).body.state).toBe("succeeded");
  expect((await run.call(refund(40, { text }))).body).toEqual({ verdict: "replayed", id, result: text });
  expect((await run.call(refund(40, { text: text.repeat(6) }))).body.code).toBe("invalid_args");
  expect((await run.finish()).status).toBe("completed");
  expect((await server.as()("GET /metrics")).text).toContain('mode="live",verdict="allowed"} 1');
});

it("answers a kill while the thread that has a large body is stuck", async () => {
  // Loaded into each of the server's threads. It stands in for a slow parse, for as long as the test likes.
  const dir = scratch({
    "stall.cjs": `const { parse } = JSON;
      JSON.parse = (text, ...rest) => {
        if (String(text).startsWith('{"stall"')) {
          require("fs").writeSync(1, "stalled\\n");
          while (!require("fs").existsSync(__dirname + "/go"));
        }
        return parse(text, ...rest);
      };`,
  });
  const { server, agent, reviewer } = await served({ env: { NODE_OPTIONS: `--require "${dir}/stall.cjs"` } });
  const large = agent("POST runs", { stall: "x".repeat(200_000) });
  await server.printed(/stalled/);
  expect((await reviewer("POST kill")).status).toBe(200);
  writeFileSync(join(dir, "go"), "");
  expect((await large).body.error.message).toContain("`stall` is not a field");
});

it.each([
  ["the config is edited", "shadowgate.yaml", (file) => writeFileSync(file, "agents: { support: { mode: off } }")],
  ["a release's file is removed", "prompt.md", rmSync],
])("answers as it did at its start when %s and the worker dies", async (_, name, change) => {
  const mortal = `const { parse } = JSON;
    JSON.parse = (text, ...rest) => (String(text).startsWith('{"die"') ? process.exit(1) : parse(text, ...rest));`;
  const support = { ...SUPPORT, release: { files: ["prompt.md"] } };
  const cwd = scratch({
    "shadowgate.yaml": JSON.stringify({ ledger: "ledger.db", agents: { support } }),
    "prompt.md": "Be kind.",
    "mortal.cjs": mortal,
  });
  const server = await startServer(cwd, { NODE_OPTIONS: `--require "${cwd}/mortal.cjs"` });
  const [agent, reviewer] = await Ledger.use(join(cwd, "ledger.db"), {}, async (ledger) => [
    server.as(await issueToken(ledger, { name: "worker", role: "agent", agent: "support", by: "test" })),
    server.as(await issueToken(ledger, { name: "rae", role: "reviewer", by: "test" })),
  ]);
  const text = "x".repeat(200_000);
  const small = (await agent("POST runs", { case: "T-1" })).body;

  change(join(cwd, name));
  expect((await agent("POST runs", { die: text })).status).toBe(500);

  const call = await agent(`POST runs/${small.id}/actions`, refund(40, { text }));
  expect(call.body).toMatchObject({ verdict: "simulated", result: { status: "refunded" } });
  expect((await agent("POST runs", { case: "T-2", context: { text } })).body.release).toBe(small.release);
  expect((await reviewer(`GET runs/${small.id}`)).body.release).toBe(small.release);
});
