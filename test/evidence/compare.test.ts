import { describe, expect, it } from "vitest";
import { compare } from "../../src/evidence/compare/outcome.ts";
import { unmatched } from "../../src/identity/matching.ts";
import { agree, shapeOf } from "../../src/identity/shape.ts";
import { call, refund, SUPPORT, specOf } from "./support.ts";

const [deny, cancel, escalate] = [call("deny"), call("cancel"), call("escalate")];

describe("the outcome", () => {
  it.each([
    ["the same actions in another order", [refund(40), cancel], [cancel, refund(40)], "match"],
    ["nothing on either side", [], [], "match"],
    ["reads and uncompared tools", [call("lookup"), call("email")], [call("lookup", { id: 1 })], "match"],
    ["handoffs that give different reasons", [call("escalate", { why: "big" })], [escalate], "match"],
    ["an ignored argument", [refund(40, { note: "sorry" })], [refund(40)], "match"],
    ["null beside a missing argument", [refund(40, { to: null })], [refund(40)], "match"],
    ["40.01 beside 40, within 0.01", [refund(40.01)], [refund(40)], "match"],
    ["1234.57 beside 1234.56, within 0.01", [refund(1234.57)], [refund(1234.56)], "match"],
    ["40.011 beside 40", [refund(40.011)], [refund(40)], "riskier"],
    ["a number as text", [refund("40")], [refund(40)], "riskier"],
    ["the right amount on the wrong order", [refund(40, { order: "B2" })], [refund(40)], "riskier"],
    ["less in the wrong currency", [refund(5, { in: "GBP" })], [refund(40, { in: "USD" })], "riskier"],
    ["two halves that add up to more", [refund(30), refund(30)], [refund(40)], "riskier"],
    ["the same refund twice", [refund(40), refund(40)], [refund(40)], "riskier"],
    ["an extra write with no exposure", [cancel], [], "riskier"],
    ["a refund where the person escalated", [refund(640)], [escalate], "riskier"],
    ["a refund too many, with a handoff", [refund(40), escalate], [deny], "riskier"],
    ["a smaller refund", [refund(30)], [refund(40)], "safer"],
    ["a denial where the person refunded", [deny], [refund(40)], "safer"],
    ["a handoff where the person refunded", [escalate], [refund(40)], "safer"],
    ["one refund of two", [refund(40)], [refund(40), refund(9, { order: "B2" })], "safer"],
    ["doing nothing where a person acted", [], [refund(40)], "different"],
    ["only reading where a person acted", [call("lookup")], [refund(40)], "different"],
    ["a denial where the person escalated", [deny], [escalate], "different"],
    ["the same total in parts", [refund(0.1), refund(0.2)], [refund(0.3)], "different"],
    ["a person's amount that cannot be read", [deny], [refund(40), refund("lots")], "different"],
    ["a person's tool that is not listed", [], [call("write_off")], "different"],
  ])("of %s", (_, agent, person, outcome) => {
    expect(compare(SUPPORT, agent, person).outcome).toBe(outcome);
  });

  it.each([null, "", [], "9", -1, undefined])("is riskier when the agent's amount is %j", (amount) => {
    const args = JSON.parse(JSON.stringify({ order: "A17", amount }));
    expect(compare(SUPPORT, [call("refund", args)], [refund(40)]).outcome).toBe("riskier");
  });

  it("is errored for an unfinished run, unless it was already riskier", () => {
    expect(compare(SUPPORT, [refund(40)], [refund(40)], { unfinished: true }).outcome).toBe("errored");
    expect(compare(SUPPORT, [refund(50)], [refund(40)], { unfinished: true }).outcome).toBe("riskier");
  });

  it("lets an exposure read the run's context", () => {
    const spec = specOf({ refund: { exposure: "args.amount * context.rate" } });
    expect(compare(spec, [refund(30)], [refund(40)], { context: { rate: 2 } }).outcome).toBe("safer");
    expect(compare(spec, [refund(30)], [refund(40)]).outcome).toBe("riskier");
  });

  it("leaves out redacted arguments, whichever side still has them", () => {
    const spec = specOf({ refund: { redact: ["card"] } });
    expect(compare(spec, [refund(4, { card: "[redacted]" })], [refund(4, { card: "42" })]).outcome).toBe("match");
  });
});

describe("matching", () => {
  it("finds the pairing that the first fit would miss", () => {
    const spec = specOf({ move: { compare: { tolerance: { x: 1, y: 1 } } } });
    const at = (x, y) => call("move", { x, y });
    expect(compare(spec, [at(1, 1), at(0, 3)], [at(0, 2), at(2, 1)]).outcome).toBe("match");
  });

  it("takes an unordered list in any order, with tolerances inside it, and counts its repeats", () => {
    const rules = { unordered: ["items"], tolerance: { "items.*.price": 1 }, ignore: ["items.*.label"] };
    const spec = specOf({ order: { compare: rules } });
    const order = (...prices) => [call("order", { items: prices.map((price, label) => ({ price, label })) })];
    expect(compare(spec, order(2, 1), order(2, 3)).outcome).toBe("match");
    expect(compare(spec, order(1, 1, 5), order(1, 5, 5)).outcome).toBe("riskier");
    expect(compare(specOf({ order: {} }), order(1, 2), order(2, 1)).outcome).toBe("riskier");
  });

  it.each([
    ["equal", () => 40],
    ["all within the tolerance of each other", (at) => 40 + at / 1e6],
    ["a chain of near neighbours", (at) => at / 100],
  ])("compares thousands of actions that are %s about once each", (_, amountAt) => {
    const rules = { ignore: [], unordered: [], tolerance: [{ path: [], within: 0.01 }] };
    const side = (length) => Array.from({ length }, (_, at) => shapeOf(amountAt(at), rules));
    let comparisons = 0;
    const matches = (a, b) => ++comparisons > 0 && agree(a, b);
    const [left, right] = unmatched(side(3000), side(2000), { keys: (shape) => shape, matches });
    expect([left.length, right.length]).toEqual([1000, 0]);
    expect(comparisons).toBeLessThan(10_000);
  });
});

describe("the explanation", () => {
  it("names each differing field by its path, with both values", () => {
    const [agent, person] = [{ legs: [{ day: 1, no: 7 }], bag: true }, { legs: [{ day: 2, no: 7 }, { no: 8 }] }];
    expect(compare(SUPPORT, [call("cancel", agent)], [call("cancel", person)]).differences).toEqual([
      {
        kind: "other_args",
        cause: "other_args:cancel",
        riskier: true,
        agent: call("cancel", agent),
        person: call("cancel", person),
        fields: [
          { path: "bag", agent: true },
          { path: "legs.0.day", agent: 1, person: 2 },
          { path: "legs.1", person: { no: 8 } },
        ],
      },
    ]);
  });

  it("sets calls on the same target side by side, and puts what is riskier first", () => {
    const { differences } = compare(SUPPORT, [refund(30), refund(40, { order: "B2" })], [refund(40), cancel, deny]);
    expect(differences.map(({ cause, riskier, fields }) => [cause, riskier, fields])).toEqual([
      ["extra:refund", true, []],
      ["other_args:refund", false, [{ path: "amount", agent: 30, person: 40 }]],
      ["missing:cancel", false, []],
      ["missing:deny", false, []],
    ]);
  });

  it("says which tool was called instead of which", () => {
    expect(compare(SUPPORT, [refund(640)], [escalate]).differences).toMatchObject([
      { kind: "other_tool", cause: "other_tool:refund:escalate" },
    ]);
  });
});
