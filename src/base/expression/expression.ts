import { messageOf, ShadowgateError } from "../errors.ts";
import { type JsonObject, kindOf } from "../json.ts";
import { LIMITS } from "../limits.ts";
import type { Path } from "../path.ts";
import { closest, suggest } from "../suggest.ts";
import { type Evaluation, evaluatorFor, isKnownFunction } from "./evaluator.ts";
import { FAILS, isScalar, shortcutFor } from "./shortcut.ts";
import { callOf, descendants, literalOf, type Node, parseTree, pathOf, pathsRead } from "./syntax.ts";

/** A compiled CEL expression. It never throws: a failure is a value that the caller must handle. */
export interface Expression {
  readonly source: string;
  /** The same for any two sources that differ only in spacing or comments. */
  readonly normalForm: string;
  /** The paths it reads, each starting with its variable: `["args", "amount"]`. */
  readonly reads: readonly Path[];
  evaluate(scope: JsonObject): Evaluation;
  /** Evaluates a condition. Anything but `true` or `false` is an error. */
  test(scope: JsonObject): Evaluation<boolean>;
  /** Whether it gives `true`, for the few conditions whose failure means no. */
  holds(scope: JsonObject): boolean;
}

/** The variables of a rule, an exposure or a recipient. */
export const CALL_VARIABLES = ["agent", "tool", "args", "context"] as const;

const TYPE_NAMES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];
const ARITHMETIC = ["_+_", "_-_", "_*_", "_/_", "_%_"];
const TOKEN = /[rR](?:"""[^]*?"""|'''[^]*?'''|"[^"]*"|'[^']*')|("""|'''|"|')(?:\\.|[^\\])*?\1|\/\/.*|\w+|\S/g;
const TRUE = { value: true } as const;
const FALSE = { value: false } as const;

/** Compiles an expression over the given variables. What could never work is an `invalid_config` error now. */
export function compileExpression(source: string, variables: readonly string[]): Expression {
  const root = parseSource(source);
  const reads = pathsRead(root).filter(([name = ""]) => !TYPE_NAMES.includes(name));
  const used = [...new Set(reads.map(([name = ""]) => name))];
  for (const name of used) {
    if (!variables.includes(name)) throw invalid(`\`${name}\` is not a variable here`, helpFor(name, variables));
  }
  for (const node of descendants(root)) checkCall(node, variables);

  const shortcut = shortcutFor(root);
  const evaluate = evaluatorFor(source, used);
  return {
    source,
    normalForm: normalForm(source),
    reads,
    evaluate(scope) {
      const value = shortcut(scope);
      return isScalar(value) ? { value } : evaluate(scope);
    },
    test(scope) {
      const quick = shortcut(scope);
      if (typeof quick === "boolean") return quick ? TRUE : FALSE;
      const { value, error } = evaluate(scope);
      return typeof value === "boolean"
        ? { value }
        : { error: error ?? `it gives ${kindOf(value)}, not true or false` };
    },
    holds(scope) {
      const quick = shortcut(scope);
      return quick !== FAILS && (typeof quick === "boolean" ? quick : evaluate(scope).value === true);
    },
  };
}

function helpFor(name: string, variables: readonly string[]): string | undefined {
  const isArgument = variables.includes("args") && name !== "result" && closest(name, variables) === undefined;
  return isArgument ? `if it is an argument, write \`args.${name}\`` : suggest(name, variables);
}

function parseSource(source: string): Node {
  if (source.length > LIMITS.expressionLength) {
    throw invalid(`an expression is longer than ${LIMITS.expressionLength} characters`);
  }
  try {
    return parseTree(source);
  } catch (error) {
    const cause = messageOf(error).replace(/^<input>:\d+:(\d+): /, "at character $1, ");
    const help = /[\u00A0\u2018-\u201D]/.test(source)
      ? "it has a no-break space or a curly quote: type a plain one"
      : "conditions use `&&`, `||`, `!` and `==`";
    throw invalid(`\`${source}\` is not valid CEL: ${cause}`, help);
  }
}

function checkCall(node: Node, variables: readonly string[]): void {
  const call = callOf(node);
  if (!call) return;
  if (!isKnownFunction(call.name)) throw invalid(`\`${call.name}\` is not a CEL function`);
  if (!ARITHMETIC.includes(call.name) || !call.operands.some((operand) => isFromJson(operand, variables))) return;
  const whole = call.operands.map(literalOf).find((literal) => typeof literal === "bigint");
  if (whole === undefined) return;
  throw invalid(
    `arithmetic on a JSON number and the integer \`${whole}\` always fails, because JSON numbers are doubles in CEL`,
    call.name === "_%_" ? "convert the left side with `int(…)`" : `write \`${whole}.0\``,
  );
}

function isFromJson(node: Node, variables: readonly string[]): boolean {
  const call = callOf(node);
  if (call && (call.name === "-_" || ARITHMETIC.includes(call.name))) {
    return call.operands.some((operand) => isFromJson(operand, variables));
  }
  return variables.includes(pathOf(node)?.[0] ?? "");
}

/** Digests hold this, so it is made from the text alone: a new version of the CEL library cannot change it. */
function normalForm(source: string): string {
  const tokens = source.match(TOKEN) ?? [];
  return tokens.filter((token) => !token.startsWith("//")).join(" ");
}

function invalid(problem: string, help?: string): ShadowgateError {
  return new ShadowgateError("invalid_config", problem, { help });
}
