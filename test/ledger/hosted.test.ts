import { describe, expect, it, onTestFinished, vi } from "vitest";
import { startPooler } from "../../bench/support/cluster.mjs";
import { agentAccess, namedAccess } from "../../src/ledger/access.ts";
import { Ledger, READ_ONLY } from "../../src/ledger/ledger.ts";
import { count, select, sql, write } from "../../src/ledger/stores/store.ts";
import {
  asNewRole,
  connectTo,
  hasPooler,
  hasPostgres,
  newDatabase,
  pooled,
  query,
  withPort,
} from "../support/postgres.ts";
import { startRelay } from "../support/relay.ts";

const WRITING = namedAccess("test", false);
const SOON = { timeout: 60_000 };

async function open(url: string) {
  const ledger = await Ledger.open(url, { create: true });
  onTestFinished(() => ledger.close());
  return ledger;
}

/** Reads and then writes, as a step does. */
function* step() {
  const rows = yield* count("streams");
  yield* write(sql("INSERT INTO streams VALUES (?, 1, '')", rows));
}

const rowsIn = (ledger: Ledger) => ledger.read(() => count("streams"));

describe.skipIf(!hasPooler)("a transaction pooler", () => {
  it("hands its next client a session with nothing of ours in it, and that client's leavings do no harm", async () => {
    const url = await newDatabase();
    const pooler = await startPooler(new URL(url).port, { default_pool_size: 1 });
    onTestFinished(pooler.remove);
    const shared = withPort(url, pooler.port);
    await query(shared, "CREATE TEMPORARY TABLE streams (name text); SET search_path = public");
    const session = () =>
      query(
        `${shared}?application_name=other`,
        `SELECT pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements) AS prepared,
           (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory') AS locks,
           (SELECT array_agg(name::text ORDER BY name) FROM pg_settings WHERE source = 'session') AS settings`,
      );
    const before = await session();

    const ledgers = [await open(shared), await open(shared)];
    await Promise.all([...ledgers, ...ledgers].map((ledger) => ledger.transact(WRITING, step)));
    await ledgers[0].transact({ ...WRITING, urgent: true }, step);
    expect(await ledgers[1].scrub()).toEqual([]);
    expect(await session()).toEqual(before);
    expect(await query(url, "SELECT count(*)::int FROM shadowgate.streams")).toEqual([{ count: 5 }]);
  });

  it("costs a step no more than its two round trips, and only a direct connection keeps statements", async () => {
    const url = await newDatabase();
    for (const [way, keeps] of [
      [url, true],
      [pooled(url), false],
      [`${url}?pgbouncer=true`, false],
    ] as const) {
      const relay = await startRelay(way);
      const ledger = await open(relay.url);
      let trips = 0;
      relay.onRequest = () => (trips += 1);
      await ledger.transact(WRITING, step);
      expect(trips).toBe(2);
      expect((await ledger.read(() => count("pg_prepared_statements"))) > 0).toBe(keeps);
    }
  });
});

describe.skipIf(!hasPostgres)("few connections", () => {
  it("serve a burst far larger than the role's limit", async () => {
    const ledger = await open(await asNewRole(await newDatabase(), "CONNECTION LIMIT 2"));
    await Promise.all(Array.from({ length: 400 }, () => ledger.transact(WRITING, step)));
    expect(await rowsIn(ledger)).toBe(400);
  });

  it("keep a caller in the queue beyond its patience, for as long as the queue moves", async () => {
    const ledger = await open(`${await newDatabase()}?connection_limit=1&connect_timeout=1`);
    const slow = () => select(sql("SELECT pg_backend_pid() AS pid, pg_sleep(0.05)"));
    const answers = await Promise.all(
      Array.from({ length: 30 }, () => ledger.transact({ ...READ_ONLY, patience: 1 }, slow)),
    );
    expect(new Set(answers.map(([{ pid }]) => pid)).size).toBe(1);
  });

  it("are waited for while others hold them all, and the server's reason is given if none comes free", async () => {
    const url = await asNewRole(await newDatabase(), "CONNECTION LIMIT 1");
    const other = await connectTo(url);
    const impatient = Ledger.open(`${url}?connect_timeout=1`, { access: { ...READ_ONLY, patience: 1 } });
    await expect(impatient).rejects.toThrow("too many connections for role");

    const relay = await startRelay(url);
    const opening = open(relay.url);
    await vi.waitUntil(() => relay.links.length > 4, SOON);
    await other.end();
    expect(await rowsIn(await opening)).toBe(0);
  });

  it("are shared by a process that never rests with one that comes later", async () => {
    const url = await asNewRole(await newDatabase(), "CONNECTION LIMIT 1");
    const busy = await open(url);
    let isBusy = true;
    const load = (async () => {
      while (isBusy) await busy.transact(WRITING, step);
    })();
    const latecomer = await open(url).finally(() => (isBusy = false));
    await load;
    expect(await rowsIn(latecomer)).toBeGreaterThan(0);
  });
});

describe.skipIf(!hasPostgres)("a URL", () => {
  it("names a schema, whose ledger shares neither rows nor locks with the others", async () => {
    const url = await newDatabase();
    const [usual, staging] = [await open(url), await open(`${url}?schema=Staging-2`)];
    await usual.session(agentAccess("support"), () =>
      staging.transact({ ...agentAccess("support"), patience: 10 }, step),
    );
    expect([await rowsIn(usual), await rowsIn(staging)]).toEqual([0, 1]);
    expect(staging.location).toBe(`${usual.location}?schema=Staging-2`);
    expect(await staging.scrub()).toEqual([]);
    expect((await open(`${url}?schema=shadowgate&options=-csearch_path%3Dshadowgate`)).id).toBe(usual.id);
    await expect(Ledger.open(`${url}?schema=other`)).rejects.toMatchObject({ code: "not_found" });
  });

  it("leads to a database that its operator made read-only, and nothing is written", async () => {
    const url = await newDatabase();
    await open(url);
    await query(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET default_transaction_read_only = on`);
    await expect((await open(url)).transact(WRITING, step)).rejects.toThrow("read-only transaction");
  });

  it("names its database with `dbname` too", async () => {
    const [url, other] = [await newDatabase(), await newDatabase()];
    expect((await open(`${url}?dbname=${new URL(other).pathname.slice(1)}`)).id).toBe((await open(other)).id);
  });

  it.each([
    ["shema=staging", "unknown parameter `shema`"],
    ["currentSchema=staging", "unknown parameter `currentSchema`"],
    ["options=-csearch_path%3Dstaging", "?schema=NAME"],
    ["options=--search-path%3Dstaging", "?schema=NAME"],
    ["schema=", "`schema` that cannot be used"],
    ["schema=a%22b", "`schema` that cannot be used"],
    ["connection_limit=0", "`connection_limit`"],
    ["sslmode=required", "`sslmode` must be one of"],
  ])("is refused for %s", async (parameters, problem) => {
    const opening = open(`${await newDatabase()}?${parameters}`);
    await expect(opening).rejects.toMatchObject({ code: "invalid_input", message: expect.stringContaining(problem) });
  });

  it.each([
    ["off", ["off", "on"]],
    ["local", ["off", "on"]],
    ["remote_apply", ["remote_apply", "remote_apply"]],
  ])("leads to a database whose synchronous_commit of %s is raised or kept", async (configured, used) => {
    const url = await newDatabase();
    await query(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET synchronous_commit = ${configured}`);
    const ledger = await open(url);
    const level = (durable: boolean) =>
      ledger.transact(namedAccess("test", durable), () => select(sql("SHOW synchronous_commit")));
    expect([...(await level(false)), ...(await level(true))].map((row) => row.synchronous_commit)).toEqual(used);
  });
});
