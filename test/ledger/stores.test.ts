import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import pg from "pg";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { importRuns } from "../../src/gate/record/import.ts";
import { agentAccess, namedAccess } from "../../src/ledger/access.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { refresh } from "../../src/ledger/log/stream.ts";
import { Claims } from "../../src/ledger/queries/claims.ts";
import { casesWithRuns, runsOfCase } from "../../src/ledger/queries/runs.ts";
import { count, select, sql, type Work, write } from "../../src/ledger/stores/store.ts";
import { controlStream } from "../../src/ledger/streams/control.ts";
import { copyLedger } from "../../src/operations/copy-ledger.ts";
import { openSupport } from "../support/gate.ts";
import { onEveryLedger, rawSql } from "../support/ledgers.ts";
import { hasPostgres, usePostgres } from "../support/postgres.ts";

const WRITING = namedAccess("test", false);

async function open(url: string) {
  const ledger = await Ledger.open(url, { create: true });
  onTestFinished(() => ledger.close());
  return ledger;
}

const insert = (name: string) => write(sql("INSERT INTO streams (stream, seq, hash) VALUES (?, 1, '')", name));

async function* emptyRuns(length: number) {
  for (let n = 0; n < length; n++) yield { place: "test", case: `T-${n}`, calls: [] };
}

/** How many rows of a table PostgreSQL reads for some work. */
function* rowsRead(table: string, work: Work<unknown>) {
  const soFar = sql(
    "SELECT seq_tup_read + idx_tup_fetch AS rows FROM pg_stat_xact_user_tables WHERE relname = ?",
    table,
  );
  const [before] = yield* select<any>(soFar);
  yield* work;
  return (yield* select<any>(soFar))[0].rows - before.rows;
}

/** A way to the server on which a client falls silent once it has sent so many bytes. */
async function stallingAfter(url: string, bytes: number) {
  const address = new URL(url);
  const port = Number(address.port);
  const proxy = createServer((client) => {
    const server = connect(port, "127.0.0.1").on("error", () => {});
    server.pipe(client.on("error", () => {}));
    client.on("close", () => server.destroy());
    client.on("data", (chunk: Buffer) => {
      if (bytes > 0) server.write(chunk.subarray(0, bytes));
      bytes -= chunk.length;
    });
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  onTestFinished(() => void proxy.close());
  address.port = String((proxy.address() as AddressInfo).port);
  return address.href;
}

onEveryLedger("a store", (newLedger) => {
  it("takes each text of a list as it is", async () => {
    const ledger = await open(await newLedger());
    const names = ["", " a", "NULL", 'a","b', "a,b", "a\\", "a\\\\", "{a}", "é\n😀"];
    await ledger.transact(WRITING, function* () {
      for (const name of [...names, "a", "b"]) yield* insert(name);
    });
    const among = (list) =>
      ledger.read(() => select(sql("SELECT stream AS name FROM streams WHERE stream IN (?) ORDER BY stream", list)));
    expect(await among(names)).toEqual(names.map((name) => ({ name })));
    expect(await among([])).toEqual([]);
  });

  it("keeps nothing of a transaction whose statement or work fails, and takes the next", async () => {
    const ledger = await open(await newLedger());
    const failing = (fail: () => Generator<any>) =>
      ledger.transact(WRITING, function* () {
        yield* insert("first");
        yield* count("streams");
        yield* fail();
        // A connection has not met this statement yet, and never gets as far as preparing it.
        yield* write(sql("DELETE FROM notices"));
      });
    await expect(failing(() => insert("first"))).rejects.toMatchObject({ code: "ledger_unavailable" });
    await expect(failing(() => expect.unreachable("the work failed"))).rejects.toThrow("the work failed");
    expect(await ledger.read(() => count("streams"))).toBe(0);
    await failing(() => insert("second"));
    expect(await ledger.read(() => count("streams"))).toBe(2);
  });
});

describe.skipIf(!hasPostgres)("on PostgreSQL", () => {
  const postgres = usePostgres({ autovacuum: "off", fsync: "off" });

  it("an agent's lock is the one that every released version takes", async () => {
    const url = await postgres.database();
    const ledger = await open(url);
    const older = new pg.Client(url);
    await older.connect();
    onTestFinished(() => older.end());
    await older.query("SELECT pg_advisory_lock(4608069441229128310)");
    await expect(ledger.transact({ ...agentAccess("support"), patience: 10 }, () => count("streams"))).rejects.toThrow(
      "lock timeout",
    );
  });

  it("the server probes a silent connection, so that a machine that has vanished loses its locks", async () => {
    const ledger = await open(await postgres.database());
    const settings = sql("SELECT setting FROM pg_settings WHERE name LIKE 'tcp_keepalives%' ORDER BY name");
    const [probes, idle, interval] = (await ledger.read(() => select(settings))).map((row) => Number(row.setting));
    expect(idle + probes * interval).toBe(30);
  });

  it("a claim reads a few rows, even if the planner last saw the table empty", async () => {
    const url = await postgres.database();
    const ledger = await open(url);
    const tripwires = [
      { name: "rate", kind: "window", tools: ["pay"], among: ["pay", "deny"], window: 8, above: 0.9 },
      { name: "rare", kind: "window", tools: ["pay"], among: ["close"], window: 8, above: 0.5 },
      { name: "payout", kind: "total", tools: ["pay"], total: 1, per: 1 },
    ] as const;
    const claim = {
      agent: "support",
      requests: [{ tool: "pay", target: ["new"] }],
      tripwires,
      epoch: 0,
      refutedSince: 0,
    };
    const readByClaim = () => ledger.transact(agentAccess("support"), () => rowsRead("claims", Claims.load(claim)));

    await rawSql(url, "ANALYZE claims");
    // PostgreSQL settles on a plan at a statement's sixth use.
    for (let uses = 0; uses < 10; uses++) await readByClaim();
    await rawSql(
      url,
      "INSERT INTO claims SELECT 'support', n, n, 'pay', n, 0, n, '{}' FROM generate_series(1, 5000) n",
    );
    expect(await readByClaim()).toBe(9);
  });

  it("a writer does not inherit the plan that a reader made for an empty table", async () => {
    const url = await postgres.database();
    const ledger = await open(url);
    const readHead = () => refresh(controlStream(ledger, "support"));
    await rawSql(url, "ANALYZE streams");
    for (let uses = 0; uses < 10; uses++) await ledger.read(readHead);
    await rawSql(url, "INSERT INTO streams SELECT n, 1, '' FROM generate_series(1, 5000) n");
    expect(await ledger.transact(WRITING, () => rowsRead("streams", readHead()))).toBe(0);
  });

  it("a case's runs are found without reading the others, as a new ledger fills", async () => {
    const url = await postgres.database();
    const ledger = await open(url);
    const readByWriter = () => ledger.transact(WRITING, () => rowsRead("runs", runsOfCase("support", "7")));
    await readByWriter();
    await rawSql(url, "INSERT INTO runs SELECT n, 'support', 'r', n, 'shadow', n, '' FROM generate_series(1, 5000) n");
    expect(await readByWriter()).toBe(1);
  });

  it("a page of cases is listed without reading the rest, straight after an import or a copy", async () => {
    const [url, copyUrl] = [await postgres.database(), await postgres.database()];
    const { ledger, agent } = await openSupport({}, url);
    await rawSql(url, "ALTER TABLE runs SET (autovacuum_enabled = off)");
    await importRuns(ledger, agent.spec, emptyRuns(3_000));
    await copyLedger(ledger, copyUrl, "ann");
    for (const loaded of [ledger, await open(copyUrl)])
      expect(await loaded.read(() => rowsRead("runs", casesWithRuns("support", "", 500)))).toBeLessThan(510);
  });

  it("an import succeeds although another session keeps the table from being sampled", async () => {
    const url = await postgres.database();
    const { ledger, agent } = await openSupport({}, url);
    const admin = new pg.Client(url);
    await admin.connect();
    onTestFinished(() => admin.end());
    await admin.query("BEGIN; GRANT SELECT ON shadowgate.runs TO PUBLIC");
    await importRuns(ledger, agent.spec, emptyRuns(1_000));
    expect(await ledger.read(() => count("runs"))).toBe(1_000);
  });

  it("a process that freezes while it sends a large step loses the lock that a kill needs", async () => {
    const url = await postgres.database();
    const ledger = await open(url);
    const frozen = await open(await stallingAfter(url, 50_000));
    const withHash = (name: string, hash: string) => write(sql("INSERT INTO streams VALUES (?, 1, ?)", name, hash));
    const step = frozen.transact(agentAccess("support"), function* () {
      yield* select(sql("SELECT set_config('idle_in_transaction_session_timeout', '500', true)"));
      yield* withHash("small", "");
      yield* withHash("large", "x".repeat(100_000));
    });
    await expect(step).rejects.toThrow("idle-in-transaction timeout");
    expect(await ledger.transact(agentAccess("support"), () => count("streams"))).toBe(0);
  });

  it("a `query_timeout` in the URL leaves no timer to keep the process alive", async () => {
    const ledger = await open(`${await postgres.database()}?query_timeout=60000`);
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    await ledger.read(() => count("streams"));
    await expect(ledger.read(() => count("no_such_table"))).rejects.toThrow("no_such_table");
    await ledger.close();
    expect(vi.getTimerCount()).toBe(0);
  });
});
