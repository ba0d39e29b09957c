import { messageOf, ShadowgateError } from "../errors.ts";
import type { CallHistory } from "../history.ts";
import { type JsonObject, kindOf } from "../json.ts";
import { LIMITS } from "../limits.ts";
import type { Path } from "../path.ts";
import { closest, suggest } from "../suggest.ts";
import { checkCalls } from "./calls.ts";
import { type Evaluation, evaluatorFor } from "./evaluator.ts";
import { type LatestUse, latestUses } from "./history.ts";
import { type Node, parseTree, pathsRead } from "./syntax.ts";

/** A compiled CEL expression. It never throws: a failure is a value that the caller must handle. */
export interface Expression {
  readonly source: string;
  /** The same for any two sources that differ only in spacing or comments. */
  readonly normalForm: string;
  /** The paths it reads, each starting with its variable: `["args", "amount"]`. It can see no value outside them. */
  readonly reads: readonly Path[];
  /** Its uses of `latest`. With any, `reads` has `["history"]`. */
  readonly latest: readonly LatestUse[];
  evaluate(scope: JsonObject, history?: CallHistory): Evaluation;
  /** Evaluates a condition. Anything but `true` or `false` is an error. */
  test(scope: JsonObject, history?: CallHistory): Evaluation<boolean>;
  /** Whether it gives `true`. Only for the few conditions where an error should count as `false`. */
  holds(scope: JsonObject, history?: CallHistory): boolean;
}

/** The variables of a rule in the bare kernel, which knows of no run. */
export const CALL_VARIABLES = ["agent", "tool", "args", "context"] as const;

/** The variables of a config's expressions about a call. */
export const RUN_VARIABLES = [...CALL_VARIABLES, "history", "facts"] as const;

const TYPE_NAMES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];
const TOKEN = /[rR](?:"""[^]*?"""|'''[^]*?'''|"[^"]*"|'[^']*')|("""|'''|"|')(?:\\.|[^\\])*?\1|\/\/.*|\w+|\S/g;

/** Compiles an expression over the given variables. What could never work is an `invalid_config` error now. */
export function compileExpression(source: string, variables: readonly string[]): Expression {
  const root = parseSource(source);
  checkCalls(root, variables);
  const reads = pathsRead(root).filter(([name = ""]) => !TYPE_NAMES.includes(name));
  const latest = latestUses(root);
  if (latest.length > 0) reads.push(["history"]);
  for (const [name = ""] of reads) {
    if (!variables.includes(name)) throw invalid(`\`${name}\` is not a variable here`, helpFor(name, variables));
  }
  // Many services answer a success with `error: null`. If `has(result.error)` were true of that, the write would count
  // as refused and could run again.
  const evaluate = evaluatorFor(root, variables, { nullIsAbsent: variables.includes("result") });
  return {
    source,
    normalForm: normalForm(source),
    reads,
    latest,
    evaluate,
    test(scope, history) {
      const { value, error } = evaluate(scope, history);
      return typeof value === "boolean"
        ? { value }
        : { error: error ?? `it gives ${kindOf(value)}, not true or false` };
    },
    holds: (scope, history) => evaluate(scope, history).value === true,
  };
}

function helpFor(name: string, variables: readonly string[]): string | undefined {
  const isReserved = ["result", "history", "facts"].includes(name);
  const isArgument = variables.includes("args") && !isReserved && closest(name, variables) === undefined;
  return isArgument ? `if it is an argument, write \`args.${name}\`` : suggest(name, variables);
}

/** The tree of an expression. One that is too long or is not CEL is an `invalid_config` error. */
export function parseSource(source: string): Node {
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

/** Digests include this, so it is made from the text alone: a new version of the CEL library cannot change it. */
function normalForm(source: string): string {
  const tokens = source.match(TOKEN) ?? [];
  return tokens.filter((token) => !token.startsWith("//")).join(" ");
}

function invalid(problem: string, help?: string): ShadowgateError {
  return new ShadowgateError("invalid_config", problem, { help });
}
