import { CALL_VARIABLES, compileExpression, type Expression, RUN_VARIABLES } from "../base/expression/expression.ts";
import { type Path, parsePath } from "../base/path.ts";
import type { ArgSpec, ToolSpec } from "../base/spec.ts";
import { suggest } from "../base/suggest.ts";
import type { Place } from "./place.ts";
import { sortedSet } from "./values.ts";

// Expressions and paths refer to arguments. One that can never find its argument would block every call or,
// worse, compare and redact nothing, so each is checked against what the tools declare.

export type ToolSignature = Pick<ToolSpec, "name" | "args">;

/** `failed` is asked again of recorded actions, which keep their facts and not their history. */
export const FAILED_VARIABLES = [...CALL_VARIABLES, "facts", "result"];

const CONTAINERS: readonly ArgSpec["type"][] = ["array", "object", "any"];

/** Compiles an expression that is evaluated for calls of these tools. */
export function expressionAt(
  source: string | number | boolean | undefined,
  tools: readonly ToolSignature[],
  place: Place,
  variables: readonly string[] = RUN_VARIABLES,
): Expression | undefined {
  if (source === undefined) return undefined;
  const expression = place.attempt(() => compileExpression(String(source), variables));
  if (expression) checkReads(expression, tools, place);
  return expression;
}

export function conditionAt(...parameters: Parameters<typeof expressionAt>): Expression | undefined {
  const [, , place] = parameters;
  const expression = expressionAt(...parameters);
  const error = expression?.reads.length === 0 ? expression.test({}).error : undefined;
  if (error) place.report(`this is not a condition: ${error}`, "compare something, as in `args.amount > 300`");
  return expression;
}

function checkReads({ reads, normalForm }: Expression, tools: readonly ToolSignature[], place: Place): void {
  // A condition that asks which tool it has, or whether a field is there, may name what only some tools take.
  const isGuarded = reads.some(([variable]) => variable === "tool") || /\bhas \(|\bin args\b/.test(normalForm);
  for (const [variable, ...path] of reads) {
    if (variable !== "args") continue;
    const misfits = tools.map((tool) => misfit(path, tool, "args.")).filter((found) => found !== undefined);
    const [first] = misfits;
    if (!first) continue;
    if (misfits.length === tools.length) place.report(...first);
    else if (!isGuarded) place.report(first[0], `name the \`tools\` it is for, or ask \`has(args.${path[0]})\` first`);
  }
}

/** Checks that each call which is looked for is of one of the agent's tools, by arguments that the tool takes. */
export function checkEarlierCalls(
  calls: Expression["latest"],
  tools: ReadonlyMap<string, ToolSignature>,
  place: Place,
): void {
  for (const { tool, names } of calls) {
    const signature = tools.get(tool);
    if (!signature) place.report(`\`${tool}\` is not listed under \`tools\``, suggest(tool, tools.keys()));
    const [problem] = names.map((name) => signature && misfit([name], signature, "")).filter((found) => found);
    if (problem) place.report(...problem);
  }
}

/** Why a path can reach nothing in a tool's declared arguments, if so. */
function misfit([name, step]: Path, tool: ToolSignature, prefix: string): [problem: string, help?: string] | undefined {
  if (name === undefined || !tool.args) return undefined;
  const type = tool.args.get(name)?.type;
  if (type === undefined) {
    const declared = [...tool.args.keys()].map((key) => prefix + key);
    return [`\`${prefix}${name}\` is not an argument of \`${tool.name}\``, suggest(prefix + name, declared)];
  }
  if (step === undefined) return undefined;
  if (!CONTAINERS.includes(type)) return [`\`${prefix}${name}\` is of type ${type}, so it has no \`${step}\``];
  if (type !== "array" || /^(\*|\d+)$/.test(step)) return undefined;
  return [
    `\`${prefix}${name}\` is a list, so it has no \`${step}\``,
    prefix ? undefined : `write \`${name}.*.${step}\``,
  ];
}

/** A path into a tool's arguments. With `types`, a whole argument that it names must be of one of them. */
export function pathAt(text: string, tool: ToolSignature, place: Place, types?: readonly ArgSpec["type"][]): Path {
  const path = wellFormedPath(text, tool, place);
  const problem = misfit(path, tool, "");
  if (problem) place.report(...problem);
  if (path[0] === "*") place.report(`\`${text}\` must start with an argument's name: \`*\` is every item of a list`);
  const type = tool.args?.get(text)?.type;
  if (types && type && type !== "any" && !types.includes(type)) {
    place.report(`\`${text}\` is of type ${type}, but this is for the type ${types.join(" or ")}`);
  }
  return path;
}

/** Paths in their one order, so that reordering them changes no key that is built from them. */
export function pathsAt(
  texts: readonly string[],
  tool: ToolSignature,
  place: Place,
  types?: readonly ArgSpec["type"][],
): Path[] {
  for (const [index, text] of texts.entries()) pathAt(text, tool, place.at(index), types);
  return sortedSet(texts).map(parsePath);
}

/** Paths to redact in arguments and results alike. A leading `result.` says that no argument need match. */
export function redactionsAt(texts: readonly string[], tool: ToolSignature, place: Place): Path[] {
  const paths = texts.flatMap((text, index) => {
    const path = wellFormedPath(text, tool, place.at(index));
    // An argument or a field may itself be called `result`, so both readings are redacted.
    if (path[0] === "result" && path.length > 1) return [text, path.slice(1).join(".")];
    const [problem, help = "declare it"] = misfit(path, tool, "") ?? [];
    if (problem) place.at(index).report(problem, `${help} (for a field of the result, write \`result.${text}\`)`);
    return [text];
  });
  return sortedSet(paths).map(parsePath);
}

function wellFormedPath(text: string, tool: ToolSignature, place: Place): Path {
  const path = parsePath(text);
  const isDeclared = tool.args?.has(path[0] ?? "") ?? false;
  if (path.some((step) => step === "" || step === "$" || /[[\],]/.test(step))) {
    place.report(`\`${text}\` is not a path`, "join steps with dots, and use `*` for every item: `flights.*.date`");
  } else if (path[0] === "args" && path.length > 1 && !isDeclared) {
    place.report("a path starts at an argument's name, with no `args.`", `write \`${path.slice(1).join(".")}\``);
  }
  return path;
}
