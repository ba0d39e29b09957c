import { describe, expect, it } from "vitest";
import { CALL_VARIABLES, compileExpression } from "../../src/base/expression/expression.ts";
import { evaluate } from "../../src/policy/evaluate.ts";
import { areListed } from "../../src/policy/recipients.ts";

function judge(policy, args) {
  return evaluate({ rules: [], ...policy }, { agent: "support", tool: "act", args, context: {} });
}

describe("declared arguments", () => {
  const declaring = (type, optional = false) => ({ args: new Map([["value", { type, optional }]]) });

  it.each([
    ["string", ["", "a"], [1, []]],
    ["number", [0, -1.5], ["1", NaN, true]],
    ["integer", [3], [3.5, 2 ** 53, "3"]],
    ["boolean", [false], [0, "true"]],
    ["date", ["2028-02-29"], ["2030-02-29", "2030-1-1", "2030-01-31T09:00Z"]],
    ["array", [[]], [{}, "[]"]],
    ["object", [{}], [[]]],
    ["any", [0, "", [], {}], []],
  ])("of type %s take %j and not %j", (type, good, bad) => {
    for (const value of good) expect(judge(declaring(type), { value }).answer).toBe("allow");
    for (const value of [...bad, null, undefined]) expect(judge(declaring(type), { value }).code).toBe("invalid_args");
  });

  it("may be missing or null when optional", () => {
    for (const args of [{}, { value: null }]) expect(judge(declaring("number", true), args).answer).toBe("allow");
  });

  it("block any other argument", () => {
    expect(judge(declaring("number"), { value: 1, more: 2 }).reason).toBe("`more` is not a declared argument");
  });
});

describe("an exposure", () => {
  const policy = { exposure: compileExpression("args.amount", CALL_VARIABLES) };

  it.each([0, 40.5])("of %d is measured", (amount) => {
    expect(judge(policy, { amount })).toMatchObject({ answer: "allow", exposure: amount });
  });

  it.each([[-1], [NaN], [Infinity], ["40"], [null], [[]], [undefined]])("of %s blocks", (amount) => {
    expect(judge(policy, { amount }).code).toBe("invalid_exposure");
  });
});

describe("recipients", () => {
  const policy = { recipient: compileExpression("args.to", CALL_VARIABLES) };
  const list = ["*@example.com", "+15550100"];

  it("are one text or a list of texts, and anything else blocks", () => {
    expect(judge(policy, { to: "a@example.com" }).recipients).toEqual(["a@example.com"]);
    expect(judge(policy, { to: ["a", "b"] }).recipients).toEqual(["a", "b"]);
    for (const to of [undefined, null, 5, ["a", 5], [["a"]]]) expect(judge(policy, { to }).answer).toBe("deny");
  });

  it.each(["ana@example.com", "Ana.O'Neil+x@EXAMPLE.com", "+15550100"])("include %s", (address) => {
    expect(areListed([address], list)).toBe(true);
  });

  it.each([
    "a@other.test,b@example.com",
    "a@other.test b@example.com",
    "a@other.test\nb@example.com",
    "a@example.com\n",
    "a@example.com.other.test",
    "a@sub.example.com",
    "a@exampleXcom",
    "a%other.test@example.com",
    "Ana <a@example.com>",
    `${"a".repeat(400)}@example.com`,
    "15550100",
    "",
  ])("do not include %j", (address) => {
    expect(areListed([address], list)).toBe(false);
  });

  it("must all be listed, and there must be one", () => {
    expect(areListed(["a@example.com", "b@other.test"], list)).toBe(false);
    expect(areListed([], list)).toBe(false);
    expect(areListed(["a@example.com"], [])).toBe(false);
  });
});
