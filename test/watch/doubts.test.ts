import { describe, expect, it } from "vitest";
import { sqliteWith, sqlService } from "./support/sql-service.ts";

const SCHEMA = `
  CREATE TABLE keyed (id integer PRIMARY KEY, owner integer, v); CREATE TABLE keyless (id integer, owner integer, v);
  INSERT INTO keyed VALUES (1, 7, 'old'), (2, 7, 'old'), (3, 7, 'a'), (4, 8, 'old');
  INSERT INTO keyless SELECT * FROM keyed`;

function service(table = "keyed", v = "body.v", unchecked: string[] = []) {
  const row = { table, key: { owner: "params.owner" } };
  const contracts = [
    { ...row, write: "PUT /:owner", change: "update", values: { v }, unchecked },
    { ...row, write: "POST /:owner", change: "insert", values: { v } },
    { ...row, write: "DELETE /:owner", change: "delete" },
  ];
  return sqlService(sqliteWith(SCHEMA), { contracts });
}

it.each([
  ["PUT /8", { v: "a", note: "x" }],
  ["PUT /8?note=x", { v: "a" }],
])("doubts a field that only a lost first try sent: %s with %j", async (line, body) => {
  const { write, found } = await service();
  await write(line, body, "UPDATE keyed SET v = 'a' WHERE id = 4", { "x-status": "504" });
  await write("PUT /8", { v: "a" }, "SELECT 1");
  expect(await found()).toMatch(/^UNCERTAIN.*\.note.*\nUNCERTAIN/);
});

it.each([
  ["currency=EUR", "body.v", [], /^UNCERTAIN.*`query\.currency`/],
  ["currency=EUR", "body.v", ["query.currency"], /^CONFIRMED/],
  ["currency=EUR&force", "body.v", ["query"], /^CONFIRMED/],
  ["v=a", "body.v", [], /^UNCERTAIN.*`query\.v`/],
  ["v=a", "query.v", ["body.v"], /^CONFIRMED/],
  ["api_key=k&x-api-key=k&_method=put", "body.v", [], /^CONFIRMED/],
  ["hunter2hunter2", "body.v", [], /^UNCERTAIN.*`query\.\*`/],
  ["kQzXwPbnRtLmVcYa", "body.v", [], /^UNCERTAIN.*`query\.\*`/],
  ["kQzXwPbnRtLmVcYaHdFgJw==", "body.v", [], /^UNCERTAIN.*`query\.\*`/],
  ["force", "body.v", ["query.force"], /^CONFIRMED/],
])("judges the query %s, where %s is checked and %j is not", async (query, v, unchecked, finding) => {
  const { write, found } = await service("keyed", v, unchecked);
  await write(`PUT /8?${query}`, { v: "a" }, "UPDATE keyed SET v = 'a' WHERE id = 4");
  expect(await found()).toMatch(finding);
});

describe.each(["keyed", "keyless"])("a recheck in a %s table", (table) => {
  it.each([
    ["SELECT 1", /^CONFIRMED/],
    ["UPDATE $ SET v = 'old' WHERE id = 1", /^REFUTED.*wrong value/],
    ["UPDATE $ SET v = 'old' WHERE id = 2", /^REFUTED.*wrong value/],
    ["UPDATE $ SET v = 'old' WHERE id = 3", /^REFUTED.*wrong value/],
    ["DELETE FROM $ WHERE id = 2", /^REFUTED.*gone/],
  ])("reads every row under the key, after %s", async (sql, finding) => {
    const { run, write, found, foundAgain } = await service(table);
    await write("PUT /7", { v: "a" }, `UPDATE ${table} SET v = 'a' WHERE owner = 7`);
    expect(await found()).toMatch(/^CONFIRMED/);
    run(sql.replace("$", table));
    expect(await foundAgain()).toMatch(finding);
  });

  it.each([
    ["SELECT 1", /^CONFIRMED.*\nCONFIRMED/],
    ["UPDATE $ SET v = 'c' WHERE id = 5", /^REFUTED.*\nCONFIRMED/],
    ["DELETE FROM $ WHERE id = 5", /^REFUTED.*\nCONFIRMED/],
  ])("takes a later insert under the same key as no excuse, after %s", async (sql, finding) => {
    const { run, write, found, foundAgain } = await service(table);
    await write("POST /9", { v: "a" }, `INSERT INTO ${table} VALUES (5, 9, 'a')`);
    await write("POST /9", { v: "b" }, `INSERT INTO ${table} VALUES (6, 9, 'b')`);
    expect(await found()).toMatch(/^CONFIRMED.*\nCONFIRMED/);
    run(sql.replace("$", table));
    expect(await foundAgain()).toMatch(finding);
  });

  it.each([
    [false, /^REFUTED.*is back/],
    [true, /^CONFIRMED.*\nCONFIRMED/],
  ])("finds a deleted row under a new id, where the agent asked for it: %s", async (isAsked, finding) => {
    const { run, write, found, foundAgain } = await service(table);
    await write("DELETE /7", undefined, `DELETE FROM ${table} WHERE owner = 7`);
    expect(await found()).toMatch(/^CONFIRMED/);
    const insert = `INSERT INTO ${table} VALUES (9, 7, 'old')`;
    if (isAsked) await write("POST /7", { v: "old" }, insert).then(found);
    else run(insert);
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

it("doubts an update that gave the key to a row which had it only in another spelling", async () => {
  const contracts = [
    { write: "PUT /:v", table: "keyed", change: "update", key: { v: "params.v" }, values: { owner: 1 } },
  ];
  const { write, found } = await sqlService(sqliteWith(`${SCHEMA}; UPDATE keyed SET v = 7 WHERE id = 4`), {
    contracts,
  });
  await write("PUT /007", undefined, "UPDATE keyed SET v = '007', owner = 1 WHERE id = 4");
  expect(await found()).toMatch(/^UNCERTAIN.*`v`.*spelling/);
});
