import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { CALL_VARIABLES, compileExpression } from "../../src/base/expression/expression.ts";
import { evaluate } from "../../src/policy/evaluate.ts";

const context = { limit: 300, amounts: [0, 40, 9999] };

const compiled = new Map();

function judge(kind, source, args) {
  if (!compiled.has(source)) compiled.set(source, compileExpression(source, CALL_VARIABLES));
  const when = compiled.get(source);
  const rule = { name: "rule", action: kind === "allow" ? "deny" : kind, when, negated: kind === "allow" };
  return evaluate({ rules: [rule] }, { agent: "support", tool: "issue_refund", args, context });
}

const NOT_NUMBERS = [null, "", " ", [], [40], {}, true, "NaN", "0x10", "1,5", NaN, Infinity, -Infinity, undefined];
const OPERATORS = ["<", "<=", ">", ">=", "==", "!="];

function comparisons(subject) {
  return [
    ...OPERATORS.flatMap((operator) =>
      ["0", "300.5", "9999", "-1", "context.limit", "100.0 * 3.0"].flatMap((number) => [
        `${subject} ${operator} ${number}`,
        `${number} ${operator} ${subject}`,
        `!(${subject} ${operator} ${number})`,
      ]),
    ),
    `${subject} in [0, 40, 9999]`,
    `!(${subject} in [0.0, 9999.0])`,
    `${subject} in context.amounts`,
    `[0, 9999].exists(each, each == ${subject})`,
    `(${subject} == 0) == (context.limit == 0)`,
  ];
}

function survivors(kind, sources, amounts) {
  const calls = [{}, ...amounts.map((amount) => ({ amount }))];
  return sources.flatMap((source) =>
    calls.filter((args) => judge(kind, source, args).code !== "expression_failed").map((args) => [source, args]),
  );
}

describe.each(["allow", "deny", "approve"])("a numeric %s rule", (kind) => {
  it("blocks an amount that is missing or no number, under every operator", () => {
    const sources = [...comparisons("args.amount"), "args.amount * 2.0 > 1", "-args.amount < 0"];
    expect(survivors(kind, sources, [...NOT_NUMBERS, "9999"])).toEqual([]);
  });

  it.each(["double", "int", "uint"])("blocks them through %s() too", (conversion) => {
    expect(survivors(kind, comparisons(`${conversion}(args.amount)`), NOT_NUMBERS)).toEqual([]);
  });

  it("evaluates for a real number", () => {
    for (const source of [...comparisons("args.amount"), ...comparisons("double(args.amount)")]) {
      expect(judge(kind, source, { amount: 40 }).code, source).not.toBe("expression_failed");
    }
  });
});

it("judges decimal text by its value only where the rule converts it", () => {
  expect(judge("allow", "double(args.amount) <= 300", { amount: "9999" }).code).toBe("denied");
  expect(judge("deny", "double(args.amount) > 300", { amount: "9999" }).code).toBe("denied");
  expect(judge("allow", "double(args.amount) <= 300", { amount: "12.50" }).answer).toBe("allow");
  expect(judge("allow", "double(args.amount) > 0", { amount: "1e999" }).code).toBe("expression_failed");
});

it("blocks when arithmetic gives no number", () => {
  expect(judge("deny", "args.amount / args.total > 0.5", { amount: 0, total: 0 }).code).toBe("expression_failed");
});

it("still lets a rule ask whether an amount is there", () => {
  const source = "!has(args.amount) || args.amount == null || args.amount <= 300";
  for (const args of [{}, { amount: undefined }, { amount: null }, { amount: 40 }]) {
    expect(judge("allow", source, args).answer).toBe("allow");
  }
  expect(judge("allow", source, { amount: "" }).answer).toBe("deny");
});

it("only marks the call when an audit rule fails", () => {
  expect(judge("audit", "args.amount > 100", { amount: null })).toMatchObject({ answer: "allow", audits: ["rule"] });
});

it("blocks a number that is looked for among texts", () => {
  const args = { account: 123, closed: ["123"] };
  expect(judge("deny", "args.account in args.closed", args).code).toBe("expression_failed");
});

describe("arithmetic", () => {
  const evaluated = (source, args = {}) => compileExpression(source, CALL_VARIABLES).evaluate({ args });

  it.each([
    ["1.1 * 100.0", 110],
    ["0.1 + 0.2", 0.3],
    ["0.3 - 0.1", 0.2],
    ["0.3 / 0.1", 3],
    ["int(19.99 * 100.0)", 1999],
    ["100.0 / 3.0 * 3.0 - 100.0", 0],
    ["-(1.0 / 49.0) * 49.0", -1],
    ["double('4.35') * 100.0", 435],
    ["[0.07, 0.57].map(each, each * 100.0)", [7, 57]],
    ["7 / 2 - 1", 2],
    ["'a' + 'b' + 'c'", "abc"],
    ["string(timestamp('2030-01-31T00:00:00Z') + duration('24h'))", "2030-02-01T00:00:00Z"],
  ])("gives the decimal answer: %s", (source, value) => {
    expect(evaluated(source)).toEqual({ value });
  });

  it.each(["1.0 / (1.0 / 0.0)", "1e308 * 10.0", "1.0 + 'a'", "1 / 0"])("fails on %s", (source) => {
    expect(evaluated(source).error).toBeTypeOf("string");
  });

  it("agrees with whole cents, at a limit and a cent past it", () => {
    const cents = fc.integer({ min: 0, max: 1e9 });
    fc.assert(
      fc.property(cents, cents, fc.integer({ min: 1, max: 99 }), (price, fee, count) => {
        const total = price * count + fee;
        const args = { price: price / 100, fee: fee / 100, count };
        const rule = "(args.price * args.count + args.fee) * 100.0 <= args.limit";
        expect(judge("allow", rule, { ...args, limit: total }).answer).toBe("allow");
        expect(judge("allow", rule, { ...args, limit: total - 1 }).code).toBe("denied");
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});
