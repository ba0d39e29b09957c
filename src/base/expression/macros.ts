import { type CelInput, type CelList, CelScalar, celFunc, celList, isCelList } from "@bufbuild/cel";
import type { Path } from "../path.ts";
import {
  callNode,
  callOf,
  childrenOf,
  descendants,
  elementsOf,
  identNode,
  literalOf,
  type Node,
  pathOf,
  replace,
} from "./syntax.ts";

// A rule is evaluated at every call, so a macro that went through all of `history` each time would make a run's cost
// the square of its length. These rewrites change what a macro goes through, and never what it gives.

/** The only calls that can matter to one macro over `history`. */
export interface CallFilter {
  /** The variable that the rewritten macro expects them in. */
  readonly variable: string;
  readonly tool: string;
  /** An argument that must equal the value at a path of the scope. */
  readonly argument?: { readonly name: string; readonly equals: Path };
  /** The macro is an `exists` that asks nothing else, so one such call settles it. */
  readonly isOneEnough: boolean;
}

type Loop = Extract<Node["exprKind"], { case: "comprehensionExpr" }>["value"];

const { DYN } = CelScalar;
const SCOPE_VARIABLES = ["args", "context", "facts"];
/** Where the parser keeps a macro's result so far. No expression can name it. */
const ACCUMULATOR = "@result";
const ITEMS = new WeakMap<CelList, CelInput[]>();

export const MACRO_FUNCTIONS = [
  celFunc("@append", [DYN, DYN], DYN, (list, item) => {
    if (!isCelList(list)) throw new Error("only a list can be added to");
    const known = ITEMS.get(list);
    if (known) {
      known.push(item);
      return list;
    }
    const items: CelInput[] = [...list, item];
    const started = celList(items);
    ITEMS.set(started, items);
    return started;
  }),
];

/** The library nests the result of `map` or `filter` one level for each item. Nothing else sees it, so it can grow in place. */
export function appendInPlace(root: Node): void {
  for (const node of descendants(root)) {
    const { name, operands: [list, added] = [] } = callOf(node) ?? {};
    const [item] = (added && elementsOf(added)) ?? [];
    const isAccumulator = list && pathOf(list)?.join() === ACCUMULATOR;
    if (name === "_+_" && isAccumulator && item) replace(node, callNode("@append", [list, item]));
  }
}

/** Rewrites each macro over `history` that names a tool to go through a variable of its own. */
export function narrowMacros(root: Node): CallFilter[] {
  const filters: CallFilter[] = [];
  const visit = (node: Node, outer: readonly string[]): void => {
    const loop = node.exprKind.case === "comprehensionExpr" ? node.exprKind.value : undefined;
    const bound = loop ? [...outer, loop.iterVar] : outer;
    for (const child of childrenOf(node)) visit(child, child === loop?.iterRange ? outer : bound);
    if (!loop?.iterRange || pathOf(loop.iterRange)?.join() !== "history" || outer.includes("history")) return;
    const { macro, terms } = conditionOf(loop);
    const equalities = terms.flatMap((term) => sidesOf(term, macro === "all" ? "_!=_" : "_==_", loop.iterVar));
    const [tool] = equalities.flatMap(({ field, other }) => (field.join() === "tool" ? [literalOf(other)] : []));
    if (typeof tool !== "string") return;
    const [argument] = equalities.flatMap(({ field: [root, name, ...rest], other }) => {
      const equals = valuePath(other) ?? [];
      const isOutside = SCOPE_VARIABLES.some((variable) => variable === equals[0] && !bound.includes(variable));
      return root === "args" && name !== undefined && rest.length === 0 && isOutside ? [{ name, equals }] : [];
    });
    const variable = `@calls${filters.length}`;
    filters.push({ variable, tool, argument, isOneEnough: macro === "exists" && terms.length === (argument ? 2 : 1) });
    replace(macro === "filter" && terms.length === 1 ? node : loop.iterRange, identNode(variable));
  };
  visit(root, []);
  return filters;
}

/** The names that macros over `history` compare a call's `tool` with. */
export function toolsCompared(root: Node): string[] {
  return descendants(root).flatMap(({ exprKind }) => {
    if (exprKind.case !== "comprehensionExpr") return [];
    const { iterRange, iterVar, loopStep } = exprKind.value;
    if (!iterRange || !loopStep || pathOf(iterRange)?.join() !== "history") return [];
    return descendants(loopStep)
      .flatMap((term) => ["_==_", "_!=_", "@in"].flatMap((operator) => sidesOf(term, operator, iterVar)))
      .flatMap(({ field, other }) => (field.join() === "tool" ? (elementsOf(other) ?? [other]) : []))
      .map(literalOf)
      .filter((name) => typeof name === "string");
  });
}

/** The terms of a macro's condition. An item changes nothing if any is false of it, or for `all`, true. */
function conditionOf({ loopStep, iterVar }: Loop): { macro?: "exists" | "all" | "filter"; terms: Node[] } {
  const { name, operands: [first, second] = [] } = (loopStep && callOf(loopStep)) ?? {};
  if (!first || !second) return { terms: [] };
  if (name === "_||_") return { macro: "exists", terms: termsOf(second, "_&&_") };
  if (name === "_&&_") return { macro: "all", terms: termsOf(second, "_||_") };
  if (name !== "_?_:_") return { terms: [] };
  const added = callOf(second)?.operands[1];
  const item = added && elementsOf(added)?.[0];
  const isFilter = item !== undefined && valuePath(item)?.join() === iterVar;
  return { macro: isFilter ? "filter" : undefined, terms: termsOf(first, "_&&_") };
}

function termsOf(node: Node, operator: string): Node[] {
  const call = callOf(node);
  return call?.name === operator ? call.operands.flatMap((operand) => termsOf(operand, operator)) : [node];
}

/** A comparison between a field of the loop's item and something else, whichever way round it is written. */
function sidesOf(term: Node, operator: string, item: string): { field: Path; other: Node }[] {
  const { name, operands = [] } = callOf(term) ?? {};
  if (name !== operator) return [];
  return operands.flatMap((side, at) => {
    const [variable, ...field] = valuePath(side) ?? [];
    const other = operands[1 - at];
    return variable === item && other ? [{ field, other }] : [];
  });
}

/** The path of plain fields whose value a node gives. `has(a.b)` names a path too, but gives something else. */
function valuePath({ exprKind }: Node): Path | undefined {
  if (exprKind.case === "identExpr") return [exprKind.value.name];
  if (exprKind.case !== "selectExpr" || exprKind.value.testOnly || !exprKind.value.operand) return undefined;
  const parent = valuePath(exprKind.value.operand);
  return parent && [...parent, exprKind.value.field];
}
