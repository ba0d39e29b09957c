import { join } from "node:path";
import Database from "better-sqlite3";
import { describe, expect, it, onTestFinished } from "vitest";
import { scratch } from "../support/scratch.ts";
import { send, serve, watching } from "./support/harness.ts";

const SCHEMA = `PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
  CREATE TABLE keyed (id integer PRIMARY KEY, owner integer, v); CREATE TABLE keyless (id integer, owner integer, v);
  INSERT INTO keyed VALUES (1, 7, 'old'), (2, 7, 'old'), (3, 7, 'a'), (4, 8, 'old');
  INSERT INTO keyless SELECT * FROM keyed`;

/** A service that answers each write by running some SQL. */
async function service(table = "keyed", v = "body.v", unchecked: string[] = []) {
  const system = join(scratch(), "app.db");
  const db = new Database(system).exec(SCHEMA);
  onTestFinished(() => void db.close());
  const upstream = await serve(async (req, res) => {
    await req.toArray();
    db.exec(String(req.headers["x-sql"]));
    res.writeHead(Number(req.headers["x-status"])).end();
  });
  const row = { table, key: { owner: "params.owner" } };
  const contracts = [
    { ...row, write: "PUT /:owner", change: "update", values: { v }, unchecked },
    { ...row, write: "POST /:owner", change: "insert", values: { v } },
    { ...row, write: "DELETE /:owner", change: "delete" },
  ];
  const watch = await watching({ upstream, mode: "sql", system, contracts });
  const write = (line: string, body: unknown, sql: string, status = 200) => {
    const [method, path] = line.split(" ");
    return send(watch.url + path, method, body, { "x-sql": sql, "x-status": String(status) });
  };
  const lines = (writes) => writes.map(({ finding, reasons }) => `${finding}: ${reasons.join("; ")}`).join("\n");
  return {
    db,
    write,
    found: async () => lines(await watch.settled()),
    foundAgain: async () => lines(await watch.rechecked()),
  };
}

it("doubts a field that only a lost first try sent", async () => {
  const { write, found } = await service();
  await write("PUT /8", { v: "a", note: "x" }, "UPDATE keyed SET v = 'a' WHERE id = 4", 504);
  await write("PUT /8", { v: "a" }, "SELECT 1");
  expect(await found()).toMatch(/^UNCERTAIN.*body\.note.*\nUNCERTAIN/);
});

describe.each(["keyed", "keyless"])("a recheck in a %s table", (table) => {
  it.each([
    ["SELECT 1", /^CONFIRMED/],
    ["UPDATE $ SET v = 'old' WHERE id = 1", /^REFUTED.*wrong value/],
    ["UPDATE $ SET v = 'old' WHERE id = 2", /^REFUTED.*wrong value/],
    ["UPDATE $ SET v = 'old' WHERE id = 3", /^REFUTED.*wrong value/],
    ["DELETE FROM $ WHERE id = 2", /^REFUTED.*gone/],
  ])("reads every row under the key, after %s", async (sql, finding) => {
    const { db, write, found, foundAgain } = await service(table);
    await write("PUT /7", { v: "a" }, `UPDATE ${table} SET v = 'a' WHERE owner = 7`);
    expect(await found()).toMatch(/^CONFIRMED/);
    db.exec(sql.replace("$", table));
    expect(await foundAgain()).toMatch(finding);
  });

  it.each([
    [false, /^REFUTED.*is back/],
    [true, /^CONFIRMED.*\nCONFIRMED/],
  ])("finds a deleted row under a new id, where the agent asked for it: %s", async (isAsked, finding) => {
    const { db, write, found, foundAgain } = await service(table);
    await write("DELETE /7", undefined, `DELETE FROM ${table} WHERE owner = 7`);
    expect(await found()).toMatch(/^CONFIRMED/);
    const insert = `INSERT INTO ${table} VALUES (9, 7, 'old')`;
    if (isAsked) await write("POST /7", { v: "old" }, insert).then(found);
    else db.exec(insert);
    expect(await foundAgain()).toMatch(finding);
  });
});

it.each([
  ["size(body.items)", [], "1", /^UNCERTAIN.*body\.items/],
  ["size(body.items)", ["body.items"], "1", /^CONFIRMED/],
  ["has(body.items) ? body.items[0].sku : null", [], "'a'", /^UNCERTAIN.*body\.items\.\*\.count/],
  ["has(body.items) ? body.items : null", [], `'[{"sku":"a","count":2}]'`, /^CONFIRMED/],
])("counts a list as checked only if it is stored whole: %s, unchecked %j", async (v, unchecked, stored, finding) => {
  const { write, found } = await service("keyed", v, unchecked);
  await write("PUT /8", { items: [{ sku: "a", count: 2 }] }, `UPDATE keyed SET v = ${stored} WHERE id = 4`);
  expect(await found()).toMatch(finding);
});

it.each([
  ["PUT /008", { v: "a" }, "UPDATE keyed SET v = 'a' WHERE id = 4", /^UNCERTAIN.*`owner`.*spelling/],
  ["POST /009", { v: "a" }, "INSERT INTO keyed VALUES (5, 9, 'a')", /^UNCERTAIN.*spelling/],
  ["DELETE /007", undefined, "DELETE FROM keyed WHERE owner = 7", /^UNCERTAIN.*spelling/],
  ["PUT /008", { v: "a" }, "UPDATE keyed SET v = 'b' WHERE id = 4", /^REFUTED: wrong value: `v`/],
  ["PUT /8", { v: "007" }, "UPDATE keyed SET v = 7 WHERE id = 4", /^REFUTED: wrong value/],
  ["PUT /8", { v: 1234.5 }, "UPDATE keyed SET v = '1.234,50 ' || char(8364) WHERE id = 4", /^UNCERTAIN.*spelling/],
  ["PUT /8", { v: 40 }, "UPDATE keyed SET v = '-$40.00' WHERE id = 4", /^REFUTED: wrong value/],
])("judges the spelling of %s with %j, after %s", async (line, body, sql, finding) => {
  const { write, found } = await service();
  await write(line, body, sql);
  expect(await found()).toMatch(finding);
});
