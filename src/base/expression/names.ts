import { evaluatorFor } from "./evaluator.ts";
import { parseSource } from "./expression.ts";
import { callNode, callOf, childrenOf, elementsOf, literalOf, type Node, pathsRead } from "./syntax.ts";

/** A place where an expression compares `tool` or `agent` with a string literal. */
export interface NameTest {
  readonly text: string;
  /** The method that makes the test, such as `startsWith`. With none, `text` is a whole name. */
  readonly method?: string;
  readonly passes: (name: string) => boolean;
}

/** For each loop variable, the string literals that it iterates over. */
type Loops = ReadonlyMap<string, readonly string[]>;

const EQUALITIES = ["_==_", "_!=_"];
const METHODS = ["startsWith", "endsWith", "contains", "matches"];

/** The tests of one variable in an expression. Each name in a list is a test of its own. */
export function nameTests(source: string, variable: "tool" | "agent"): NameTest[] {
  const testsIn = (node: Node, loops: Loops): NameTest[] => {
    if (loops.has(variable)) return [];
    const loop = node.exprKind.case === "comprehensionExpr" ? node.exprKind.value : undefined;
    const inner = loop?.iterRange ? new Map(loops).set(loop.iterVar, membersOf(loop.iterRange).flatMap(textOf)) : loops;
    return [
      ...comparisonsAt(node).flatMap((comparison) => testsOf(comparison, variable, loops)),
      ...childrenOf(node).flatMap((child) => testsIn(child, child === loop?.iterRange ? loops : inner)),
    ];
  };
  return testsIn(parseSource(source), new Map());
}

/** The comparisons that a node makes, each rewritten to be true when a name matches. */
function comparisonsAt(node: Node): Node[] {
  const { name = "", operands = [] } = callOf(node) ?? {};
  const [left, right] = operands;
  if (!left || !right) return [];
  if (EQUALITIES.includes(name)) return [callNode("_==_", operands)];
  if (name === "@in") return membersOf(right).map((member) => callNode("_==_", [left, member]));
  return METHODS.includes(name) ? [node] : [];
}

function testsOf(comparison: Node, variable: string, loops: Loops): NameTest[] {
  const { name: method, operands = [], isMethod } = callOf(comparison) ?? {};
  const read = new Set(pathsRead(comparison).map(([name = ""]) => name));
  if (!read.delete(variable) || read.size > 1) return [];
  const [other] = read;
  const texts = other === undefined ? operands.flatMap(textOf).slice(0, 1) : (loops.get(other) ?? []);
  const evaluate = evaluatorFor(comparison, [variable, ...read]);
  return texts.map((text) => ({
    text,
    method: isMethod ? method : undefined,
    passes: (name) => evaluate({ [other ?? variable]: text, [variable]: name }).value === true,
  }));
}

/** The items of a list literal, the keys of a map literal, or the items of several lists joined by `+`. */
function membersOf(node: Node): readonly Node[] {
  const { exprKind } = node;
  if (exprKind.case === "structExpr") {
    return exprKind.value.entries.flatMap(({ keyKind }) => (keyKind.case === "mapKey" ? keyKind.value : []));
  }
  const call = callOf(node);
  return call?.name === "_+_" ? call.operands.flatMap(membersOf) : (elementsOf(node) ?? []);
}

function textOf(node: Node): string[] {
  const literal = literalOf(node);
  return typeof literal === "string" && literal !== "" ? [literal] : [];
}
