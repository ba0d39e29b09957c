import { join } from "node:path";
import Database from "better-sqlite3";
import { describe } from "vitest";
import { direct, hasPooler, hasPostgres, newDatabase, pooled, query } from "./postgres.ts";
import { scratch } from "./scratch.ts";

/** Declares a suite once for each kind of ledger. `newLedger` gives the location of an empty one. */
export function onBothLedgers(title: string, suite: (newLedger: () => Promise<string>) => void) {
  describe(`${title}, on SQLite`, () => suite(async () => join(scratch(), "ledger.db")));
  describe.skipIf(!hasPostgres)(`${title}, on PostgreSQL`, () => suite(newDatabase));
}

/** Declares a suite for both kinds of ledger, and once more for PostgreSQL behind a transaction pooler. */
export function onEveryLedger(title: string, suite: (newLedger: () => Promise<string>) => void) {
  onBothLedgers(title, suite);
  describe.skipIf(!hasPooler)(`${title}, through pgbouncer`, () => suite(async () => pooled(await newDatabase())));
}

/** Runs SQL on a ledger behind Shadowgate's back. */
export async function rawSql(url: string, sql: string): Promise<any[]> {
  if (url.startsWith("postgres://")) return query(`${direct(url)}?options=-csearch_path%3Dshadowgate`, sql);
  const database = new Database(url);
  try {
    const statement = database.prepare(sql);
    return statement.reader ? statement.all() : [statement.run()];
  } finally {
    database.close();
  }
}
