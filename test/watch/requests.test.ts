import { describe, expect, it } from "vitest";
import { sqliteWith, sqlService } from "./support/sql-service.ts";

const SCHEMA = `
  CREATE TABLE t (id integer PRIMARY KEY, v text, n numeric); INSERT INTO t (id, v) VALUES (1, 'old');
  CREATE TABLE items (id integer PRIMARY KEY, owner integer, state text);
  INSERT INTO items VALUES (1, 1, 'open'), (2, 1, 'open'), (3, 2, 'open'), (4, 2, 'shut');
  CREATE TABLE tags (owner integer, tag text); INSERT INTO tags VALUES (1, 'a'), (1, 'b')`;
const PUT = { write: "PUT /t/:id", table: "t", change: "upsert", key: { id: "params.id" }, values: { v: "body.v" } };
const DELETE = { write: "DELETE /t/:id", table: "t", change: "delete", key: { id: "params.id" } };
const SAVE = "UPDATE t SET v = 'a';";
const FORM = { "content-type": "application/x-www-form-urlencoded" };

/** Sends one request to a service that answers it by running some SQL. */
async function judged(config: object, sql: string, [method, path, body, headers]: [string, string, unknown?, any?]) {
  const service = await sqlService(sqliteWith(SCHEMA), { contracts: [PUT, DELETE], ...config });
  await service.write(`${method} ${path}`, body, sql, headers);
  return { found: await service.found(), writes: service.report().writes };
}

describe("a request that can be read in two ways", () => {
  it.each<[string, string, Parameters<typeof judged>[2], RegExp]>([
    ["a JSON key given twice", SAVE, ["PUT", "/t/1", '{"v": "b", "\\u0076" : "a"}'], /^UNCERTAIN.*twice/],
    [
      "one key in two objects, and as a value",
      `UPDATE t SET v = '[{"v":"v"},{"v":{"v":1}}]'`,
      ["PUT", "/t/1", { v: [{ v: "v" }, { v: { v: 1 } }] }],
      /^CONFIRMED/,
    ],
    ["a form in Latin-1", "UPDATE t SET v = char(65533)", ["PUT", "/t/1", "v=%E9", FORM], /^UNCERTAIN.*UTF-8/],
    [
      "a GET that a header makes a delete",
      "DELETE FROM t",
      ["GET", "/t/1", undefined, { "X-HTTP-Method-Override": "DELETE" }],
      /^CONFIRMED.*deleted/,
    ],
    ["a GET that its query makes a delete", "", ["GET", "/t/1?a=b&_method=delete"], /^REFUTED/],
    ["a GET whose query makes it a delete in escapes", "", ["GET", "/t/1?%5Fmethod=%44ELETE"], /^REFUTED/],
    [
      "a GET with two overrides, of which the first is a read",
      "",
      ["GET", "/t/1?_method=DELETE", undefined, { "x-http-method": "GET" }],
      /^UNCERTAIN/,
    ],
    [
      "a PUT that a header makes a delete",
      "",
      ["PUT", "/t/1", { v: "old" }, { "x-http-method": "DELETE" }],
      /^REFUTED/,
    ],
    ["a PUT that poses as a read", SAVE, ["PUT", "/t/1", { v: "a" }, { "x-method-override": "GET" }], /^UNCERTAIN/],
  ])("judges %s", async (_, sql, request, finding) => {
    expect((await judged({}, sql, request)).found).toMatch(finding);
  });

  it("does not count a test for one field as a check of them all", async () => {
    const contracts = [{ ...PUT, values: { v: "'v' in body ? body.v : null" } }];
    const { found } = await judged({ contracts }, SAVE, ["PUT", "/t/1", { v: "a", currency: "EUR" }]);
    expect(found).toMatch(/^UNCERTAIN.*`body.currency`/);
  });
});

describe("a key that names several rows", () => {
  const shut = (owner: number) => [{ ...PUT, also: [{ table: "items", key: { owner }, values: { state: "'shut'" } }] }];
  const untag = [{ ...DELETE, table: "tags", key: { owner: "params.id" } }];
  const SHUT = `${SAVE} UPDATE items SET state = 'shut' WHERE`;

  it.each([
    ["confirms an `also` that reached them all", 1, `${SHUT} owner = 1`, /^CONFIRMED/],
    ["refutes an `also` that left one", 1, `${SHUT} id = 1`, /^REFUTED: row 2 of `items`/],
    ["doubts an `also` that found only some as stated", 2, SAVE, /^UNCERTAIN: row 3 of `items`/],
    ["confirms an `also` that added a row to a history", 1, `${SAVE} INSERT INTO items VALUES (5, 1, 'shut')`, /^CONF/],
  ])("%s", async (_, owner, sql, finding) => {
    expect((await judged({ contracts: shut(owner) }, sql, ["PUT", "/t/1", { v: "a" }])).found).toMatch(finding);
  });

  it.each([
    ["", /^CONFIRMED/],
    ["WHERE tag = 'a'", /^UNCERTAIN.*left as it was/],
  ])("judges DELETE %s in a table with no primary key", async (where, finding) => {
    expect((await judged({ contracts: untag }, `DELETE FROM tags ${where}`, ["DELETE", "/t/1"])).found).toMatch(
      finding,
    );
  });
});

describe("a secret", () => {
  const row = (write: string, v: string) => [{ ...PUT, write, key: { id: 1 }, values: { v } }];
  const STORE = "UPDATE t SET v = '424242'";

  it.each<[string, object, string, string, unknown?]>([
    ["a column of another name", { contracts: row("PUT /t", "body.password") }, STORE, "/t", { password: "424242" }],
    [
      "a field under `redact`",
      { contracts: row("PUT /t", "body.pin"), redact: ["body.pin"] },
      STORE,
      "/t",
      { pin: 424242 },
    ],
    [
      "a part of a field",
      { redact: ["body.v.pin"] },
      `UPDATE t SET v = '{"pin":424242}'`,
      "/t/1",
      { v: { pin: 424242 } },
    ],
    ["a step of the path", { contracts: row("PUT /reset/:token", "params.token") }, STORE, "/reset/424242"],
    ["a path with escapes", { contracts: row("PUT /clé/:token", "params.token") }, STORE, "/cl%C3%A9/424242"],
    [
      "JSON that is stored as text",
      {},
      `UPDATE t SET v = '{"api_key":"424242"}'`,
      "/t/1",
      { v: { api_key: "424242" } },
    ],
    [
      "a primary key under `redact`",
      { redact: ["t.id"] },
      "INSERT INTO t VALUES (424242, 'a', NULL)",
      "/t/424242",
      { v: "a" },
    ],
  ])("in %s is compared and not kept", async (_, config, sql, path, body) => {
    const { found, writes } = await judged(config, sql, ["PUT", path, body]);
    expect(found).toMatch(/^CONFIRMED/);
    expect(JSON.stringify(writes)).not.toContain("424242");
  });
});
