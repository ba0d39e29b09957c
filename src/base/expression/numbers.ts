import { CelScalar, celFunc, isCelList, isCelUint } from "@bufbuild/cel";
import { callNode, callOf, descendants, elementsOf, literalOf, type Node, replace } from "./syntax.ts";

// In CEL `null != 0` is true, `"9999" == 9999` and `NaN > 300` are false, and the library reads `double("")` as 0.
// Each would let a value that is no number slip past a numeric rule. A guard passes its value on, or fails.

const { DYN } = CelScalar;
const DECIMAL = /^-?\d+(\.\d+)?([eE][-+]?\d+)?$/;
const ORDERINGS = ["_<_", "_<=_", "_>_", "_>=_"];
const CONVERSIONS = ["double", "int", "uint"];

function isNumber(value: unknown): boolean {
  return typeof value === "number" || typeof value === "bigint" || isCelUint(value);
}

export function finite<T>(value: T): T {
  if (typeof value === "number" && !Number.isFinite(value)) throw new Error(`${value} is not a finite number`);
  return value;
}

function alike<T>(value: T, other: unknown): T {
  if (isNumber(finite(value)) === isNumber(finite(other))) return value;
  throw new Error("a value that is not a number was compared with a number");
}

/** No expression can call these by itself: a name that starts with `@` cannot be written. */
export const NUMBER_GUARDS = [
  celFunc("@finite", [DYN], DYN, (value) => finite(value)),
  celFunc("@alike", [DYN, DYN], DYN, (value, other) => alike(value, other)),
  celFunc("@alike_members", [DYN, DYN], DYN, (value, members) =>
    isCelList(members) && members.size > 0 && [...members].every(isNumber) ? alike(value, 0) : finite(value),
  ),
  celFunc("@no_text_members", [DYN, DYN], DYN, (value, members) => {
    if (isNumber(value) && isCelList(members))
      for (const each of members) if (typeof each === "string") alike(value, each);
    return value;
  }),
  celFunc("@convertible", [DYN], DYN, (value) => {
    if (typeof value === "string" && !DECIMAL.test(value)) throw new Error("text that is no number was converted");
    return finite(value);
  }),
];

/** Rewrites an expression so that every comparison and conversion of numbers goes through a guard. */
export function guardNumbers(root: Node): void {
  // Children come first, because a guard hides the node that it wraps.
  for (const node of descendants(root).reverse()) {
    const { name = "", operands = [] } = callOf(node) ?? {};
    const [left, right] = operands;
    if (left && CONVERSIONS.includes(name)) wrap(left, "@convertible");
    if (!left || !right) continue;
    if (ORDERINGS.includes(name)) {
      for (const operand of operands) if (!isFiniteLiteral(operand)) wrap(operand, "@finite");
    }
    if (name === "@in" && !isOtherLiteral(left)) {
      wrap(left, "@alike_members", right);
      if (!elementsOf(right)) wrap(left, "@no_text_members", right);
    }
    if ((name === "_==_" || name === "_!=_") && !operands.some(isOtherLiteral)) wrap(left, "@alike", right);
  }
}

function isFiniteLiteral(node: Node): boolean {
  return Number.isFinite(Number(literalOf(node)));
}

/** A comparison with `null` or with text asks what a value is, and is no numeric rule. */
function isOtherLiteral({ exprKind }: Node): boolean {
  return exprKind.case === "constExpr" && !/^(double|u?int64)Value$/.test(exprKind.value.constantKind.case ?? "");
}

function wrap(node: Node, guard: string, ...others: Node[]): void {
  replace(node, callNode(guard, [{ ...node }, ...others]));
}
