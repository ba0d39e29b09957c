import { expect, it } from "vitest";
import { z } from "zod";
import { sampleOf } from "../../src/adapters/sample.ts";

const tree = z.object({
  name: z.string(),
  get children() {
    return z.array(tree);
  },
  get parent() {
    return z.union([tree, z.null()]);
  },
});

const SCHEMAS = {
  formats: z.object({ a: z.email(), b: z.uuid(), c: z.iso.datetime(), d: z.iso.date(), e: z.url(), f: z.ipv4() }),
  lengths: z.object({ long: z.string().min(30), short: z.string().max(2), list: z.array(z.int()).min(2) }),
  bounds: z.tuple([z.int().gt(7), z.number().gt(0).lt(0.5), z.int().negative(), z.int().min(11).multipleOf(5)]),
  choices: z.object({ status: z.enum(["paid", "failed"]), kind: z.literal("refund"), note: z.string().nullable() }),
  union: z.discriminatedUnion("ok", [
    z.object({ ok: z.literal(true), id: z.string() }),
    z.object({ ok: z.literal(0) }),
  ]),
  "union whose first branch has no sample": z.union([z.string().regex(/^re_\d+$/), z.int()]),
  record: z.record(z.string(), z.number()),
  recursion: tree,
};

it.each(Object.entries(SCHEMAS))("makes a value that zod accepts: %s", (_, schema) => {
  for (const target of ["draft-7", "draft-2020-12"] as const) {
    expect(schema.safeParse(sampleOf(z.toJSONSchema(schema, { target }) as any, "pay")).error).toBeUndefined();
  }
});

it("takes a default or an example only where it is valid, and leaves out what is optional", () => {
  const properties = {
    currency: { type: "string", default: "EUR" },
    id: { type: "string", pattern: "^re_\\d+$", examples: ["re_1"] },
    count: { type: "integer", minimum: 1, default: 0 },
    note: { type: "string" },
  };
  const sample = sampleOf({ type: "object", properties, required: ["currency", "id", "count"] }, "pay");
  expect(sample).toEqual({ currency: "EUR", id: "re_1", count: 1 });
});

it("joins the parts of allOf, through references", () => {
  const $defs = { named: { type: "object", properties: { name: { const: "x" } }, required: ["name"] } };
  const allOf = [{ $ref: "#/$defs/named" }, { properties: { n: { type: "integer" } }, required: ["n"] }];
  expect(sampleOf({ $defs, allOf }, "pay")).toEqual({ name: "x", n: 0 });
});

const widening = Object.fromEntries(
  Array.from({ length: 40 }, (_, n) => [n, { anyOf: [{ $ref: `#/$defs/${n + 1}` }, { $ref: `#/$defs/${n + 1}` }] }]),
);

it.each([
  ["a pattern", { type: "string", pattern: "^re_\\d+$" }],
  ["endless recursion", { type: "object", properties: { next: { $ref: "#" } }, required: ["next"] }],
  ["a reference to elsewhere", { $ref: "other.json" }],
  ["a billion items", { type: "array", minItems: 1e9 }],
  ["a trillion branches", { $defs: widening, $ref: "#/$defs/0" }],
])("asks for `simulate` when it meets %s", (_, schema) => {
  expect(() => sampleOf(schema, "issue_refund")).toThrow(/`issue_refund`\nhelp: give the tool a `simulate`/);
});
