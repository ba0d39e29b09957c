import pg from "pg";
import { describe, expect, it, onTestFinished } from "vitest";
import { agentAccess, namedAccess } from "../../src/ledger/access.ts";
import { loadClaims } from "../../src/ledger/claims.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { count, select, sql, write } from "../../src/ledger/store.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { hasPostgres, usePostgres } from "../support/postgres.ts";

const WRITING = namedAccess("test", false);

async function open(url: string) {
  const ledger = await Ledger.open(url, { create: true });
  onTestFinished(() => ledger.close());
  return ledger;
}

const insert = (name: string) => write(sql("INSERT INTO streams (name, seq, hash) VALUES (?, 1, '')", name));

onBothLedgers("a store", (newLedger) => {
  it("takes each text of a list as it is", async () => {
    const ledger = await open(await newLedger());
    const names = ["", " a", "NULL", 'a","b', "a,b", "a\\", "a\\\\", "{a}", "é\n😀"];
    await ledger.transact(WRITING, function* () {
      for (const name of [...names, "a", "b"]) yield* insert(name);
    });
    const among = (list) =>
      ledger.read(() => select(sql("SELECT name FROM streams WHERE name IN (?) ORDER BY name", list)));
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
  const postgres = usePostgres({ autovacuum: "off" });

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

  it("a claim reads a few rows, even if the planner last saw the table empty", async () => {
    const url = await postgres.database();
    const ledger = await open(url);
    const tripwires = [
      { name: "rate", kind: "window", tools: ["pay"], among: ["pay", "deny"], window: 8, above: 0.9 },
      { name: "payout", kind: "total", tools: ["pay"], total: 1, per: 1 },
    ] as const;
    const readSoFar = sql(
      "SELECT seq_tup_read + idx_tup_fetch AS rows FROM pg_stat_xact_user_tables WHERE relname = 'claims'",
    );
    const rowsRead = () =>
      ledger.transact(agentAccess("support"), function* () {
        const [before] = yield* select<any>(readSoFar);
        yield* loadClaims({ agent: "support", tool: "pay", tripwires, target: "new", epoch: 0, refutedSince: 0 });
        return (yield* select<any>(readSoFar))[0].rows - before.rows;
      });

    await rawSql(url, "ANALYZE claims");
    // PostgreSQL settles on a plan at a statement's sixth use.
    for (let uses = 0; uses < 10; uses++) await rowsRead();
    await rawSql(
      url,
      "INSERT INTO claims SELECT 'support', n, n, 'pay', n, 0, n, '{}' FROM generate_series(1, 5000) n",
    );
    expect(await rowsRead()).toBe(9);
  });
});
