import { statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it, vi } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { assessRecorded } from "../../src/evidence/assess.ts";
import { Tally } from "../../src/evidence/criteria/tally.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { genesis, seal } from "../../src/ledger/log/chain.ts";
import { packHistory, prunedEvents } from "../../src/ledger/log/tombstone.ts";
import { readCheckpoint, writeCheckpoint } from "../../src/ledger/maintenance/checkpoint.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { readEvidence } from "../../src/ledger/queries/evidence.ts";
import { noteWrite, recordFinding } from "../../src/ledger/streams/writes.ts";
import { readControl } from "../../src/operations/control.ts";
import { copyLedger } from "../../src/operations/copy-ledger.ts";
import { acknowledge } from "../../src/operations/hand-backs.ts";
import { applyRetention, planRetention } from "../../src/operations/retention.ts";
import { A17, ANN, BIG, failure, liveSupport, SUPPORT } from "../gate/live-support.ts";
import { shadowgate } from "../support/cli.ts";
import { openSupport, outcomesOf } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { scratch } from "../support/scratch.ts";
import { ledgerWithHistory, PRIVATE } from "./history.ts";

const STEPS = ["erase", "prune"] as const;
const NONE_OPEN = { running: 0, awaiting_approval: 0, unknown_ending: 0, unacknowledged: 0 };

/** A plan for all that has happened so far. Ages are in whole milliseconds, so it lets a few pass. */
async function planAll({ ledger, agent }, step) {
  await sleep(3);
  return planRetention(ledger, agent.spec, step, 0);
}

async function retain(opened, step) {
  return applyRetention(opened.ledger, opened.agent.spec, await planAll(opened, step), { ...ANN, reason: "policy 7" });
}

async function recordOf({ ledger, agent }) {
  const tally = new Tally();
  for await (const evidence of readEvidence(ledger, { agent: "support", release: agent.release }))
    tally.add(assessRecorded(agent.spec, evidence, Date.now()));
  return structuredClone<any>(tally);
}

const stored = async (url) => JSON.stringify(await rawSql(url, "SELECT * FROM events"));
const crash = () => Promise.reject(new Error("the model timed out"));

onBothLedgers("retention", (newLedger) => {
  it.for(STEPS)(
    "%s removes old cases' data, says who and why, and keeps checkpoints and copies right",
    async (step) => {
      const opened = await ledgerWithHistory(await newLedger());
      const { agent, ledger, url } = opened;
      await agent.recordDecision("only-decided", [{ tool: "deny_request", args: { reason: PRIVATE } }]);
      await noteWrite(ledger, { agent: "support", method: "POST", path: `/${PRIVATE}` });
      const checkpoint = join(scratch(), "heads.jsonl");
      await writeCheckpoint(ledger, checkpoint);

      const counts = { cases: 3, runs: 2, unjoined_writes: 1, open: { ...NONE_OPEN, awaiting_approval: 1 } };
      expect((await planAll(opened, step)).counts).toEqual(counts);
      expect(await stored(url)).toContain(PRIVATE);
      expect(await retain(opened, step)).toMatchObject(counts);
      expect(await stored(url)).not.toContain(PRIVATE);
      const [last] = await rawSql(url, "SELECT body FROM events WHERE stream = 'case/support/T-1' ORDER BY seq DESC");
      expect(JSON.parse(last.body)).toEqual({ type: "erased", by: "ann", reason: "policy 7" });
      expect(await retain(opened, step)).toMatchObject({ cases: 0, unjoined_writes: 0 });

      const verified = async (each) => (await verifyLedger(each, { heads: readCheckpoint(each, checkpoint) })).problems;
      expect(await verified(ledger)).toEqual([]);
      const copy = join(scratch(), "copy.db");
      await copyLedger(ledger, copy, "ann");
      expect(await Ledger.use(copy, {}, verified)).toEqual([]);
    },
  );

  it("leaves every count of a release's record as it was", async () => {
    const opened = await liveSupport(await newLedger());
    const { agent, ledger, refund, tool } = opened;
    for (const [id, amount] of Object.entries({ match: 40, riskier: 4, safer: 90, undecided: undefined })) {
      await agent.runCase({ id, observe: true }, () => refund(A17));
      if (amount) await agent.recordDecision(id, [{ tool: "issue_refund", args: { ...A17, amount } }]);
    }
    await agent.runCase({ id: "blocked", observe: true }, () => failure(refund({ amount: 1 })));
    await failure(agent.runCase({ id: "crashed" }, crash));
    const [{ id: crashed }] = await rawSql(opened.url, "SELECT id FROM runs WHERE case_id = 'crashed'");
    await acknowledge(ledger, "support", crashed, ANN);
    const { id } = await agent.runCase({ id: "refuted" }, () => tool("tip")({ amount: 1 }));
    const write = await noteWrite(ledger, { agent: "support", method: "POST", path: "/", idempotencyKey: `${id}.1` });
    await recordFinding(ledger, write, { finding: "REFUTED", reasons: [] });

    const before = await recordOf(opened);
    expect(before).toMatchObject({
      outcomes: { match: 1, riskier: 1 },
      blocked: 1,
      handedBack: 1,
      findings: { REFUTED: 1 },
    });
    for (const step of STEPS) {
      expect(await retain(opened, step)).toMatchObject({ cases: 7 });
      const after = await recordOf(opened);
      // An erased run leaves the review queue, since there is nothing to read. It still counts as unreviewed.
      expect({ ...after, overdue: 0 }).toEqual({ ...before, overdue: 0, queued: 0 });
      expect(after.overdue).toBeGreaterThanOrEqual(before.overdue);
    }
    expect(await rawSql(opened.url, "SELECT 1 FROM actions UNION SELECT 1 FROM notices")).toEqual([]);
    expect((await verifyLedger(ledger)).problems).toEqual([]);
  });

  it("keeps the outcomes of imported runs, and takes no new import of them", async () => {
    const url = await newLedger();
    const calls = [{ tool: "issue_refund", args: { ...A17, order_id: PRIVATE } }];
    const lines = (rows) => rows.map((row) => JSON.stringify(row)).join("\n");
    const cwd = scratch({
      "shadowgate.yaml": JSON.stringify({ agents: { support: { ...SUPPORT, criteria: { shadow: { cases: 2 } } } } }),
      "runs.jsonl": lines(["T-1", "T-2"].map((id) => ({ case: id, actions: calls }))),
      "decisions.jsonl": lines([
        { case: "T-1", actions: calls },
        { case: "T-2", actions: [] },
      ]),
    });
    const cli = async (...args) => (await shadowgate([...args, "--ledger", url, "--json"], { cwd })).json();
    const importAll = async () => {
      for (const kind of ["runs", "decisions"]) await cli("import", kind, `${kind}.jsonl`);
    };
    await importAll();
    const { criteria } = await cli("check");
    expect(criteria).toContainEqual(expect.objectContaining({ name: "riskier", measured: 1 }));

    expect(await cli("ledger", "prune", "--older-than", "1ms", "--yes")).toMatchObject({ done: { cases: 2 } });
    await importAll();
    expect((await cli("check")).criteria).toEqual(criteria);
    expect(await stored(url)).not.toContain(PRIVATE);
    expect(await cli("ledger", "verify")).toMatchObject({ ok: true });
  });

  it("does not clear a riskier run by pruning it under a lenient config", async () => {
    const url = await newLedger();
    const strict = await openSupport(SUPPORT, url);
    await strict.agent.runCase({ id: "T-1" }, () => strict.agent.tool("issue_refund", () => {})(A17));
    await strict.agent.recordDecision("T-1", []);
    const issue_refund = { ...SUPPORT.tools.issue_refund, compare: false };
    await retain(await openSupport({ ...SUPPORT, tools: { ...SUPPORT.tools, issue_refund } }, url), "prune");
    expect(await outcomesOf(strict.ledger, strict.agent)).toEqual({ "T-1": "riskier" });
  });

  it("frees no case, target, window or total, and is no rollback to a running process", async () => {
    const tripwires = [
      { name: "payout", tools: ["issue_refund"], total: 50, per: "30d" },
      { name: "closures", tools: ["close_account"], among: ["issue_refund"], window: 3, above: 0.4 },
    ];
    for (const [name, args, tripwire] of [
      ["issue_refund", { order_id: "B", amount: 11 }, "payout"],
      ["close_account", { id: 2 }, "closures"],
    ] as const) {
      const opened = await liveSupport(await newLedger(), { tripwires });
      const { agent, ledger, tool, refund, done } = opened;
      await agent.runCase({ id: "T-1" }, () => refund(A17).then(() => tool("close_account")({ id: 1 })));
      await retain(opened, "prune");

      const codeOf = async (id, call) => (await agent.runCase({ id }, () => failure(call()))).value?.code;
      await expect(codeOf("T-1", () => refund(A17))).rejects.toThrow("was erased");
      expect(await codeOf("T-2", () => tool("close_account")({ id: 1 }))).toBe("duplicate");
      expect(await codeOf("T-3", () => tool(name)(args))).toBe("tripwire");
      expect((await readControl(ledger, "support")).kills).toMatchObject([{ tripwire }]);
      expect(done).toHaveLength(2);
    }
  });

  it("leaves open cases and counts them", async () => {
    const opened = await liveSupport(await newLedger());
    const { agent, ledger, refund, url } = opened;
    await failure(agent.runCase({ id: "waiting" }, () => refund(BIG)));
    await failure(agent.runCase({ id: "crashed" }, crash));
    await agent.runCase({ id: "unknown" }, () => failure(agent.tool("tip", crash)({ amount: 1 })));
    const [{ id, queued_at }] = await rawSql(url, "SELECT id, queued_at FROM runs WHERE case_id = 'unknown'");
    if (queued_at) await acknowledge(ledger, "support", id, ANN);
    const { value } = await agent.runCase({ id: "running" }, () => retain(opened, "prune"));
    expect(value).toMatchObject({
      cases: 0,
      open: { running: 1, awaiting_approval: 1, unknown_ending: 1, unacknowledged: 1 },
    });
  });

  it("goes by a case's last activity, also one that comes after the preview", async () => {
    const opened = await liveSupport(await newLedger());
    const { agent, ledger, refund } = opened;
    const runs = {};
    for (const id of ["quiet", "turn", "decision", "write"]) runs[id] = await agent.runCase({ id }, () => refund(A17));
    expect((await planRetention(ledger, agent.spec, "prune", 3_600_000)).counts.cases).toBe(0);
    const plan = await planAll(opened, "prune");
    expect(plan.counts.cases).toBe(4);

    await agent.runCase({ id: "turn", turn: 2 }, () => {});
    await agent.recordDecision("decision", [], { source: "expert" });
    await noteWrite(ledger, { agent: "support", method: "POST", path: "/", idempotencyKey: `${runs["write"].id}.1` });
    expect(await applyRetention(ledger, agent.spec, plan, ANN)).toMatchObject({ cases: 1 });
  });

  it("works in several transactions, and goes on where it was interrupted", async () => {
    const opened = await openSupport(SUPPORT, await newLedger());
    const { agent, ledger, url } = opened;
    const refund = agent.tool("issue_refund", () => {});
    await Promise.all(Array.from({ length: 230 }, (_, n) => agent.runCase({ id: `T-${n}` }, () => refund(A17))));
    const interrupt = vi.fn(() => {
      throw new Error("interrupted");
    });
    await expect(applyRetention(ledger, agent.spec, await planAll(opened, "prune"), ANN, interrupt)).rejects.toThrow(
      "interrupted",
    );
    const [first] = interrupt.mock.lastCall as unknown as [number];
    expect(first).toBeLessThan(150);
    expect((await verifyLedger(ledger)).problems).toEqual([]);
    expect(await retain(opened, "prune")).toMatchObject({ cases: 230 - first });
    expect(await rawSql(url, "SELECT 1 FROM events WHERE stream LIKE 'run/%'")).toHaveLength(230);
  });

  it("shows a tombstone that was edited, and with a checkpoint one that was forged with fresh hashes", async () => {
    const opened = await openSupport(SUPPORT, await newLedger());
    const { agent, ledger, url } = opened;
    const { id } = await agent.runCase({ id: "T-1" }, () =>
      failure(agent.tool("issue_refund", () => {})({ amount: 1 })),
    );
    const checkpoint = join(scratch(), "heads.jsonl");
    await writeCheckpoint(ledger, checkpoint);
    await retain(opened, "prune");

    const where = `WHERE stream = 'run/${id}'`;
    const [row] = await rawSql(url, `SELECT * FROM events ${where}`);
    const start = genesis(ledger.id, row.stream);
    const cleaned = prunedEvents([row], start).map((each) => ({
      ...each,
      body: each.body.replace('"blocked"', '"simulated"'),
    }));
    const tombstone = { type: "pruned", by: "ann", history: packHistory(cleaned) };
    const body = JSON.stringify(tombstone);
    await rawSql(url, `UPDATE events SET body = '${body}' ${where}`);
    expect((await verifyLedger(ledger)).problems).toEqual([expect.stringContaining("was changed")]);

    const { hash } = seal(row.stream, prunedEvents([{ ...row, body }], start).at(-1)!, Number(row.at), tombstone);
    for (const table of ["events", "streams"]) await rawSql(url, `UPDATE ${table} SET hash = '${hash}' ${where}`);
    expect((await verifyLedger(ledger, { heads: readCheckpoint(ledger, checkpoint) })).problems).toEqual([
      expect.stringContaining("its history was rewritten"),
    ]);
  });
});

/** A SQLite ledger of shadow runs, and the command line on it. */
async function project(config: object, cases: number) {
  const cwd = scratch({
    "shadowgate.yaml": JSON.stringify({ ledger: "ledger.db", agents: { support: SUPPORT }, ...config }),
  });
  const url = join(cwd, "ledger.db");
  const { agent, gate, ledger } = await openSupport(SUPPORT, url);
  const lookUp = agent.tool("lookup_order", () => ({ status: "delivered" }));
  for (let n = 0; n < cases; n++)
    await agent.runCase({ id: `T-${n}` }, () =>
      Promise.all([1, 2, 3, 4, 5, 6].map((id) => lookUp({ id, name: PRIVATE }))),
    );
  await Promise.all([gate.close(), ledger.close()]);
  return { url, cli: (...args) => shadowgate(args, { cwd }) };
}

it("previews before it destroys, and pruning shrinks a SQLite file that erasing has not", async () => {
  const { url, cli } = await project({}, 300);
  const preview = await cli("ledger", "prune", "--older-than", "1ms");
  expect(preview.stdout).toMatch(/300 cases with 300 runs[^]*pass --yes/);
  expect(await stored(url)).toContain(PRIVATE);
  expect((await cli("erase", "--older-than", "1ms", "--yes", "--json")).json()).toMatchObject({ done: { cases: 300 } });
  await rawSql(url, "VACUUM");
  const erased = statSync(url).size;
  expect((await cli("ledger", "prune", "--older-than", "1ms", "--yes")).stdout).toContain("Pruned 300 cases");
  expect(statSync(url).size).toBeLessThan(erased / 2);
  expect((await cli("ledger", "verify")).code).toBe(0);
});

it("obeys `retain_at_least`, which an erasure of one case does not", async () => {
  const { url, cli } = await project({ retain_at_least: "30d" }, 1);
  for (const command of [["erase"], ["ledger", "prune"]]) {
    const { code, stderr } = await cli(...command, "--older-than", "1ms", "--yes");
    expect([code > 0, stderr]).toEqual([true, expect.stringContaining("`retain_at_least` keeps")]);
  }
  expect((await cli("erase", "--older-than", "30d", "--yes")).code).toBe(0);
  expect((await cli("erase")).stderr).toContain("must say what to erase");
  expect((await cli("erase", "--case", "T-0", "--older-than", "30d")).code).toBe(2);
  expect(await stored(url)).toContain(PRIVATE);
  expect((await cli("erase", "--case", "T-0", "--reason", "request 12")).code).toBe(0);
  expect(await stored(url)).not.toContain(PRIVATE);
  expect(await stored(url)).toContain("request 12");
});

it("takes the longer `retain_at_least` of the config and the agent, and puts neither in a digest", () => {
  const load = (all?, own?) =>
    loadConfig({ retain_at_least: all, agents: { support: { ...SUPPORT, retain_at_least: own } } } as any).agents.get(
      "support",
    )!;
  expect([load("2s", "1s"), load("1s", "2s"), load()].map((spec) => spec.retainAtLeast)).toEqual([2_000, 2_000, 0]);
  expect(load("2s", "1s")).toMatchObject({ digests: load().digests, release: load().release });
  expect(() => load("a year")).toThrow("is not a duration");
});
