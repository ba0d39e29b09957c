import { ShadowgateError } from "../errors.ts";
import { overloadsOf } from "./evaluator.ts";
import { callOf, descendants, type FunctionCall, literalOf, type Node, pathOf } from "./syntax.ts";

const ARITHMETIC = ["_+_", "_-_", "_*_", "_/_", "_%_"];
const FUNCTION_NAME = /^[\w.]+$/;
/** The parser expands a well-formed macro, so a macro's name that is left as a call was written wrongly. */
const MACROS = new Map([
  ["has", "has(args.memo)"],
  ...["all", "exists", "exists_one", "existsOne", "filter", "map"].map(
    (name) => [name, `args.lines.${name}(line, …)`] as const,
  ),
]);

/** Throws `invalid_config` for a call that fails whatever values it is given. */
export function checkCalls(root: Node, variables: readonly string[]): void {
  for (const call of descendants(root).flatMap((node) => callOf(node) ?? [])) {
    if (call.name === "latest") checkHistory(variables);
    else if (FUNCTION_NAME.test(call.name)) checkForm(call);
    else if (ARITHMETIC.includes(call.name)) checkArithmetic(call, variables);
  }
}

function checkHistory(variables: readonly string[]): void {
  if (!variables.includes("history")) throw invalid("`latest` reads a run's history, and there is none here");
}

function checkForm({ name, operands, isMethod }: FunctionCall): void {
  const macro = MACROS.get(name);
  if (macro) throw invalid(`\`${name}\` cannot be called this way`, `write it as in \`${macro}\``);
  const overloads = overloadsOf(name);
  if (overloads.length === 0) throw invalid(`\`${name}\` is not a CEL function`);
  const alike = overloads.filter(({ target }) => (target !== undefined) === isMethod);
  if (alike.length === 0) {
    throw isMethod
      ? invalid(`\`${name}\` is a function, not a method`, `write \`${name}(value)\``)
      : invalid(`\`${name}\` is a method, not a function`, `write \`value.${name}(…)\``);
  }
  const given = operands.length - (isMethod ? 1 : 0);
  const counts = [...new Set(alike.map((overload) => overload.arguments.length))].sort((a, b) => a - b);
  if (counts.includes(given)) return;
  const wanted = counts.join(" or ");
  throw invalid(`\`${name}\` takes ${wanted} ${wanted === "1" ? "argument" : "arguments"}, but is given ${given}`);
}

function checkArithmetic({ name, operands }: FunctionCall, variables: readonly string[]): void {
  if (!operands.some((operand) => isFromJson(operand, variables))) return;
  const whole = operands.map(literalOf).find((literal) => typeof literal === "bigint");
  if (whole === undefined) return;
  throw invalid(
    `arithmetic on a JSON number and the integer \`${whole}\` always fails, because JSON numbers are doubles in CEL`,
    name === "_%_" ? "convert the left side with `int(…)`" : `write \`${whole}.0\``,
  );
}

function isFromJson(node: Node, variables: readonly string[]): boolean {
  const call = callOf(node);
  if (call && (call.name === "-_" || ARITHMETIC.includes(call.name))) {
    return call.operands.some((operand) => isFromJson(operand, variables));
  }
  const { exprKind } = node;
  if (exprKind.case === "selectExpr" && exprKind.value.operand) return isFromJson(exprKind.value.operand, variables);
  return call?.name === "latest" || variables.includes(pathOf(node)?.[0] ?? "");
}

function invalid(problem: string, help?: string): ShadowgateError {
  return new ShadowgateError("invalid_config", problem, { help });
}
