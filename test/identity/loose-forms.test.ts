import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { compare } from "../../src/evidence/compare/outcome.ts";
import { identify } from "../../src/identity/call.ts";
import { conceal } from "../../src/identity/redaction.ts";
import { specOf } from "../evidence/support.ts";

const KEY = "a key for tests";

/** Whether two calls of a tool match, as the ledger keeps them, and whether the gate takes one for a repeat of the other. */
function judged(config, left, right) {
  const spec = specOf({ act: config });
  const tool = spec.tools.get("act");
  const [ours, theirs] = [left, right].map((args) => [{ tool: "act", ...conceal(tool, args, KEY) }] as any);
  const [first, second] = [left, right].map((args) => identify(tool, { tool: "act", args }, KEY).repeat![0]);
  return { matches: compare(spec, ours, theirs).outcome === "match", repeats: first === second };
}

const both = (isSame) => ({ matches: isSame, repeats: isSame });

describe("normalize", () => {
  const digits = 'value.replace("-", "")';

  it.each([
    ["case", "EUR", "eur", true],
    ["case", ["A", { b: "C" }], ["a", { b: "c" }], true],
    ["case", "a b", "a  b", false],
    ["space", " a \n b", "a b", true],
    ["space", "ab", "a b", false],
    [["case", "space"], " Elm  St", "elm st", true],
    ["number", "40.00", 40, true],
    ["number", "1,000", 1, false],
    ["number", "", 0, false],
    ["number", "9007199254740993", "9007199254740992", false],
    [digits, "555-0100", "5550100", true],
    [digits, "555-0100", "555-0101", false],
    ["value.map(each, each.id)", [{ id: 1, label: "a" }], [{ id: 1, label: "b" }], true],
  ])("%j: %j and %j are the same: %s", (steps, left, right, isSame) => {
    for (const more of [{}, { target: ["x"] }, { redact: ["x"] }]) {
      expect(judged({ ...more, compare: { normalize: { x: steps } } }, { x: left }, { x: right })).toEqual(
        both(isSame),
      );
    }
  });

  it("leaves a value that an expression fails on, or gives null for, equal only to itself", () => {
    const config = { compare: { normalize: { x: 'value.split(":")[1]' } } };
    expect(judged(config, { x: "a" }, { x: "b" })).toEqual(both(false));
    expect(judged(config, { x: "a" }, { x: "id:a" })).toEqual(both(false));
    expect(judged(config, { x: "a" }, { x: "a" })).toEqual(both(true));
    const lookup = { compare: { normalize: { x: '{"a": null, "b": null}[value]' } } };
    expect(judged(lookup, { x: "a" }, { x: "b" })).toEqual(both(false));
  });

  it("still takes 17 for a repeat of the text 17 when an expression takes only text", () => {
    expect(judged({ compare: { normalize: { x: digits } } }, { x: 17 }, { x: "17" }).repeats).toBe(true);
  });

  it("does not run an expression on the placeholder of a redacted value", () => {
    const config = { redact: ["x"], compare: { normalize: { x: "value.substring(0, 3)" } } };
    expect(judged(config, { x: "abcd" }, { x: "xyzd" })).toEqual(both(false));
  });

  it("applies a tolerance to the number that text spells", () => {
    const config = { compare: { normalize: { x: "number" }, tolerance: { x: 0.01 } } };
    expect(["40.01", "40.02"].map((x) => judged(config, { x }, { x: 40 }).matches)).toEqual([true, false]);
  });
});

describe("lists that move together", () => {
  const config = { compare: { unordered: [["from", "to"]] } };
  const lists = fc.record({
    from: fc.array(fc.constantFrom("a", "b"), { maxLength: 3 }),
    to: fc.array(fc.constantFrom("x", "y"), { maxLength: 3 }),
  });
  const rowsOf = ({ from, to }) => [0, 1, 2].map((at) => `${from[at]} ${to[at]}`).sort();
  const reshuffled = lists.chain(({ from, to }) =>
    fc.tuple(
      fc.constant({ from, to }),
      fc.record({
        from: fc.shuffledSubarray(from, { minLength: from.length }),
        to: fc.shuffledSubarray(to, { minLength: to.length }),
      }),
    ),
  );

  it.each([{}, { target: ["from", "to"] }, { redact: ["from", "to"] }, { redact: ["from.*"] }])(
    "are equal just when their rows are, whatever their lengths, with %j",
    (more) => {
      for (const [left, right] of fc.sample(reshuffled, { seed: 1, numRuns: 120 })) {
        const isSame = rowsOf(left).join() === rowsOf(right).join();
        expect(judged({ ...config, ...more }, left, right), JSON.stringify([left, right])).toEqual(both(isSame));
      }
    },
  );

  it("do not match crossed when only one of them is redacted", () => {
    const crossed = [
      ["a", "b"],
      ["b", "a"],
    ].map((from) => ({ from, to: ["x", "y"] }));
    expect(judged({ ...config, redact: ["from"] }, crossed[0], crossed[1])).toEqual(both(false));
  });

  it("keep their tolerances inside a list of objects", () => {
    const nested = { compare: { unordered: [["legs.*.sku", "legs.*.price"]], tolerance: { "legs.*.price.*": 0.1 } } };
    const legs = (sku, price) => ({ legs: [{ sku, price }] });
    expect(judged(nested, legs(["a", "b"], [1, 2]), legs(["b", "a"], [2.05, 1])).matches).toBe(true);
    expect(judged(nested, legs(["a", "b"], [1, 2]), legs(["b", "a"], [1, 2])).matches).toBe(false);
  });
});

it("takes a call that differs only in prose for a repeat", () => {
  expect(judged({ compare: { prose: ["text"] } }, { to: "a", text: "Yes" }, { to: "a", text: "No" })).toEqual(
    both(true),
  );
});
