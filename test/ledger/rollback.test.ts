import { execFileSync } from "node:child_process";
import { join } from "node:path";
import Database from "better-sqlite3";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { agentAccess, caseAccess } from "../../src/ledger/access.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { PROJECTION_KEYS } from "../../src/ledger/log/projections.ts";
import { RollbackGuard } from "../../src/ledger/log/rollback.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { connect } from "../../src/ledger/stores/connect.ts";
import { loadControl } from "../../src/ledger/streams/control.ts";
import { changeControl, readControl } from "../../src/operations/control.ts";
import { erase } from "../../src/operations/erase.ts";
import { kill, resume } from "../../src/operations/kill.ts";
import { A17, ANN, liveSupport, SUPPORT, toolsOf } from "../gate/live-support.ts";
import { OWNER, openSupport } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { hasPostgres, usePostgres } from "../support/postgres.ts";
import { scratch } from "../support/scratch.ts";

const TABLES = ["ledger", "streams", "events", ...Object.keys(PROJECTION_KEYS)];

/** Backs a ledger up, and gives a function that restores the backup under the feet of whoever has `into` open. */
async function backUp(url: string): Promise<(into?: string) => Promise<unknown>> {
  if (!url.startsWith("postgres://")) {
    const file = join(scratch(), "backup.db");
    const copy = async (from: string, to: string) => {
      const database = new Database(from);
      await database.backup(to).finally(() => database.close());
    };
    await copy(url, file);
    return (into = url) => copy(file, into);
  }
  const statements: string[] = [];
  for (const table of TABLES) {
    const [{ rows }] = await rawSql(url, `SELECT coalesce(json_agg(t), '[]')::text AS rows FROM ${table} t`);
    statements.push(
      `DELETE FROM ${table}; INSERT INTO ${table} SELECT * FROM json_populate_recordset(NULL::${table}, $j$${rows}$j$);`,
    );
  }
  return (into = url) => rawSql(into, `DO $do$ BEGIN ${statements.join(" ")} END $do$`);
}

/** A gate with a ledger handle of its own, as another process has. */
async function another(url: string) {
  const opened = await openSupport(SUPPORT, url);
  return { ...opened, ...toolsOf(opened.agent) };
}

const pay = ({ agent, refund }, id: string) => agent.runCase({ id }, () => refund(A17));
const killsIn = async (url: string, agent = "support") =>
  (await Ledger.use(url, {}, (ledger) => readControl(ledger, agent))).kills;
const lift = (url: string) =>
  Ledger.use(url, {}, (ledger) => resume(ledger, "support", { ...ANN, key: OWNER.privateKey }));
const ROLLED_BACK = [{ by: "shadowgate", reason: expect.stringMatching(/rolled back.*reconcile/) }];

onBothLedgers("a ledger that was rolled back", (newLedger) => {
  async function started() {
    const live = await liveSupport(await newLedger());
    await pay(live, "kept");
    return { ...live, restore: await backUp(live.url) };
  }

  it("kills once for forgotten claims, stops other processes, and works again after a resume", async () => {
    const live = await started();
    const ids = ["T-1", "T-2", "T-3", "T-4"];
    for (const id of ids) await pay(live, id);
    await live.restore();

    const again = await Promise.all(ids.map((id) => pay(live, id)));
    expect(again.map(({ handledBy }) => handledBy)).toEqual(ids.map(() => "people"));
    expect(await pay(await another(live.url), "T-5")).toMatchObject({ handledBy: "people" });
    expect(live.done).toHaveLength(5);
    expect(await killsIn(live.url)).toMatchObject(ROLLED_BACK);

    await lift(live.url);
    expect(await pay(live, "T-6")).toMatchObject({ handledBy: "agent", status: "completed" });
    expect((await verifyLedger(live.ledger)).problems).toEqual([]);
  });

  it("is noticed when another process has since written in the same places", async () => {
    const live = await started();
    const turn = ({ agent, tool }, amount) => agent.runCase({ id: "kept", turn: 2 }, () => tool("tip")({ amount }));
    await turn(live, 1);
    await live.restore();
    await turn(await another(live.url), 2);
    expect(await pay(live, "T-1")).toMatchObject({ handledBy: "people" });
    expect(await killsIn(live.url)).toMatchObject(ROLLED_BACK);
  });

  it.each([
    ["a kill", ({ ledger }) => kill(ledger, "support", ANN)],
    [
      "a demotion",
      ({ ledger, agent }) =>
        changeControl(ledger, "support", (control) =>
          control.append([{ type: "demoted", release: agent.release, percent: 0, ...ANN }]),
        ),
    ],
  ])("is noticed when it lost only %s that this process read", async (_, lower) => {
    const live = await started();
    await lower(live);
    expect(await live.agent.wouldAct({ id: "T-1" })).toBe(false);
    await live.restore();
    expect(await pay(live, "T-1")).toMatchObject({ handledBy: "people" });
    expect(await killsIn(live.url)).toMatchObject(ROLLED_BACK);
  });

  it("is noticed when it lost only an assignment to people", async () => {
    const live = await liveSupport(await newLedger(), {}, { percent: 0.001 });
    await pay(live, "kept");
    const restore = await backUp(live.url);
    expect(await pay(live, "T-1")).toMatchObject({ handledBy: "people" });
    await restore();
    await pay(live, "T-2");
    expect(await killsIn(live.url)).toMatchObject(ROLLED_BACK);
  });

  it("is noticed when it lost only an assignment that this process read", async () => {
    const live = await liveSupport(await newLedger(), {}, { percent: 0.001 });
    await pay(live, "kept");
    const restore = await backUp(live.url);
    await pay(await another(live.url), "T-1");
    await live.agent.wouldAct({ id: "T-1" });
    await restore();
    await pay(live, "T-2");
    expect(await killsIn(live.url)).toMatchObject(ROLLED_BACK);
  });

  it("hands back a run that it lost in mid-course", async () => {
    const live = await started();
    const run = await live.agent.runCase({ id: "T-1" }, async () => {
      await live.restore();
      await live.refund(A17).catch(() => undefined);
    });
    expect(run).toMatchObject({ status: "handed_back", handledBy: "people", cause: "killed" });
    expect(live.done).toHaveLength(1);
    expect((await verifyLedger(live.ledger)).problems).toEqual([]);
  });

  it("is noticed by a process that is idle", async () => {
    const url = await newLedger();
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    onTestFinished(() => void vi.useRealTimers());
    const live = await liveSupport(url);
    const restore = await backUp(url);
    await pay(live, "T-1");
    await restore();
    vi.advanceTimersByTime(10_000);
    await vi.waitFor(async () => expect(await killsIn(url)).toMatchObject(ROLLED_BACK), 30_000);
  });

  it("is noticed by a process that has only watched another work", async () => {
    const live = await started();
    const restore = await backUp(live.url);
    await pay(live, "T-1");
    await live.gate.close();
    const watcher = await another(live.url);
    await restore();
    await watcher.gate.close();
    expect(await killsIn(live.url)).toMatchObject(ROLLED_BACK);
  });

  it("is noticed by a process that closes its gate, so that the next does not pay again", async () => {
    const live = await started();
    const restore = await backUp(live.url);
    await pay(live, "T-1");
    await restore();
    await live.gate.close();
    expect(await pay(await another(live.url), "T-1")).toMatchObject({ handledBy: "people" });
  });

  it("kills every agent of the process, and again if the kill is rolled back too", async () => {
    const live = await started();
    await live.gate.agent("second");
    for (const id of ["T-1", "T-2"]) {
      await live.restore();
      expect(await pay(live, id)).toMatchObject({ handledBy: "people" });
      expect([await killsIn(live.url), await killsIn(live.url, "second")]).toMatchObject([ROLLED_BACK, ROLLED_BACK]);
    }
  });

  it("kills in another ledger that takes its place, though the release is signed there", async () => {
    const [live, other] = [await started(), await started()];
    await other.restore(live.url);
    expect(await pay(live, "T-1")).toMatchObject({ handledBy: "people" });
    expect(await killsIn(live.url)).toMatchObject(ROLLED_BACK);
    await lift(live.url);
    expect(await pay(live, "T-2")).toMatchObject({ handledBy: "agent" });
    expect((await Ledger.use(live.url, {}, verifyLedger)).problems).toEqual([]);
  });

  it("is not suspected for overlapping steps, an erasure, or lost steps that were never synced", async () => {
    const live = await started();
    await Promise.all(Array.from({ length: 30 }, (_, index) => pay(live, `T-${index}`)));
    await erase(live.ledger, live.agent.spec, "T-29", "ann");
    const crash = await backUp(live.url);
    for (const each of [live, await another(live.url), live])
      await each.agent.runCase({ id: "observed", observe: true }, () => each.refund(A17));
    await crash();
    expect(await pay(live, "last")).toMatchObject({ handledBy: "agent" });
    expect(await killsIn(live.url)).toEqual([]);
  });

  it("is not suspected when a case that this process read as the agent's is handed off", async () => {
    const support = { tools: { escalate: { effect: "handoff" } }, live_tools: ["escalate"] };
    const live = await liveSupport(await newLedger(), support);
    const reader = await openSupport({ ...SUPPORT, ...support }, live.url);
    await live.agent.runCase({ id: "T-1" }, async () => {
      await reader.agent.wouldAct({ id: "T-1" });
      await live.tool("escalate")({});
    });
    expect(await reader.agent.wouldAct({ id: "T-2" })).toBe(true);
  });

  it("is not suspected for a transaction that failed after reading its own write, and costs no query apart", async () => {
    const { url, ledger } = await started();
    const { store } = await connect(url, false);
    const guard = new RollbackGuard(store, ledger.id);
    const read = () => guard.transact(caseAccess("support", "T-1", true), () => loadControl(ledger, "support"));
    const control = await read();

    // To the caller, a commit whose reply is lost is one that failed.
    const failing = guard.transact(agentAccess("support"), function* () {
      yield* control.append([{ type: "seen", notRead: ["other"] }]);
      yield* loadControl(ledger, "support");
      throw new Error("no reply");
    });
    await expect(failing).rejects.toThrow("no reply");

    const requests: string[] = [];
    const transact = store.transact.bind(store);
    vi.spyOn(store, "transact").mockImplementation((access, work) =>
      transact(access, function* () {
        const inner = work();
        let step = inner.next();
        for (; !step.done; step = inner.next(yield step.value)) requests.push(step.value.kind);
        return step.value;
      }),
    );
    await read();
    await store.close();
    // The head, and then the events.
    expect(requests).toEqual(["select", "select"]);
    expect(await killsIn(url)).toEqual([]);
  });
});

it("a SQLite file that is overwritten in place is noticed", async () => {
  const live = await liveSupport();
  const backup = join(scratch(), "backup.db");
  // Copied by another process: closing the file in this one would drop its SQLite locks.
  const copy = async (from: string, to: string) => {
    await rawSql(live.url, "PRAGMA wal_checkpoint(TRUNCATE)");
    execFileSync("cp", [from, to]);
  };
  await pay(live, "kept");
  await copy(live.url, backup);
  await pay(live, "T-1");
  await copy(backup, live.url);
  expect(await pay(live, "T-1")).toMatchObject({ handledBy: "people" });
  expect(await killsIn(live.url)).toMatchObject(ROLLED_BACK);
});

describe.skipIf(!hasPostgres)("a PostgreSQL server that stops and starts", () => {
  const server = usePostgres({ wal_writer_delay: "10s" });

  it("is not taken for a rollback", async () => {
    const live = await liveSupport(await server.database());
    await pay(live, "T-1");
    await live.agent.runCase({ id: "observed", observe: true }, () => live.refund(A17));
    server.stop();
    server.start();
    await vi.waitFor(() => live.agent.wouldAct({ id: "T-2" }), 30_000);
    expect(await pay(live, "T-2")).toMatchObject({ handledBy: "agent" });
  });
});
