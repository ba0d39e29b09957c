import { CelScalar, celEnv, celFunc, isCelError, isCelMap } from "@bufbuild/cel";
import { callNode, callOf, descendants, type Node, replace, textNode } from "./syntax.ts";

// In CEL a key whose value is null is present. The library takes it for absent, in both `has()` and `in`.

const { BOOL, DYN, STRING } = CelScalar;
const STANDARD_IN = celEnv().funcs.find("@in");

export const PRESENCE_FUNCTIONS = [
  celFunc("@has", [DYN, STRING], BOOL, (parent, key) => isCelMap(parent) && parent.get(key) !== undefined),
  celFunc("@is_in", [DYN, DYN], BOOL, (value, container) => {
    const found = STANDARD_IN?.call(0, undefined, [value, container]);
    if (isCelError(found)) throw found;
    if (typeof found !== "boolean") throw new Error("`in` does not apply to values of these types");
    return found || (isCelMap(container) && container.get(value as string) === null);
  }),
];

export function countNullsAsPresent(root: Node): void {
  for (const node of descendants(root)) {
    const { exprKind } = node;
    if (exprKind.case === "selectExpr" && exprKind.value.testOnly && exprKind.value.operand) {
      replace(node, callNode("@has", [exprKind.value.operand, textNode(exprKind.value.field)]));
    }
    const call = callOf(node);
    if (call?.name === "@in") replace(node, callNode("@is_in", call.operands));
  }
}
