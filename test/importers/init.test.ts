import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { loadConfig } from "../../src/config/load.ts";
import { draftConfig } from "../../src/importers/draft.ts";
import { looksLikeRead } from "../../src/importers/hints.ts";
import { shadowgate } from "../support/cli.ts";
import { scratch } from "../support/scratch.ts";
import { jsonLines } from "./read.ts";

test("init writes a config that loads, and never overwrites one", async () => {
  const cwd = scratch();
  const file = join(cwd, "shadowgate.yaml");
  expect(await shadowgate(["init", "--agent", "support"], { cwd })).toMatchObject({ code: 0 });
  expect([...loadConfig(file).agents.keys()]).toEqual(["support"]);

  const written = readFileSync(file, "utf8");
  expect(await shadowgate(["init"], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("already exists"),
  });
  expect(readFileSync(file, "utf8")).toBe(written);
});

test("init drafts every recorded tool as a write, with types that fit all its calls", async () => {
  const actions = [
    { tool: "getOrder", args: { id: "A17" } },
    { tool: "refund", args: { amount: 40, due: "2030-01-31", ref: 1, note: "2030-01-31", why: null } },
    { tool: "refund", args: { amount: 5, due: "2030-02-01", ref: "x", note: "late", items: [] } },
    { tool: "refund", args: "{broken" },
  ];
  const cwd = scratch({ "runs.jsonl": jsonLines([{ case: "T-1", actions }]) });
  expect((await shadowgate(["init", "--runs", "runs.jsonl", "--json"], { cwd })).json().tools).toEqual([
    "getOrder",
    "refund",
  ]);

  const text = readFileSync(join(cwd, "shadowgate.yaml"), "utf8");
  expect(parse(text).agents["my-agent"].tools).toEqual({
    getOrder: { effect: "write", args: { id: "string" } },
    refund: {
      effect: "write",
      args: { amount: "number", due: "date", ref: "any", note: "string", why: "any?", items: "array?" },
    },
  });
  expect(text.match(/\w+:\n.*looks like a read/g)).toEqual([expect.stringContaining("getOrder")]);
  expect(loadConfig(join(cwd, "shadowgate.yaml")).agents.get("my-agent").tools.size).toBe(2);
});

test("names and descriptions from other programs stay text in a draft", () => {
  const pieces = ["\n", "\r", "\u2028", " ", "#", ": ", "effect: read", "*a", "&a", "{", '"', "007", "true", "<<", "x"];
  const text = fc.string({ unit: fc.constantFrom(...pieces), minLength: 1, maxLength: 5 });
  fc.assert(
    fc.property(text, text, text, (name, arg, description) => {
      const args = new Map([[arg, { type: "string", optional: true }]]);
      const { tools } = parse(draftConfig("support", [{ name, args, description }])).agents.support;
      expect(tools).toEqual({ [name]: { effect: "write", args: { [arg]: "string?" } } });
    }),
    { numRuns: 300 },
  );
});

test("init marks text that is long, or named as a message, as prose", async () => {
  const long = "We have sent your parcel again, and it should be with you by the end of the week.";
  const args = { says: long, note: "Sent it again", text: "A17", sql: long, street: "12 Mill Lane, Upper Norton" };
  const cwd = scratch({ "runs.jsonl": jsonLines([{ case: "T-1", actions: [{ tool: "reply", args }] }]) });
  await shadowgate(["init", "--runs", "runs.jsonl"], { cwd });
  const { compare } = loadConfig(join(cwd, "shadowgate.yaml")).agents.get("my-agent").tools.get("reply");
  expect(compare.prose).toEqual([["note"], ["says"]]);
});

test("a name suggests a read only if it has no sign of a write", () => {
  const reads = `check_stock getOrder get_refund_status crm.search_people crm_find_person shop__list_items look_up_order
    is_member stats.daily_visits_count`.split(/\s+/);
  const writes = `check_in checkOut checkout cut_check get_or_open_ticket find_and_fix list_append save_search mark_read
    search.drop_index query reset_login_count verify_email refund`.split(/\s+/);
  expect([...reads, ...writes].filter(looksLikeRead)).toEqual(reads);
});
