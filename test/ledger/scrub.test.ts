import { join } from "node:path";
import Database from "better-sqlite3";
import { describe, expect, it, onTestFinished } from "vitest";
import { namedAccess } from "../../src/ledger/access.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { sql, write } from "../../src/ledger/stores/store.ts";
import { asNewRole, connectTo, hasPostgres, newDatabase, query } from "../support/postgres.ts";
import { scratch } from "../support/scratch.ts";

const ADDRESS = "erased-person@example.com";
const WRITING = namedAccess("test", true);

async function open(url: string) {
  const ledger = await Ledger.open(url, { create: true });
  onTestFinished(() => ledger.close());
  return ledger;
}

async function holdingAddress(url: string) {
  const ledger = await open(url);
  await ledger.transact(WRITING, function* () {
    for (const seq of [1, 2, 3])
      yield* write(sql("INSERT INTO events VALUES ('run/1', ?, 1, '', '', '', ?)", seq, ADDRESS));
  });
  return ledger;
}

const erase = (ledger: Ledger) => ledger.transact(WRITING, () => write(sql("UPDATE events SET payload = NULL")));
const isQuoted = async (url: string) =>
  JSON.stringify(await query(url, "SELECT pg_stats::text FROM pg_stats WHERE schemaname = 'shadowgate'")).includes(
    ADDRESS,
  );
/** As the server does to a ledger that an earlier version made. */
const sample = (url: string) =>
  query(url, "ALTER TABLE shadowgate.events ALTER payload SET STATISTICS -1; ANALYZE shadowgate.events");

it("a scrub of SQLite names a reader that keeps the log, and succeeds once it has gone", async () => {
  const file = join(scratch(), "ledger.db");
  const ledger = await holdingAddress(file);
  const reader = new Database(file).exec("BEGIN; SELECT * FROM events");
  await erase(ledger);
  expect(await ledger.scrub()).toEqual([expect.stringContaining("still using the log")]);
  reader.close();
  expect(await ledger.scrub()).toEqual([]);
});

describe.skipIf(!hasPostgres)("PostgreSQL", () => {
  it("never samples a payload", async () => {
    const url = await newDatabase();
    await holdingAddress(url);
    await query(url, "ANALYZE shadowgate.events");
    expect(await isQuoted(url)).toBe(false);
  });

  it("forgets at a scrub what it had sampled, and the ledger's prepared statements still run", async () => {
    const url = await asNewRole(await newDatabase());
    const ledger = await holdingAddress(url);
    await sample(url);
    await erase(ledger);
    expect(await isQuoted(url)).toBe(true);
    expect(await ledger.scrub()).toEqual([]);
    expect(await isQuoted(url)).toBe(false);
    await erase(ledger);
    await query(url, `UPDATE shadowgate.events SET payload = '${ADDRESS}'; ANALYZE shadowgate.events`);
    expect(await isQuoted(url)).toBe(false);
  });

  it("names the statistics and the dead rows that a role which owns no table must leave", async () => {
    const url = await newDatabase();
    await holdingAddress(url);
    await sample(url);
    const ledger = await open(await asNewRole(url, "IN ROLE pg_read_all_data, pg_write_all_data"));
    await erase(ledger);
    expect(await ledger.scrub()).toEqual([
      expect.stringMatching(/pg_stats may still quote.*must be owner/),
      expect.stringMatching(/dead rows, because VACUUM was refused/),
    ]);
  });

  it("names an older snapshot, of any role, that keeps the dead rows", async () => {
    const url = await newDatabase();
    const ledger = await holdingAddress(await asNewRole(url));
    const reader = await connectTo(url);
    await reader.query("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    await erase(ledger);
    expect(await ledger.scrub()).toEqual([expect.stringContaining("an older transaction")]);
    await reader.query("COMMIT");
    expect(await ledger.scrub()).toEqual([]);
  });
});
