import { describe, expect, it } from "vitest";
import { CALL_VARIABLES, compileExpression } from "../../src/base/expression/expression.ts";
import { isFailure } from "../../src/base/failed.ts";

const compile = (source) => compileExpression(source, CALL_VARIABLES);

describe("an expression", () => {
  it.each([
    ["args.amount > 1 and true", "is not valid CEL"],
    ["amount > 1", "`amount` is not a variable here\nhelp: if it is an argument, write `args.amount`"],
    ["args.note.includes('a')", "`includes` is not a CEL function"],
    ["_check(args.note)", "`_check` is not a CEL function"],
    ["contains(args.note, 'a')", "`contains` is a method, not a function\nhelp: write `value.contains(…)`"],
    ["args.lines.all(line, startsWith(line, 'a'))", "`startsWith` is a method, not a function"],
    ["args.amount.double() > 1", "`double` is a function, not a method"],
    ["args.note.contains('a', 'b')", "`contains` takes 1 argument, but is given 2"],
    ["size() > 1", "`size` takes 1 argument, but is given 0"],
    ["args.note.size(1) > 1", "`size` takes 0 arguments, but is given 1"],
    ["timestamp(args.at).getHours('UTC', 'UTC') > 1", "takes 0 or 1 arguments"],
    ["exists(args.lines, line, line > 1)", "write it as in `args.lines.exists(line, …)`"],
    ["args.lines.all(line)", "`all` cannot be called this way"],
    ["has(args['note'])", "write it as in `has(args.memo)`"],
    ["args.amount + 1 > 2", "write `1.0`"],
    ["args.count % 2 == 0", "convert the left side with `int(…)`"],
    [`args.a == "${"a".repeat(4000)}"`, "longer than 4000 characters"],
  ])("that could never work is refused at once (%#)", (source, message) => {
    expect(() => compile(source)).toThrow(message);
  });

  it("is a condition only if it gives true or false", () => {
    expect(compile("args.flag").test({ args: { flag: false } })).toEqual({ value: false });
    expect(compile("args.flag").test({ args: { flag: "yes" } }).error).toBe("it gives a string, not true or false");
    expect(compile("args.flag").test({ args: {} }).error).toContain("flag");
  });

  it("reads a key named `constructor` as any other", () => {
    expect(compile("size(args) == 1 && args.constructor == 1").test({ args: { constructor: 1 } }).value).toBe(true);
    expect(compile("has(args.constructor)").test({ args: {} }).value).toBe(false);
  });

  it("lists the paths it reads, without loop variables", () => {
    const { reads } = compile('args.items.all(item, item.price < context["limit"]) && type(args.a[0].b) == string');
    expect(reads.map((path) => path.join("."))).toEqual(["args.items", "context.limit", "args.a.0.b"]);
  });

  it("says `failed` only when it gives true", () => {
    const tool = { failed: compileExpression('result.startsWith("Error")', ["result"]) };
    const failures = ["Error: no", "done", { error: 1 }, null, undefined].map((result) => isFailure(tool, {}, result));
    expect(failures).toEqual([true, false, false, false, false]);
  });
});

describe("the normal form", () => {
  it("ignores spacing and comments", () => {
    expect(compile("args.amount>=1.5 // the floor\n&&  !args.vip").normalForm).toBe(
      compile("args.amount >= 1.5 && !args.vip").normalForm,
    );
  });

  it.each([
    ['"a b"', '"a  b"'],
    ['"https://a.test"', '"https://b.test"'],
    ['"a\\" // b"', '"a\\" // c"'],
    ["r'\\' + ' a'", "r'\\' + '  a'"],
    ['"""a " b"""', '"""a "  b"""'],
  ])("keeps what is inside text: %s is not %s", (one, other) => {
    expect(compile(`args.a == ${one}`).normalForm).not.toBe(compile(`args.a == ${other}`).normalForm);
  });
});

describe("what an expression reads", () => {
  const context = { a: { b: 1, c: 2 }, key: "c", list: [3, 4], "x.y": 5 };

  // An expression is shown only what it reads, so a path that was left out would give a wrong value here.
  it.each([
    ["context.a.b + context.a[context.key]", 3, ["context.a.b", "context.a", "context.key"]],
    ["size(context) + size(context.a)", 6, ["context", "context.a"]],
    ["(true ? context.a : context).c", 2, ["context.a", "context"]],
    ["[context].map(each, each.a.c)", [2], ["context"]],
    ["context.list.map(context, context)", [3, 4], ["context.list"]],
    ["context.list.map(x, x + context.a.b)", [4, 5], ["context.list", "context.a.b"]],
    ["{'k': context.a}.k.b", 1, ["context.a"]],
    ["has(context.a.c) && !has(context.a.d)", true, ["context.a.c", "context.a.d"]],
    ["'key' in context", true, ["context"]],
    ["context.list[true]", 4, ["context.list"]],
    ["context['x.y']", 5, ["context.x.y"]],
    ["strings.quote(context.key)", '"c"', ["context.key"]],
  ])("covers all that its value depends on: %s", (source, value, paths) => {
    const expression = compile(source);
    expect(expression.evaluate({ context })).toEqual({ value });
    expect(expression.reads.map((path) => path.join("."))).toEqual(paths);
  });

  it("leaves the rest of the caller's objects alone", () => {
    const given = { region: "eu", session: {} };
    given.session.owner = given;
    expect(compile("context.region == 'eu'").test({ context: given })).toEqual({ value: true });
  });
});

describe("a key whose value is null", () => {
  const args = JSON.parse(
    '{"a": null, "in": {"b": null}, "list": [null, {"c": null}], "sums": [1], "constructor": null, "__proto__": null}',
  );

  it.each([
    "'a' in args && has(args.a) && args.a == null && args['a'] == null",
    "'b' in args['in'] && has(args['in'].b) && size(args['in']) == 1",
    "has(args.list[1].c) && args.list[0] == null && null in args.list && !(null in args.sums)",
    "args.list.exists(each, has(each.c)) && args.list.filter(each, each == null).size() == 1",
    "args.all(key, key in args) && size(args) == 6",
    "has(args.constructor) && '__proto__' in args && has(args.__proto__)",
    "!('toString' in args) && !has(args.valueOf) && !has(args.a.b) && !('z' in args)",
    "'k' in {'k': null} && 1 in {1: null} && has({'k': null}.k) && args['in'] == {'b': null}",
  ])("is present: %s", (source) => {
    expect(compile(source).test({ args })).toEqual({ value: true });
  });

  it.each(["has(result.error)", "'error' in result"])("does not make a success a failure under `%s`", (source) => {
    const tool = { failed: compileExpression(source, ["result"]) };
    expect([null, "declined"].map((error) => isFailure(tool, {}, { error }))).toEqual([false, true]);
  });
});
