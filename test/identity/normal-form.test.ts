import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { spellingOf, textForm } from "../../src/base/spelling.ts";
import { compare } from "../../src/evidence/compare/outcome.ts";
import { identify, isWithinTolerance } from "../../src/identity/call.ts";
import { definitionForm } from "../../src/identity/definition.ts";
import { EXACTLY, shapeOf } from "../../src/identity/shape.ts";
import { specOf } from "../evidence/support.ts";

describe("a text's normal form", () => {
  it.each([
    ["Zoe\u0308", "Zo\u00eb"],
    ["2030-01-31T12:00:00Z", "2030-01-31T13:00:00.000+01:00"],
    ["2030-01-31 23:30-0100", "2030-02-01T00:30:00Z"],
    ["2030-01-31T12:00:00.120Z", "2030-01-31t12:00:00.12z"],
  ])("is one for %s and %s", (a, b) => expect(textForm(a)).toBe(textForm(b)));

  it.each([
    ["2030-01-31T12:00:00", "2030-01-31T12:00:00Z"],
    ["2030-02-30T12:00:00Z", "2030-03-02T12:00:00Z"],
    ["2030-01-31T12:00:00.000001Z", "2030-01-31T12:00:00.000002Z"],
    ["2030-01-31T12:00:00+99:00", "2030-01-31T12:00:00+98:00"],
    ["A17", "a17"],
  ])("is two for %s and %s", (a, b) => expect(textForm(a)).not.toBe(textForm(b)));
});

it("spells a value just as its shape does", () => {
  fc.assert(fc.property(fc.jsonValue(), (value: any) => spellingOf(value) === shapeOf(value, EXACTLY).identity));
});

it("takes for a repeat every call that the comparison counts as equal", () => {
  const spec = specOf({ pay: { compare: { ignore: ["memo"], unordered: ["items"], tolerance: { amount: 0.5 } } } });
  const tool = spec.tools.get("pay");
  const call = fc
    .record(
      {
        amount: fc.constantFrom(1, 1.5, 2.1),
        memo: fc.constantFrom("a", "b", null),
        name: fc.constantFrom("Zoe\u0308", "Zo\u00eb"),
        items: fc.shuffledSubarray(["x", "y"], { minLength: 2 }),
        note: fc.constantFrom(null, "late"),
      },
      { requiredKeys: ["amount", "name", "items"] },
    )
    .map((args) => ({ tool: "pay", args }));
  const seen = new Set();
  fc.assert(
    fc.property(call, call, (a, b) => {
      const [first, second] = [a, b].map((each) => identify(tool, each, undefined));
      const isRepeat = first.repeat![0] === second.repeat![0] && isWithinTolerance(tool, first, second);
      seen.add(isRepeat);
      return isRepeat === (compare(spec, [a], [b]).outcome === "match");
    }),
  );
  expect(seen.size).toBe(2);
});

it("looks for a target under the digest that format 1 gave it, even where it is redacted", () => {
  const targetOf = (config, args) =>
    identify(specOf({ close: { once_per: "target", ...config } }).tools.get("close"), { tool: "close", args }, "key")
      .target;
  const byPath = "d92109de6b851156b71a6263a255e7cec7ecd713cc9db2c224dc35eaccb537bc";
  expect(targetOf({ target: ["id"] }, { id: "17" })).toContain(byPath);
  expect(targetOf({ target: ["id"], redact: ["id"] }, { id: 17 })!.indexOf(byPath)).toBeGreaterThan(0);
  expect(targetOf({}, { id: 17, note: null })).toContain(
    "5b077b12824b0c309df73daac303f69011b28c8b85a32c9c1fe4d3b7ced988d2",
  );
});

it("orders the sets of a schema, and no list whose order is meant", () => {
  const schema = (order) => ({
    required: order(["a", "b"]),
    properties: { default: { enum: order([1, 2]) }, b: { anyOf: order([{ type: order(["null", "string"]) }, {}]) } },
  });
  expect(definitionForm(schema((list) => list.toReversed()))).toEqual(definitionForm(schema((list) => list)));
  const meant = { default: { required: ["b", "a"] }, prefixItems: [{ type: "string" }, { type: "number" }] };
  expect(definitionForm(meant)).toEqual(meant);
});
