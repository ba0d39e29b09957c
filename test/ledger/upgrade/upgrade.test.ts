import { join } from "node:path";
import { beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { lastRelease } from "../../../bench/support/release.mjs";
import { openGate } from "../../../src/index.ts";
import { Ledger } from "../../../src/ledger/ledger.ts";
import { FORMAT } from "../../../src/ledger/maintenance/migrations.ts";
import { format2 } from "../../../src/ledger/schema/format-2.ts";
import { syntaxOf } from "../../../src/ledger/schema/syntax.ts";
import { answer } from "../../../src/operations/approvals.ts";
import { readControl } from "../../../src/operations/control.ts";
import { copyLedger } from "../../../src/operations/copy-ledger.ts";
import { CLI, shadowgate, startNode } from "../../support/cli.ts";
import { onBothLedgers, rawSql } from "../../support/ledgers.ts";
import { asNewRole, connectTo, hasPostgres, newDatabase, query } from "../../support/postgres.ts";
import { scratch } from "../../support/scratch.ts";

const here = (name: string) => join(import.meta.dirname, name);
const config = here("shadowgate.yaml");
const formatOf = async (url) => (await rawSql(url, "SELECT format FROM ledger"))[0].format;

let release: string;
beforeAll(() => {
  release = lastRelease();
  vi.stubEnv("SHADOWGATE_REDACT_KEY", "an invented key, long enough to be accepted as one");
}, 120_000);

/** A ledger that the last release has written, with the command lines of both versions. */
async function oldLedger(url: string, ...flags: string[]) {
  const written = await startNode([here("write-history.mjs"), release, url, ...flags]).exited;
  expect(written.code, written.stderr).toBe(0);
  const common = ["--config", config, "--ledger", url, "--json"];
  return {
    url,
    common,
    tokens: written.json(),
    cli: (...args) => shadowgate([...args, ...common]),
    oldCli: (...args) => startNode([join(release, "dist/cli/main.js"), ...args, ...common]).exited,
  };
}

async function startOldWorker(url: string) {
  const worker = startNode([here("old-worker.mjs"), release, url]);
  await worker.printed(/busy/);
  return async function paidFromNowOn() {
    worker.child.stdin.write("go\n");
    return Number((await worker.printed(/paid late: (\d+)/))[1]);
  };
}

async function openSupport(url: string) {
  const gate = await openGate({ config, ledger: url });
  const ledger = await Ledger.open(url);
  onTestFinished(() => gate.close());
  onTestFinished(() => ledger.close());
  const support = await gate.agent("support");
  const paid: unknown[] = [];
  const caller = (name: string) => {
    const tool = support.tool(name, () => (paid.push(name), "paid"));
    return async (id, args) => (await support.runCase({ id }, () => tool(args).catch(({ code }) => code))).value;
  };
  return { ledger, paid, refund: caller("issue_refund"), block: caller("block_card") };
}

function grantAll(admin: string, url: string) {
  const role = new URL(url).username;
  return query(
    admin,
    `GRANT USAGE ON SCHEMA shadowgate TO ${role}; GRANT ALL ON ALL TABLES IN SCHEMA shadowgate TO ${role}`,
  );
}

const killsOf = (url, agent) =>
  Ledger.use(url, {}, async (ledger) => (await readControl(ledger, agent)).kills.map(({ reason }) => reason));

onBothLedgers("a ledger of the last release", (newLedger) => {
  it("keeps its evidence, sign-off, approvals, targets, total, kills, tokens, erasures and checkpoints", async () => {
    const { url, cli, oldCli } = await oldLedger(await newLedger());
    const checkpoint = join(scratch(), "heads.jsonl");
    await oldCli("ledger", "checkpoint", checkpoint);
    const before = (await oldCli("check", "--agent", "support")).json();

    expect((await cli("ledger", "migrate")).json()).toMatchObject({ from: 1, to: FORMAT });
    expect(before.criteria.length).toBeGreaterThan(0);
    expect((await cli("check", "--agent", "support")).json().criteria).toMatchObject([
      ...before.criteria,
      { name: "refuted", measured: 1 },
    ]);
    expect((await cli("report", "--agent", "support", "--out", scratch())).json()).toMatchObject({
      stage: "live",
      counts: { match: 3, safer: 1 },
    });
    expect((await cli("token", "list")).stdout.match(/revoked_by/g)).toHaveLength(1);

    const { ledger, paid, refund, block } = await openSupport(url);
    expect((await readControl(ledger, "billing")).kill).toMatchObject({ reason: "a drill" });
    await expect(refund("S-2", {})).rejects.toThrow("was erased");
    expect(await refund("paid", { order_id: "paid", amount: 40 })).toEqual({ id: "re_paid" });
    expect(await refund("N-1", { order_id: "paid", amount: 1 })).toBe("duplicate");
    expect(await block("N-2", { card: "4000-0000-0000-0002" })).toBe("duplicate");
    expect(paid).toEqual([]);

    const [{ id: waiting }] = await rawSql(url, "SELECT id FROM runs WHERE case_id = 'waiting'");
    await answer(ledger, "support", `${waiting}.1`, true, { by: "ann" });
    for (const id of ["waiting", "granted"]) expect(await refund(id, { order_id: id, amount: 400 })).toBe("paid");
    // The last release paid 80 of the 1,000, and the two approvals 800.
    expect(await refund("N-3", { order_id: "N-3", amount: 120 })).toBe("paid");
    expect(await refund("N-4", { order_id: "N-4", amount: 1 })).toBe("tripwire");
    expect((await cli("ledger", "verify", "--checkpoint", checkpoint)).json()).toMatchObject({ ok: true });
  });

  it("can be pruned, and still holds its targets and the last release's checkpoint", async () => {
    const { url, cli, oldCli } = await oldLedger(await newLedger());
    const checkpoint = join(scratch(), "heads.jsonl");
    await oldCli("ledger", "checkpoint", checkpoint);
    await cli("ledger", "migrate");
    const pruned = await cli("ledger", "prune", "--agent", "support", "--older-than", "1ms", "--yes");
    expect(pruned.json().done).toMatchObject({ cases: 7, open: { awaiting_approval: 2 } });
    expect((await cli("ledger", "verify", "--checkpoint", checkpoint)).json()).toMatchObject({ ok: true });
    const { refund, block } = await openSupport(url);
    expect(await refund("N-1", { order_id: "paid", amount: 1 })).toBe("duplicate");
    expect(await block("N-2", { card: "4000-0000-0000-0002" })).toBe("duplicate");
  });

  it("keeps its window", async () => {
    const { url, cli } = await oldLedger(await newLedger());
    await cli("ledger", "migrate");
    const { block } = await openSupport(url);
    // One in four is allowed, and the last release made one in its three actions.
    expect(await block("N-1", { card: "1" })).toBe("tripwire");
  });

  it("is left as it was by a migration that is killed midway", async () => {
    const { url, common, cli, oldCli } = await oldLedger(await newLedger());
    const { length } = format2(syntaxOf(url.includes("://") ? "postgres" : "sqlite"));
    for (const statements of [2, Math.ceil(length / 2), Number.POSITIVE_INFINITY]) {
      const args = ["--import", here("die-midway.mjs"), CLI, "ledger", "migrate", ...common];
      const { signal } = await startNode(args, { env: { DIE_AFTER: String(statements) } }).exited;
      expect([signal, await formatOf(url)]).toEqual(["SIGKILL", 1]);
    }
    expect((await oldCli("ledger", "verify")).json()).toMatchObject({ ok: true });
    expect((await cli("ledger", "migrate")).json()).toMatchObject({ from: 1, to: FORMAT });
    expect((await cli("ledger", "verify")).json()).toMatchObject({ ok: true });
  });

  it("migrates when it is opened if it is unsigned, also by several processes at once", async () => {
    const { cli } = await oldLedger(await newLedger(), "unsigned");
    const results = await Promise.all([1, 2, 3, 4].map(() => cli("ledger", "verify")));
    expect(results.map((result) => result.json())).toMatchObject(Array(4).fill({ ok: true }));
  });

  it("takes a kill while old processes are busy, and is migrated by it", async () => {
    const { url, cli } = await oldLedger(await newLedger());
    const paidFromNowOn = await startOldWorker(url);
    const { code, stderr } = await cli("kill", "--all", "--reason", "an incident");
    expect([code, await formatOf(url)], stderr).toEqual([0, FORMAT]);
    expect(await paidFromNowOn()).toBe(0);
    expect(await killsOf(url, "support")).toEqual(["an incident"]);
    expect((await cli("ledger", "verify")).json()).toMatchObject({ ok: true });
  });
});

onBothLedgers("a busy process of the last release", (newLedger) => {
  it("pays nothing after a migration, not even in the midst of a run", async () => {
    const { url, cli } = await oldLedger(await newLedger());
    const paidFromNowOn = await startOldWorker(url);
    const results = await Promise.all([cli("ledger", "migrate"), cli("ledger", "migrate")]);
    expect(results.map((result) => result.json())).toMatchObject([{ to: FORMAT }, { to: FORMAT }]);
    expect(await paidFromNowOn()).toBe(0);
    expect((await cli("ledger", "verify")).json()).toMatchObject({ ok: true });
  });
});

it("a signed SQLite ledger migrates when it is opened", async () => {
  const { url } = await oldLedger(join(scratch(), "ledger.db"));
  expect(await (await openSupport(url)).refund("N-1", { order_id: "N-1", amount: 1 })).toBe("paid");
});

it("an older ledger is not migrated by being mistaken for the target of a copy", async () => {
  const { url } = await oldLedger(join(scratch(), "ledger.db"));
  const copied = Ledger.use(join(scratch(), "new.db"), { create: true }, (source) => copyLedger(source, url, "ann"));
  await expect(copied).rejects.toThrow("already holds a ledger");
  expect(await formatOf(url)).toBe(1);
});

describe.skipIf(!hasPostgres)("a signed PostgreSQL ledger of the last release", () => {
  it("is refused by a gate and by other commands, and its processes go on", async () => {
    const { url, cli } = await oldLedger(await newDatabase());
    const paidFromNowOn = await startOldWorker(url);
    const refusal = { code: "ledger_too_old", message: expect.stringContaining("`shadowgate ledger migrate`") };
    await expect(openGate({ config, ledger: url })).rejects.toMatchObject(refusal);
    expect((await cli("status", "--agent", "support")).stdout).toContain("ledger_too_old");
    expect((await cli("kill", "--agent", "mistyped")).code).not.toBe(0);
    expect(await formatOf(url)).toBe(1);
    // The four that it tries, and any of its busy cases that were under way.
    expect(await paidFromNowOn()).toBeGreaterThanOrEqual(4);
  });

  it("takes a kill while a long reader, such as a backup, keeps the migration out", async () => {
    const { url, cli } = await oldLedger(await newDatabase());
    const paidFromNowOn = await startOldWorker(url);
    const reader = await connectTo(url);
    await reader.query("BEGIN; SELECT 1 FROM shadowgate.streams");
    const { code, stderr } = await cli("kill", "--agent", "support", "--reason", "an incident");
    expect([code, await formatOf(url), await paidFromNowOn()]).toEqual([0, 1, 0]);
    expect(stderr).toContain("it was not migrated");
    await reader.query("COMMIT");
    await cli("ledger", "migrate");
    expect(await killsOf(url, "support")).toEqual(["an incident"]);
  });

  it("takes a kill from a role that may not alter its tables", async () => {
    const { url, oldCli } = await oldLedger(await newDatabase());
    const limited = await asNewRole(url);
    await grantAll(url, limited);
    const { code, stderr } = await shadowgate(["kill", "--agent", "support", "--ledger", limited]);
    expect([code, stderr]).toEqual([0, expect.stringContaining("a role that owns")]);
    expect((await oldCli("status", "--agent", "support")).json()).toMatchObject({ stage: "off" });
    expect((await oldCli("ledger", "verify")).json()).toMatchObject({ ok: true });
  });

  it("can be used by its owner and by a role with grants, after an administrator has migrated it", async () => {
    const admin = await newDatabase();
    const [owner, guest] = [await asNewRole(admin), await asNewRole(admin)];
    await oldLedger(owner);
    await grantAll(admin, guest);
    expect((await shadowgate(["ledger", "migrate", "--ledger", admin])).code).toBe(0);
    for (const url of [owner, guest]) {
      const id = new URL(url).username;
      expect(await (await openSupport(url)).refund(id, { order_id: id, amount: 1 })).toBe("paid");
      expect((await shadowgate(["ledger", "verify", "--ledger", url])).code).toBe(0);
    }
  });

  it("is served for a kill alone, and in full once the kill has migrated it", async () => {
    const { url, tokens } = await oldLedger(await newDatabase());
    const server = startNode([CLI, "serve", "--listen", "127.0.0.1:0", "--config", config, "--ledger", url]);
    const [origin] = await server.printed(/http:\/\/127\.0\.0\.1:\d+/);
    const send = async (method, path, token) => {
      const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
      const body = method === "POST" ? { body: '{"reason":"an incident"}' } : {};
      return (await fetch(`${origin}/v1/agents/support${path}`, { method, headers, ...body })).status;
    };
    expect(await send("GET", "", tokens.valid)).toBe(503);
    expect([await send("POST", "/kill", tokens.revoked), await formatOf(url)]).toEqual([401, 1]);
    expect([await send("POST", "/kill", tokens.valid), await formatOf(url)]).toEqual([200, FORMAT]);
    expect(await killsOf(url, "support")).toEqual(["an incident"]);
    expect(await send("GET", "", tokens.valid)).toBe(200);
  });

  it("does not get an empty neighbour from a URL with `schema=public`, which the last release ignored", async () => {
    const { url } = await oldLedger(await newDatabase());
    await expect(openGate({ config, ledger: `${url}?schema=public` })).rejects.toThrow("remove the parameter");
  });

  it("loses the planner's samples of its payloads, and gathers no more", async () => {
    const { url, cli } = await oldLedger(await newDatabase());
    const samples = async () => {
      await rawSql(url, "ANALYZE events");
      return rawSql(url, "SELECT 1 FROM pg_stats WHERE tablename = 'events' AND attname = 'payload'");
    };
    expect(await samples()).toHaveLength(1);
    await cli("ledger", "migrate");
    expect(await samples()).toEqual([]);
  });
});
