import { parse } from "@bufbuild/cel";
import type { Path } from "../path.ts";

export type Node = ReturnType<typeof parse>["expr"];

export interface FunctionCall {
  readonly name: string;
  /** For a method, the receiver comes first. */
  readonly operands: readonly Node[];
  readonly isMethod: boolean;
}

export function parseTree(source: string): Node {
  // The library ends a comment only at a line break.
  return parse(`${source}\n`).expr;
}

export function callOf({ exprKind }: Node): FunctionCall | undefined {
  if (exprKind.case !== "callExpr") return undefined;
  const { function: name, target, args } = exprKind.value;
  // `strings.quote(…)` is a function with a dot in its name.
  const isQualified = target?.exprKind.case === "identExpr" && target.exprKind.value.name === "strings";
  if (isQualified && name === "quote") return { name: "strings.quote", operands: args, isMethod: false };
  return { name, operands: target ? [target, ...args] : args, isMethod: target !== undefined };
}

export function callNode(name: string, args: readonly Node[]): Node {
  return nodeOf({ case: "callExpr", value: { $typeName: "cel.expr.Expr.Call", function: name, args: [...args] } });
}

export function identNode(name: string): Node {
  return nodeOf({ case: "identExpr", value: { $typeName: "cel.expr.Expr.Ident", name } });
}

export function textNode(value: string): Node {
  const constantKind = { case: "stringValue", value } as const;
  return nodeOf({ case: "constExpr", value: { $typeName: "cel.expr.Constant", constantKind } });
}

export function listNode(elements: Node[]): Node {
  return nodeOf({ case: "listExpr", value: { $typeName: "cel.expr.Expr.CreateList", elements, optionalIndices: [] } });
}

function nodeOf(exprKind: Node["exprKind"]): Node {
  return { $typeName: "cel.expr.Expr", id: 0n, exprKind };
}

/** Replaces a node in place. */
export function replace(node: Node, replacement: Node): void {
  node.exprKind = replacement.exprKind;
}

/** The value of a string, boolean, double or int literal. */
export function literalOf({ exprKind }: Node): string | boolean | number | bigint | undefined {
  if (exprKind.case !== "constExpr") return undefined;
  const constant = exprKind.value.constantKind;
  switch (constant.case) {
    case "stringValue":
    case "boolValue":
    case "doubleValue":
    case "int64Value":
      return constant.value;
    default:
      return undefined;
  }
}

export function elementsOf({ exprKind }: Node): readonly Node[] | undefined {
  return exprKind.case === "listExpr" ? exprKind.value.elements : undefined;
}

/** The path that a node such as `args.items[0]["sku"]` names, starting with its variable. */
export function pathOf(node: Node): Path | undefined {
  const { exprKind } = node;
  if (exprKind.case === "identExpr") return [exprKind.value.name];
  if (exprKind.case === "selectExpr") return extend(exprKind.value.operand, exprKind.value.field);
  const call = callOf(node);
  if (call?.name !== "_[_]") return undefined;
  const [container, index] = call.operands;
  const step = index && stepOf(index);
  return step === undefined ? undefined : extend(container, step);
}

/**
 * The path step that a literal index names. A boolean names none, since the library reads `list[true]` as `list[1]`.
 */
export function stepOf(index: Node): string | undefined {
  const literal = literalOf(index);
  return literal === undefined || typeof literal === "boolean" ? undefined : String(literal);
}

function extend(node: Node | undefined, step: string): Path | undefined {
  const path = node && pathOf(node);
  return path && [...path, step];
}

export function childrenOf(node: Node): readonly Node[] {
  const { exprKind } = node;
  switch (exprKind.case) {
    case "selectExpr":
      return present([exprKind.value.operand]);
    case "structExpr":
      return present(
        exprKind.value.entries.flatMap(({ keyKind, value }) =>
          keyKind.case === "mapKey" ? [keyKind.value, value] : [value],
        ),
      );
    case "comprehensionExpr": {
      const { iterRange, accuInit, loopCondition, loopStep, result } = exprKind.value;
      return present([iterRange, accuInit, loopCondition, loopStep, result]);
    }
    default:
      return callOf(node)?.operands ?? elementsOf(node) ?? [];
  }
}

function present(nodes: readonly (Node | undefined)[]): Node[] {
  return nodes.filter((node) => node !== undefined);
}

export function descendants(node: Node): Node[] {
  return [node, ...childrenOf(node).flatMap(descendants)];
}

/** The longest paths that an expression reads from its scope. Loop variables are not part of the scope. */
export function pathsRead(node: Node, loopVariables: readonly string[] = []): Path[] {
  const path = pathOf(node);
  if (path) return loopVariables.some((name) => name === path[0]) ? [] : [path];
  const { exprKind } = node;
  if (exprKind.case !== "comprehensionExpr")
    return childrenOf(node).flatMap((child) => pathsRead(child, loopVariables));
  const { iterRange, iterVar, accuVar } = exprKind.value;
  const inner = [...loopVariables, iterVar, accuVar];
  return childrenOf(node).flatMap((child) => pathsRead(child, child === iterRange ? loopVariables : inner));
}
