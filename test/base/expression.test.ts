import { parse } from "@bufbuild/cel";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { evaluatorFor } from "../../src/base/expression/evaluator.ts";
import { CALL_VARIABLES, compileExpression } from "../../src/base/expression/expression.ts";
import { FAILS, isScalar, shortcutFor } from "../../src/base/expression/shortcut.ts";
import { isFailure } from "../../src/base/failed.ts";

const compile = (source) => compileExpression(source, CALL_VARIABLES);

describe("an expression", () => {
  it.each([
    ["args.amount > 1 and true", "is not valid CEL"],
    ["amount > 1", "`amount` is not a variable here\nhelp: if it is an argument, write `args.amount`"],
    ["args.note.includes('a')", "`includes` is not a CEL function"],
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

describe("the shortcut", () => {
  const literal = fc.constantFrom("0", "1", "-1", "1.0", "2.5", '""', '"a"', '"ab"', '"1"', "true", "false", "null");
  const field = fc.constantFrom("args.a", "args.b", "args.a.b", "args.constructor", "args.a.length", "tool");
  const term = fc.oneof(field, literal, fc.constantFrom("9007199254740993", "1u"));
  const { condition } = fc.letrec<{ condition: string }>((tie) => ({
    condition: fc.oneof(
      { maxDepth: 3 },
      fc.tuple(field, fc.constantFrom("<", "<=", ">", ">=", "==", "!="), term).map((parts) => parts.join(" ")),
      term,
      fc
        .tuple(field, fc.constantFrom("startsWith", "endsWith", "contains"), term)
        .map(([a, f, b]) => `${a}.${f}(${b})`),
      fc.tuple(term, fc.array(literal, { maxLength: 3 })).map(([a, list]) => `${a} in [${list.join(", ")}]`),
      tie("condition").map((inner) => `!(${inner})`),
      fc
        .tuple(tie("condition"), fc.constantFrom("&&", "||", "==", "!="), tie("condition"))
        .map(([a, operator, b]) => `(${a}) ${operator} (${b})`),
    ),
  }));
  const scalar = fc.constantFrom(0, -0, 1, -1, 2.5, 2 ** 53, NaN, Infinity, "", "a", "ab", "1", true, false, null);
  const value = fc.oneof({ weight: 4, arbitrary: scalar }, fc.array(scalar), fc.record({ b: scalar }));
  const args = fc.record({ a: value, b: value }, { requiredKeys: [] });

  it("answers as the CEL library does, whenever it answers", () => {
    let answered = 0;
    fc.assert(
      fc.property(condition, fc.array(args, { minLength: 20, maxLength: 20 }), (source, calls) => {
        const [shortcut, library] = [shortcutFor(parse(source).expr), evaluatorFor(source, ["args", "tool"])];
        for (const scope of calls.map((call) => ({ args: call, tool: "ab" }))) {
          const quick = shortcut(scope);
          if (quick === FAILS) expect(library(scope).error).toBeDefined();
          if (!isScalar(quick)) continue;
          answered++;
          expect(library(scope)).toEqual({ value: quick });
        }
      }),
      { numRuns: 1500 },
    );
    expect(answered).toBeGreaterThan(2000);
  });
});
