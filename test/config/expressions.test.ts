import { describe, expect, it } from "vitest";
import { load, refusal, withAgent } from "./support.ts";

describe("a name in an expression", () => {
  const withRule = (when, more = {}) =>
    withAgent(
      "tools: { refund: {}, add_note: {} }",
      `rules: [${JSON.stringify({ name: "r", action: "deny", when, ...more })}]`,
    );

  it.each([
    "tool == 'refnud'",
    "'refnud' != tool",
    "args.amount > 1 && !(tool in ['add_note', 'refnud'])",
    "tool in ['add_note'] + ['refnud']",
    "tool in {'add_note': 1, 'refnud': 2}",
    "['add_note', 'refnud'].exists(name, name == tool)",
    "args.lines.all(line, tool.lowerAscii() == 'refnud')",
  ])("is refused if no tool has it: %s", (when) => {
    expect(refusal(withRule(when))).toContain(
      "`refnud` is no tool that this expression applies to\nhelp: did you mean `refund`?",
    );
  });

  it.each(["startsWith", "endsWith", "contains", "matches"])("is refused if %s is true of no tool", (method) => {
    expect(refusal(withRule(`tool.${method}('pay')`))).toContain(`\`${method}("pay")\` is true of no tool`);
  });

  it("is refused if the expression is never evaluated for it", () => {
    expect(refusal(withRule("tool == 'refund'", { tools: ["add_note"] }))).toContain("`refund` is no tool");
    expect(refusal(withRule("agent == 'suport'"))).toContain("did you mean `support`?");
    for (const key of ["allow", "approve", "failed"]) {
      expect(refusal(withAgent(`tools: { a: { ${key}: tool == 'b' }, b: {} }`))).toContain("`b` is no tool");
    }
  });

  it.each([
    "tool in ['refund', 'add_note'] && agent == 'support'",
    "tool.matches('^add_') || tool.upperAscii() == 'REFUND'",
    "tool == args.name || tool in context.stopped || args.tool == 'other'",
    "args.names.exists(tool, tool == 'other')",
  ])("loads if it can fit: %s", (when) => {
    expect(load(withRule(when)).agents.get("support").tools.get("refund").rules).toHaveLength(1);
  });

  it("need fit only one of the places that share the expression", () => {
    const tools = "tools: { a: { allow: &shared \"tool == 'a' || agent == 'billing'\" }, b: { allow: *shared } }";
    expect(load(`${withAgent(tools)}  billing: { tools: { c: { allow: *shared } } }\n`).agents.size).toBe(2);
  });
});

describe("an exposure beside `redact`", () => {
  const config = (exposure, path) => withAgent(`tools: { pay: ${JSON.stringify({ exposure, redact: [path] })} }`);

  it.each([
    ["args.lines[0].amount", "lines.*.amount"],
    ["args['lines'][1]['amount']", "lines.1.amount"],
    ["args.lines[size(args.lines) - 1].amount", "lines.2.amount"],
    ["args.lines.map(l, l.amount)[0]", "lines.*.amount"],
    ["args.lines.filter(l, l.due)[0].amount", "lines.*.amount"],
    ["size(args.lines.filter(l, l.name == 'a'))", "lines.*.name"],
    ["args.lines.map(l, [l]).map(m, m[0].amount)[0]", "lines.*.amount"],
    ["(args.a + args.b)[0].amount", "b.*.amount"],
    ["([args.a] + [args.b])[1].amount", "b.amount"],
    ["(args.big ? args.a : args.b).amount", "b.amount"],
    ["{'k': args.order}.k.total", "order.total"],
    ["dyn(args).amount", "amount"],
    ["[args][0].amount", "amount"],
    ["args[args.field]", "amount"],
    ["args.map(key, args[key])[0]", "amount"],
    ["context.prices[args.drug]", "drug"],
    ["args.order.total", "order"],
    ["size(args.order)", "order"],
    ["has(args.order.rush) ? 2 : 1", "order"],
    ["size(args.order.map(key, 1))", "order"],
    ["'a' in args.names ? 2 : 1", "names.*"],
    ["size('%s'.format([args.order]))", "order.card"],
    ["args.amount", "result.amount"],
  ])("is refused where it could tell the value: %s with %s", (exposure, path) => {
    expect(refusal(config(exposure, path))).toContain("cannot be redacted");
  });

  it.each([
    ["args.lines.map(l, l.amount)[0]", "lines.*.name"],
    ["args.lines.filter(l, l.due)[0].amount", "lines.*.name"],
    ["args.lines[size(args.lines) - 1].amount", "lines.*.name"],
    ["size(args.lines)", "lines.*.name"],
    ["args.lines[0].amount", "lines.1.amount"],
    ["(args.big ? args.a : args.b).amount", "b.card"],
    ["'amount' in args && has(args.card) ? args.amount : 0.0", "card"],
    ["context.amount", "amount"],
  ])("loads where it cannot: %s with %s", (exposure, path) => {
    expect(load(config(exposure, path)).agents.get("support").tools.get("pay").exposure.source).toBe(exposure);
  });
});
