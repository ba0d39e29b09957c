import { celList } from "@bufbuild/cel";
import fc from "fast-check";
import { describe, expect, it, vi } from "vitest";
import { compileExpression, RUN_VARIABLES } from "../../src/base/expression/expression.ts";
import { loadConfig } from "../../src/config/load.ts";
import { PolicyEngine } from "../../src/policy/engine.ts";
import { evaluate } from "../../src/policy/evaluate.ts";

const compile = (source) => compileExpression(source, RUN_VARIABLES);
const evaluated = (source, history, scope = {}) => compile(source).evaluate({ args: {}, ...scope }, history);
const lookup = (id, result?) => ({ tool: "lookup", args: { id }, result });
const TOTAL = 'latest("lookup", {"id": args.id}).total';
const totalOf = (id, history) => evaluated(TOTAL, history, { args: { id } });

describe("latest", () => {
  it("gives the newest result of that tool whose arguments include the match", () => {
    const history = [
      lookup("A", { total: 1 }),
      { tool: "lookup", args: { id: "A", verbose: true }, result: { total: 2 } },
      lookup("B", { total: 3 }),
      { tool: "other", args: { id: "A" }, result: { total: 4 } },
    ];
    expect(totalOf("A", history)).toEqual({ value: 2 });
    expect(evaluated('latest("lookup", {}).total', history)).toEqual({ value: 3 });
    history.push(lookup("A", { total: 5 }));
    expect(totalOf("A", history)).toEqual({ value: 5 });
  });

  it.each([
    [17, "17", true],
    ["caf\u00e9", "cafe\u0301", true],
    ["2030-01-31T10:00:00+01:00", "2030-01-31T09:00:00Z", true],
    [{ a: 1, b: null }, { a: 1 }, true],
    [17, "017", false],
    ["a", "A", false],
    ["A", null, false],
  ])("takes %j and %j for one value as a target does: %s", (earlier, id, isSame) => {
    expect(totalOf(id, [lookup(earlier, { total: 1 })]).value).toBe(isSame ? 1 : undefined);
  });

  it("fails with no such call, and does not fall back on an older one whose result was kept", () => {
    expect(totalOf("A", []).error).toBe("this run has no earlier call of `lookup` with this `id`");
    expect(totalOf("A", [lookup("A", { total: 1 }), lookup("A")]).error).toMatch(/no result on record/);
  });

  const text = '{"total": 40}';
  const message = { lc: 1, type: "constructor", id: ["ToolMessage"], kwargs: { content: text } };
  it.each([
    ["JSON text", text],
    ["MCP text", { content: [{ type: "text", text }], isError: false }],
    ["MCP structured content", { content: [{ type: "text", text: "Forty" }], structuredContent: { total: 40 } }],
    ["a Python MCP server's text", { content: [{ type: "text", text }], structuredContent: { result: text } }],
    ["a text part", { type: "text", text }],
    ["a LangChain message", message],
    ["a LangGraph command", { lg_name: "Command", update: { messages: [message] } }],
    ["content and an artifact", [text, { rows: [] }]],
  ])("reads %s as it does a plain object", (_, result) => {
    expect(totalOf("A", [lookup("A", result)])).toEqual({ value: 40 });
    expect(evaluated("history[0].result", [lookup("A", result)])).toEqual({ value: { total: 40 } });
  });

  it.each([
    [{ content: [{ type: "text", text }], title: "A page" }],
    [{ content: "words" }],
    [["a", { b: 1 }]],
    ["{not JSON"],
    ["[".repeat(500) + "]".repeat(500)],
  ])("leaves a result that is no wrapper as it is (%#)", (result) => {
    expect(evaluated('latest("lookup", {})', [lookup("A", result)])).toEqual({ value: result });
  });
});

describe("a redacted value", () => {
  const order = { total: 40, email: "[redacted]", cards: ["[redacted]"], note: "for [redacted]" };
  const history = [lookup("A", order), lookup("B", structuredClone(order))];

  it.each([
    'X.email != "a@example.com"',
    "X.email == X.email",
    "size(X.email) > 0",
    'X.note.contains("Ada")',
    '"4242" in X.cards',
    'X.cards.exists(card, card == "4242")',
    'X.cards[0] != ""',
    "X == history[1].result",
    '"%s".format([X])',
  ])("fails in %s", (source) => {
    for (const from of ["facts.order", "history[0].result", 'latest("lookup", {"id": "A"})']) {
      const { error } = evaluated(source.replaceAll("X", from), history, { facts: { order } });
      expect(error).toBe("it reads a value that is redacted");
    }
  });

  it("leaves the rest of its record readable", () => {
    expect(totalOf("A", history)).toEqual({ value: 40 });
    expect(evaluated('latest("lookup", {})', history)).toEqual({ value: order });
  });

  it("matches no call, and hides any older one", () => {
    const hidden = lookup("[redacted]", { total: 2 });
    expect(totalOf("[redacted]", [hidden]).error).toMatch(/redacted/);
    expect(totalOf("A", [lookup("A", { total: 1 }), hidden]).error).toMatch(/cannot be told apart by `id`/);
    expect(totalOf("A", [hidden, lookup("A", { total: 1 })])).toEqual({ value: 1 });
  });
});

describe("a macro over history", () => {
  it.each([
    'H.exists(c, c.tool == "a")',
    'H.exists(c, c.tool == "a" && c.args.id == args.id)',
    'H.exists(c, args.id == c.args.id && "a" == c.tool && c.result > 1.0)',
    'H.exists(c, c.tool == "a" && has(args.id) && c.args.id == args.id)',
    'H.exists(c, c.tool == "a" && has(c.args.id) == args.id)',
    'H.exists(c, c.tool == "a" || c.args.id == args.id)',
    'H.exists(c, c.tool != "a")',
    'H.all(c, c.tool != "a" || c.args.id != args.id)',
    'H.all(c, c.tool == "a")',
    'H.exists_one(c, c.tool == "a" && c.args.id == args.id)',
    'H.filter(c, c.tool == "a") + [1, 2]',
    'H.filter(c, c.tool == "a" && c.args.id == args.id)',
    'H.map(c, c.tool == "a", c.result)',
    '[{"id": 1.0}].exists(args, H.exists(c, c.tool == "a" && c.args.id == args.id))',
  ])("gives what going through every call would: %s", (source) => {
    // Only a macro over the bare variable is rewritten.
    const [quick, slow] = ["history", "[history][0]"].map((list) => compile(source.replace("H", list)));
    const args = fc.oneof(
      { weight: 5, arbitrary: fc.record({ id: fc.constantFrom("1", "2") }) },
      { weight: 1, arbitrary: fc.record({ id: fc.constantFrom(1, null, true, [1]) }, { requiredKeys: [] }) },
    );
    const call = fc.record({ tool: fc.constantFrom("a", "b"), args, result: fc.constantFrom(1, 2) });
    const property = fc.property(fc.array(call, { maxLength: 6 }), (calls) => {
      const history = [];
      for (const each of calls) {
        const scope = { args: each.args };
        expect(quick.evaluate(scope, history).value).toEqual(slow.evaluate(scope, history).value);
        history.push(each);
      }
    });
    fc.assert(property, { seed: 7, numRuns: 60 });
  });

  it("maps the longest run", () => {
    const history = Array.from({ length: 10_000 }, (_, id) => lookup(id, 1));
    expect(evaluated("9999.0 in history.map(c, c.args.id)", history)).toEqual({ value: true });
  });
});

it.each([
  `${TOTAL} == 1.0`,
  'history.exists(c, c.tool == "lookup")',
  'history.exists(c, c.tool == "lookup" && c.args.id == args.id && c.result.total == 1.0)',
  'history.all(c, c.tool != "refund" || c.args.id != args.id)',
  'size(history.filter(c, c.tool == "lookup")) > 0',
  'history[size(history) - 1].tool == "lookup"',
])("takes twice the steps for a run twice as long: %s", (source) => {
  const stepsFor = (length) => {
    const rule = compile(source);
    let steps = 0;
    const history = new Proxy([], {
      get(calls, key) {
        steps++;
        return calls[key];
      },
    });
    const loops = vi.spyOn(Object.getPrototypeOf(celList([])), "values");
    for (let id = 0; id < length; id++) {
      history.push(lookup(id, { total: 1 }));
      expect(rule.test({ args: { id } }, history)).toEqual({ value: true });
      history.push({ tool: "refund", args: { id } });
    }
    steps += loops.mock.contexts.reduce((sum, list) => sum + list.size, 0);
    loops.mockRestore();
    return steps;
  };
  expect(stepsFor(200) / stepsFor(100)).toBeCloseTo(2, 1);
});

describe("facts", () => {
  const refund = {
    facts: { room: "facts.order.total - facts.paid", order: 'latest("lookup", {"id": args.id})' },
    allow: "args.amount <= facts.room",
    exposure: "facts.room",
    summary: '"Refund %s of %s".format([args.amount, facts.order.total])',
  };
  const reply = { effect: "contact", recipient: "args.to", reply_to: "context.email" };
  const { tools } = loadConfig({ agents: { a: { tools: { lookup: { effect: "read" }, refund, reply } } } }).agents.get(
    "a",
  );
  const history = [lookup("A", { total: 40.5 })];
  const judged = (args, facts?) =>
    evaluate(tools.get("refund"), { agent: "a", tool: "refund", args, context: {}, facts }, history);

  it("are worked out in the order that they need, and returned with those that the call brought", () => {
    const facts = { paid: 10, order: { total: 40.5 }, room: 30.5 };
    expect(judged({ id: "A", amount: 30 }, { paid: 10 })).toMatchObject({ answer: "allow", exposure: 30.5, facts });
    expect(judged({ id: "A", amount: 31 }, { paid: 10 })).toMatchObject({ code: "denied", facts });
    expect(tools.get("refund").summary.evaluate({ args: { amount: 30 }, facts }).value).toBe("Refund 30 of 40.5");
  });

  it("that a call brings are not worked out again", () => {
    expect(judged({ id: "B", amount: 1 }, { paid: 0, order: { total: 7 } })).toMatchObject({ exposure: 7 });
  });

  it("block by name when they fail", () => {
    expect(judged({ id: "B", amount: 1 }, { paid: 0 })).toMatchObject({
      code: "expression_failed",
      reason: "fact `order` could not be worked out: this run has no earlier call of `lookup` with this `id`",
    });
    expect(judged({ id: "A", amount: 1 }).reason).toMatch(/^fact `room` .*paid/);
  });

  it("come with `reply_to`, where the case has an address", () => {
    const replied = (context) =>
      evaluate(tools.get("reply"), { agent: "a", tool: "reply", args: { to: "x" }, context });
    expect(replied({ email: "ada@example.com" }).replyTo).toBe("ada@example.com");
    expect(replied({})).toEqual({ answer: "allow", audits: [], recipients: ["x"] });
  });
});

it.each(["size(history) > 0", "facts.vip", 'latest("lookup", {}).ok'])("the bare kernel refuses %s", (when) => {
  expect(() => new PolicyEngine().addRule("a", { name: "r", action: "deny", when })).toThrow(
    /not a variable|none here/,
  );
});
