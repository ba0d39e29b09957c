import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { recordDecision } from "../../src/gate/record/decisions.ts";
import { importDecisions, importRuns } from "../../src/gate/record/import.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { readCheckpoint, writeCheckpoint } from "../../src/ledger/maintenance/checkpoint.ts";
import { clearAbandonedImports } from "../../src/ledger/maintenance/imports.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { searchActions } from "../../src/ledger/queries/actions.ts";
import { casesWithRuns, countRuns, findRun, lastRunAt, runsOfCase } from "../../src/ledger/queries/runs.ts";
import { loadControl } from "../../src/ledger/streams/control.ts";
import { loadCaseDecisions } from "../../src/ledger/streams/decisions.ts";
import { erase } from "../../src/operations/erase.ts";
import { CLI, shadowgate, startNode } from "../support/cli.ts";
import { openSupport, outcomesOf, signOff } from "../support/gate.ts";
import { onEveryLedger, rawSql } from "../support/ledgers.ts";
import { hasPostgres, newDatabase } from "../support/postgres.ts";
import { scratch } from "../support/scratch.ts";

const SUPPORT = { tools: { pay: {} }, live_tools: ["pay"] };
const pay = (to: string) => [{ tool: "pay", args: { to } }];
const ids = (count: number) => Array.from({ length: count }, (_, n) => `T-${n}`);

async function* records(cases: string[], more: object = {}) {
  for (const [index, id] of cases.entries()) {
    const actions = pay(`imported ${id}.`);
    yield { place: `line ${index + 1}`, case: id, source: "people", actions, calls: actions, ...more };
  }
}

const TABLES = ["events", "streams", "runs", "actions", "stale_marks", "imports", "import_batches", "import_displaced"];
const contentsOf = (url: string) =>
  Promise.all(TABLES.map((table) => rawSql(url, `SELECT * FROM ${table} ORDER BY 1, 2`)));
const holds = async (url: string, text: string) => JSON.stringify(await contentsOf(url)).includes(text);
const silence = (url: string) => rawSql(url, "UPDATE imports SET seen_at = 0");

onEveryLedger("a staged import", (newLedger) => {
  async function setUp() {
    const { ledger, agent, url } = await openSupport(SUPPORT, await newLedger());
    const { spec } = agent;
    const paying = agent.tool("pay", () => "paid");

    /** Starts an import on a connection of its own, and holds it when all is staged. `publish` lets it go on. */
    async function staged(load: any, given: AsyncIterable<unknown>) {
      const own = await Ledger.open(url);
      onTestFinished(() => own.close());
      const transact = own.transact.bind(own);
      let result: Promise<any>;
      const resume = await new Promise<any>((resolve, reject) => {
        let isHeld = false;
        vi.spyOn(own, "transact").mockImplementation(async (access, work) => {
          if (access.durable && !isHeld) {
            isHeld = true;
            await new Promise(resolve);
          }
          return transact(access, work);
        });
        result = load(own, spec, given);
        result.catch(reject);
      });
      return {
        publish: () => {
          resume();
          return result;
        },
      };
    }

    return {
      ledger,
      agent,
      url,
      spec,
      staged,
      handle: (id: string) => agent.runCase({ id }, () => paying({ to: "live" })),
      decided: async (id: string) =>
        (await ledger.read(() => loadCaseDecisions(ledger, "support", id))).state.bySource.get("people"),
      problems: async (options = {}) => (await verifyLedger(ledger, options)).problems,
    };
  }

  it("shows no reader its runs or their release until it is published", async () => {
    const { ledger, url, staged, problems } = await setUp();
    const { publish } = await staged(importRuns, records(["T-1"], { release: "old" }));
    const [{ id, release }] = await rawSql(url, "SELECT id, release FROM runs");
    const seen = () =>
      ledger.read(function* () {
        return [
          (yield* runsOfCase("support", "T-1")).length > 0,
          (yield* casesWithRuns("support", "", 10)).length > 0,
          (yield* countRuns("support")).length > 0,
          (yield* lastRunAt("support", release)) !== undefined,
          (yield* searchActions(ledger, "support", {}, 10)).length > 0,
          (yield* searchActions(ledger, "support", { case: "T-1" }, 10)).length > 0,
          (yield* loadControl(ledger, "support")).state.releases.has(release),
        ];
      });
    const find = () => ledger.read(() => findRun(ledger, "support", id));
    expect(await seen()).not.toContain(true);
    await expect(find()).rejects.toMatchObject({ code: "not_found" });
    expect(await problems()).toEqual([]);

    expect(await publish()).toMatchObject({ imported: 1 });
    expect(await seen()).not.toContain(false);
    expect((await find()).state).toMatchObject({ status: "completed", imported: true });
    expect(await problems()).toEqual([]);
  });

  it("leaves the older decisions in force until it is published", async () => {
    const { ledger, agent, spec, staged } = await setUp();
    await importRuns(ledger, spec, records(["T-1", "T-2"]));
    await agent.recordDecision("T-1", []);
    const before = await outcomesOf(ledger, agent);
    const { publish } = await staged(importDecisions, records(["T-1", "T-2"]));
    expect(await outcomesOf(ledger, agent)).toEqual(before);
    expect(await publish()).toMatchObject({ imported: 1, replaced: 1 });
    expect(await outcomesOf(ledger, agent)).toEqual({ "T-1": "match", "T-2": "match" });
  });

  it("comes after a person who decides a case meanwhile", async () => {
    const { ledger, spec, staged, decided, problems } = await setUp();
    const cases = ids(120);
    const { publish } = await staged(importDecisions, records(cases));
    const decide = (id: string, actions: any[]) =>
      recordDecision(ledger, spec, { case: id, source: "people", actions });
    expect(await decide("T-0", pay("imported T-0."))).toBe("imported");
    for (const id of cases.slice(1, 111)) await decide(id, []);
    expect(await decided("T-1")).toMatchObject({ actions: [], replaced: 0 });

    expect(await publish()).toMatchObject({ unchanged: 1, replaced: 110, imported: 9 });
    expect(await decided("T-0")).toMatchObject({ actions: pay("imported T-0."), replaced: 0 });
    expect(await decided("T-1")).toMatchObject({ actions: pay("imported T-1."), replaced: 1 });
    expect(await problems()).toEqual([]);
  });

  it("is refused, with the place, if its release runs one of its cases meanwhile", async () => {
    const { ledger, agent, url, staged, handle, problems } = await setUp();
    const { publish } = await staged(importRuns, records(["T-1", "T-2"]));
    expect(await handle("T-2")).toMatchObject({ status: "completed" });
    await expect(publish()).rejects.toMatchObject({ code: "invalid_input", place: "line 2" });
    expect(Object.keys(await outcomesOf(ledger, agent))).toEqual(["T-2"]);
    expect(await holds(url, "imported T-")).toBe(false);
    expect(await problems()).toEqual([]);
  });

  it("does not mind another release's run of one of its cases", async () => {
    const { ledger, staged, handle } = await setUp();
    const { publish } = await staged(importRuns, records(["T-1"], { release: "old" }));
    await handle("T-1");
    expect(await publish()).toMatchObject({ imported: 1 });
    expect(await ledger.read(() => runsOfCase("support", "T-1"))).toHaveLength(2);
  });

  it.for([importRuns, importDecisions])("leaves out a case that is erased meanwhile: %o", async (load) => {
    const { ledger, url, spec, staged, problems } = await setUp();
    const { publish } = await staged(load, records(["T-1", "T-2"]));
    await erase(ledger, spec, "T-1", "ann");
    expect(await holds(url, "imported T-1.")).toBe(false);
    expect(await publish()).toMatchObject({ imported: 1, skippedErased: 1 });
    expect([await holds(url, "imported T-1."), await holds(url, "imported T-2.")]).toEqual([false, true]);
    expect(await problems()).toEqual([]);
  });

  it("leaves no trace when its last record is bad, or conflicts with the ledger", async () => {
    const { ledger, url, spec, handle } = await setUp();
    await handle("T-1100");
    const before = await contentsOf(url);
    await expect(importDecisions(ledger, spec, records([...ids(1_100), ""]))).rejects.toThrow("line 1101");
    await expect(importRuns(ledger, spec, records(ids(1_101)))).rejects.toThrow("line 1101");
    expect(await contentsOf(url)).toEqual(before);
  });

  it("is cleared away once it has fallen silent, and refused if it then wakes", async () => {
    const { ledger, agent, url, staged, problems } = await setUp();
    await agent.recordDecision("T-1", []);
    const before = await contentsOf(url);
    const { publish } = await staged(importDecisions, records(["T-1", "T-2"]));
    const checkpoint = join(scratch(), "checkpoint");
    await writeCheckpoint(ledger, checkpoint);
    await clearAbandonedImports(ledger, "support");
    expect(await holds(url, "imported T-1.")).toBe(true);

    await silence(url);
    await clearAbandonedImports(ledger, "support");
    await expect(publish()).rejects.toMatchObject({ code: "refused" });
    expect(await contentsOf(url)).toEqual(before);
    expect(await problems({ heads: readCheckpoint(ledger, checkpoint) })).toEqual([]);
  });

  it("is refused if the ledger has lost one of its batches", async () => {
    const { ledger, url, staged } = await setUp();
    const { publish } = await staged(importRuns, records(["T-1"]));
    await rawSql(url, "UPDATE imports SET batches = batches - 1");
    await expect(publish()).rejects.toMatchObject({ code: "refused" });
    expect(await ledger.read(() => countRuns("support"))).toEqual([]);
  });

  it("takes turns with another import of the same cases", async () => {
    const { url, spec, problems } = await setUp();
    const load = (how: any) => Ledger.use(url, {}, (own): Promise<any> => how(own, spec, records(ids(1_100))));
    const results = await Promise.all([importRuns, importRuns, importDecisions].map(load));
    expect(results.map(({ imported }) => imported).sort((a, b) => a - b)).toEqual([0, 1_100, 1_100]);
    expect(await problems()).toEqual([]);
  });

  it("lets a live case and a kill go ahead between its transactions", async () => {
    const { ledger, agent, url, staged, handle } = await setUp();
    await signOff(ledger, agent);
    const { publish } = await staged(importRuns, records(ids(10), { release: "old" }));
    expect(await handle("live")).toMatchObject({ handledBy: "agent" });
    const cwd = scratch({ "shadowgate.yaml": JSON.stringify({ ledger: url, agents: { support: SUPPORT } }) });
    expect(await shadowgate(["kill"], { cwd })).toMatchObject({ code: 0 });
    expect(await handle("later")).toMatchObject({ handledBy: "people" });
    expect(await publish()).toMatchObject({ imported: 10 });
  });

  it("gives a writer that is waiting its turn before it ends", async () => {
    const { ledger, agent, spec, url } = await setUp();
    let isPublished: Promise<boolean> | undefined;
    const onWritten = () => {
      isPublished ??= agent.recordDecision("other", []).then(() => holds(url, '\\"published\\"'));
    };
    await importDecisions(ledger, spec, records(ids(5_000)), { onWritten });
    expect([await isPublished, await holds(url, '\\"published\\"')]).toEqual([false, true]);
  });

  it("counts for nothing after SIGKILL, blocks no run, and can be run again", async () => {
    const { ledger, url, handle, problems } = await setUp();
    const cwd = scratch({ "shadowgate.yaml": JSON.stringify({ ledger: url, agents: { support: SUPPORT } }) });
    const write = (cases: string[]) =>
      writeFileSync(join(cwd, "r.jsonl"), cases.map((id) => JSON.stringify({ case: id, actions: pay(id) })).join("\n"));
    write(ids(30_000));
    const { child, exited } = startNode([CLI, "import", "runs", "r.jsonl"], { cwd });
    await vi.waitUntil(async () => (await rawSql(url, "SELECT 1 FROM import_batches")).length > 0, 60_000);
    child.kill("SIGKILL");
    expect(await exited).toMatchObject({ signal: "SIGKILL" });
    expect(await ledger.read(() => countRuns("support"))).toEqual([]);
    expect(await problems()).toEqual([]);
    expect(await handle("T-0")).toMatchObject({ status: "completed" });

    await silence(url);
    write(ids(100).slice(1));
    expect((await shadowgate(["import", "runs", "r.jsonl", "--json"], { cwd })).json()).toMatchObject({ imported: 99 });
    expect(await rawSql(url, "SELECT id FROM runs")).toHaveLength(100);
    expect(await problems()).toEqual([]);
  });

  it.for([importRuns, importDecisions])("cannot be shown or hidden by an edit that verifies: %o", async (load) => {
    const { url, staged, problems } = await setUp();
    const { publish } = await staged(load, records(["T-1"]));
    const [{ id }] = await rawSql(url, "SELECT id FROM imports");
    const restore = () => rawSql(url, `INSERT INTO imports VALUES ('${id}', 'support', 1, 0)`);
    await rawSql(url, "DELETE FROM imports");
    expect(await problems()).toEqual([expect.stringContaining("never published")]);
    await restore();
    await publish();
    await restore();
    expect(await problems()).toEqual([expect.stringContaining("hides an import")]);
  });
});

it.skipIf(!hasPostgres)(
  "an import into a new PostgreSQL ledger does not read the earlier runs at each batch",
  async () => {
    const { agent, url } = await openSupport(SUPPORT, await newDatabase());
    await rawSql(url, "ALTER TABLE runs SET (autovacuum_enabled = off)");
    await Ledger.use(url, {}, (ledger) => importRuns(ledger, agent.spec, records(ids(4_000))));
    const totals =
      "SELECT n_tup_ins::int AS written, (seq_tup_read + idx_tup_fetch)::int AS read FROM pg_stat_user_tables";
    const counted = async () =>
      (await rawSql(url, `${totals} WHERE relname = 'runs'`)).find(({ written }) => written === 4_000);
    expect((await vi.waitUntil(counted, 30_000)).read).toBeLessThan(1_000);
  },
);

describe("a run that is imported again", () => {
  const calls = [{ tool: "pay", args: { to: "ann" }, result: { paid: 1 } }];
  const first = { calls, at: 1e12, cost: 2, durationMs: 3, context: { tier: "gold" } };

  async function afterImport() {
    const { ledger, agent } = await openSupport(SUPPORT);
    const load = (changes: object) => importRuns(ledger, agent.spec, records(["T-1"], { ...first, ...changes }));
    await load({});
    return { agent, load };
  }

  it.for([
    { at: undefined },
    { at: 1e12 + 1 },
    { cost: 1 },
    { durationMs: undefined },
    { error: "crashed" },
    { context: { tier: "silver" } },
    { calls: [] },
    { calls: [{ ...calls[0], tool: "other" }] },
    { calls: [{ ...calls[0], args: { to: "bob" } }] },
    { calls: [{ ...calls[0], result: { paid: 2 } }] },
    { calls: [{ ...calls[0], refused: true }] },
  ])("is refused if it differs: %j", async (changes) => {
    const { load } = await afterImport();
    await expect(load(changes)).rejects.toThrow("already has a different run");
  });

  it("is unchanged otherwise, even once the gate has added a turn", async () => {
    const { agent, load } = await afterImport();
    expect(await load({})).toMatchObject({ unchanged: 1 });
    await agent.runCase({ id: "T-1", turn: 2 }, () => agent.tool("pay", () => "paid")({ to: "bob" }));
    expect(await load({})).toMatchObject({ unchanged: 1 });
  });
});

it("an agent's process clears away what a dead import left", async () => {
  const { ledger, agent, url } = await openSupport(SUPPORT);
  const transact = ledger.transact.bind(ledger);
  let isDead = false;
  vi.spyOn(ledger, "transact").mockImplementation((access, work) => {
    isDead ||= access.durable === true;
    return isDead ? Promise.reject(new Error("died")) : transact(access, work);
  });
  await expect(importRuns(ledger, agent.spec, records(["T-1"]))).rejects.toThrow("died");
  expect(await holds(url, "imported T-1.")).toBe(true);
  await silence(url);
  await (await openSupport(SUPPORT, url)).gate.close();
  expect(await holds(url, "imported T-1.")).toBe(false);
});
