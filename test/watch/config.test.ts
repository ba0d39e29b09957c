import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { blocksOf } from "../support/docs.ts";
import { ROOT, scratch } from "../support/scratch.ts";

const [SQL, FHIR] = ["docs/watch.md", "docs/watch-fhir.md"].map((page) => blocksOf(page, "yaml")[0]);
const load = (text: string) => [...loadConfig(join(scratch({ "s.yaml": text }), "s.yaml")).agents.values()][0].watch;

describe("the `watch` section", () => {
  it("loads the manual's examples, with their defaults", () => {
    expect(load(SQL)).toMatchObject({
      store: "sqlite",
      host: undefined,
      holdMs: 2_000,
      settleMs: 2_000,
      recheckMs: 300_000,
    });
    expect(load(FHIR)).toMatchObject({ store: "fhir", host: "fhir.example.com", contracts: [{ closed: true }] });
  });

  it("has every key in the manual", () => {
    const { watch } = JSON.parse(readFileSync(join(ROOT, "schema.json"), "utf8")).properties.agents.additionalProperties
      .properties;
    const manual = ["watch", "watch-fhir"].map((page) => readFileSync(join(ROOT, `docs/${page}.md`), "utf8")).join();
    const keys = Object.keys({ ...watch.properties, ...watch.properties.contracts.items.properties });
    expect(keys.filter((key) => !manual.includes(`\`${key}\``))).toEqual([]);
  });

  it.each([
    ["order_id: params.order", "order_id: params.ordr", /s\.yaml:12:28.*no `:ordr`\nhelp: did you mean `order`/],
    ["[body.comment]", "[comment]", /did you mean `body.comment`/],
    ["[visits,", "[refunds,", /`refunds` is under `ignore`/],
    ["POST /orders", "GET /orders", /not a writing method/],
    ["          change: insert\n", "", /needs `change`/],
    ["shop.db", "mysql://db/shop", /neither a file's path nor/],
    ["http://127", "http://user:secret@127", /cannot have a user/],
    ["mode: sql", "mode: fhir", /of the other `mode`/],
  ])("refuses %j written as %j", (right, wrong, message) => {
    expect(() => load(SQL.replace(right, wrong))).toThrow(message);
  });
});
