import { statSync } from "node:fs";
import pg from "pg";
import { describe, expect, it } from "vitest";
import { hasPostgres, query, usePostgres } from "../support/postgres.ts";
import { until } from "./support/harness.ts";
import { type Sql, sqliteWith, sqlService } from "./support/sql-service.ts";

const cluster = usePostgres({ wal_level: "logical", fsync: "off" });

const contracts = [{ write: "POST /", table: "t", change: "upsert", key: { id: "body.id" }, values: { v: "body.v" } }];

async function over(database: Sql, config = {}) {
  const service = await sqlService(database, { contracts, ...config });
  return { ...service, write: (sql: string, v: unknown = "a") => service.write("POST /", { id: 1, v }, sql) };
}

const T = "CREATE TABLE t (id integer PRIMARY KEY, v text, big text);";
const SAVE = "INSERT INTO t (id, v) VALUES (1, 'a');";

describe("SQLite", () => {
  it.each([
    [
      "a change of case in a NOCASE column",
      "CREATE TABLE s (x COLLATE NOCASE); INSERT INTO s VALUES ('a')",
      `${SAVE} UPDATE s SET x = 'A'`,
      /^REFUTED/,
    ],
    [
      "a change to a long integer",
      "CREATE TABLE s (x); INSERT INTO s VALUES (9007199254740992)",
      `${SAVE} UPDATE s SET x = x + 1`,
      /^REFUTED/,
    ],
    [
      "a change to a blob",
      "CREATE TABLE s (x); INSERT INTO s VALUES (zeroblob(99))",
      `${SAVE} UPDATE s SET x = randomblob(99)`,
      /^REFUTED/,
    ],
    [
      "a delete from a table with no rowid",
      `CREATE TABLE "s s" (x, y, PRIMARY KEY (x, y)) WITHOUT ROWID; INSERT INTO "s s" VALUES (1, 'b')`,
      `${SAVE} DELETE FROM "s s"`,
      /^REFUTED.*deleted/,
    ],
    [
      "a replaced row",
      "INSERT INTO t (id, v) VALUES (1, 'old')",
      "REPLACE INTO t (id, v) VALUES (1, 'a')",
      /^CONFIRMED/,
    ],
    ["an upsert that finds its row as sent", SAVE, "SELECT 1", /^CONFIRMED.*already/],
    ["a change of schema", "", `${SAVE} CREATE TABLE s (x)`, /^UNCERTAIN.*schema/],
    ["a contract's table that is missing", "DROP TABLE t", "SELECT 1", /^UNCERTAIN.*no table `t`/],
  ])("judges %s", async (_, schema, sql, finding) => {
    const { write, found } = await over(sqliteWith(T + schema));
    await write(sql);
    expect(await found()).toMatch(finding);
  });

  it("lets the log restart while windows stay open", async () => {
    const database = sqliteWith(`${T} CREATE TABLE s (x)`);
    const { write } = await over(database, { ignore: ["s"] });
    for (let count = 0; count < 100; count += 1)
      await write("DELETE FROM s; INSERT INTO s VALUES (randomblob(3000000))");
    expect(statSync(`${database.system}-wal`).size).toBeLessThan(270_000_000);
  });
});

describe.skipIf(!hasPostgres).each([true, false])("PostgreSQL, with logical decoding: %s", (isDecoded) => {
  async function open(schema: string) {
    const url = await cluster.database();
    const role = `watch_${url.slice(-12)}`;
    await query(
      url,
      `${T} ${schema}; CREATE ROLE ${role} LOGIN ${isDecoded ? "REPLICATION" : ""}; GRANT pg_read_all_data TO ${role}`,
    );
    const watch = await over({ system: url.replace("//postgres@", `//${role}@`), run: (sql) => query(url, sql) });
    return { ...watch, database: url };
  }
  const typed = (type: string) => `ALTER TABLE t ALTER v TYPE ${type} USING NULL`;
  const save = (literal: string) => `INSERT INTO t (id, v) VALUES (1, ${literal})`;
  const LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)";

  it.each<[string, string, string, RegExp, unknown?]>([
    ["quotes and brackets in text", "", save("'it''s v[text]:''\n'"), /^CONFIRMED/, "it's v[text]:'\n"],
    ["a numeric", typed("numeric(9, 2)"), save("40"), /^CONFIRMED/, 40],
    ["a numeric that was rounded", typed("numeric(9, 2)"), save("40.005"), /^REFUTED/, 40.005],
    [
      "a time in another zone",
      typed("timestamptz"),
      save("'2030-01-31 09:00Z'"),
      /^CONFIRMED/,
      "2030-01-31T10:00:00+01:00",
    ],
    ["the spelling of money", typed("money"), save("1234.5"), /^UNCERTAIN.*spelling/, 1234.5],
    ["the spelling of other money", typed("money"), save("1250"), /^REFUTED/, 12.5],
    ["the spelling of money in brackets", typed("money"), save("-40"), /^UNCERTAIN.*spelling/, "(40.00)"],
    ["the spelling of an interval", typed("interval"), save("'PT90M'"), /^UNCERTAIN.*spelling/, "PT90M"],
    [
      "the spelling of an interval that was there",
      `${typed("interval")}; ${save("'1 hour'")}`,
      "SELECT 1",
      /^UNCERTAIN.*spelling/,
      3600,
    ],
    ["an interval in the server's spelling", typed("interval"), save("'2 days'"), /^CONFIRMED/, "2 days"],
    ["the spelling of another interval", typed("interval"), save("'9 hours'"), /^REFUTED: wrong value/, "PT90M"],
    ["text that spells no interval", typed("interval"), save("'1 day'"), /^REFUTED: wrong value/, "soon"],
    ["the spelling of a time", typed("time"), save("'21:30'"), /^UNCERTAIN.*spelling/, "9:30 PM"],
    ["the spelling of another time", typed("time"), save("'21:30'"), /^REFUTED/, "09:30"],
    ["an array", typed("integer[]"), save("'{1,2}'"), /^CONFIRMED/, [1, 2]],
    ["JSON", typed("jsonb"), save(`'{"b": [1.50], "a": true}'`), /^CONFIRMED/, { a: true, b: [1.5] }],
    [
      "a large value that did not change",
      `INSERT INTO t VALUES (1, 'old', ${LARGE})`,
      "UPDATE t SET v = 'a'",
      /^CONFIRMED/,
    ],
    ["a write in a savepoint", "", `BEGIN; SAVEPOINT s; ${SAVE} COMMIT`, /^CONFIRMED/],
    [
      "an asynchronous side write",
      'CREATE TABLE "S s" ("x y" integer PRIMARY KEY)',
      `SET synchronous_commit = off; ${SAVE} INSERT INTO "S s" VALUES (1)`,
      /^REFUTED: side write/,
    ],
    [
      "a side write to an unlogged table",
      "CREATE UNLOGGED TABLE s (x integer PRIMARY KEY)",
      `${SAVE} INSERT INTO s VALUES (1)`,
      /^REFUTED: side write/,
    ],
    [
      "a delete from a table with no key",
      "CREATE TABLE s AS SELECT 1 AS x",
      `${SAVE} DELETE FROM s`,
      /^REFUTED.*deleted/,
    ],
    ["a truncation", "CREATE TABLE s AS SELECT 1 AS x", `${SAVE} TRUNCATE s`, /^UNCERTAIN.*truncated/],
  ])("judges %s", async (_, schema, sql, finding, value) => {
    const { write, found } = await open(schema);
    await write(sql, value);
    expect(await found()).toMatch(finding);
  });

  it("does not block ALTER TABLE, and holds no snapshot while only a recheck waits", async () => {
    const { write, found, database } = await open("");
    await write(SAVE);
    expect(await found()).toMatch(/^CONFIRMED/);
    const held = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'";
    await until(async () => (await query(database, held)).length === 0);
    expect((await write("SET lock_timeout = '20s'; ALTER TABLE t ADD extra text")).status).toBe(200);
  });

  it("dates a change by when it committed, not by when it began", async () => {
    const { write, found, database } = await open("CREATE TABLE s (x integer PRIMARY KEY)");
    const other = new pg.Client(database);
    await other.connect();
    await other.query("BEGIN; INSERT INTO s VALUES (1)");
    await write(SAVE);
    await other.query("COMMIT").finally(() => other.end());
    expect(await found()).toMatch(/^REFUTED: side write/);
  });
});
