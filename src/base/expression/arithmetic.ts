import { CelScalar, type CelValue, celEnv, celFunc, isCelError, listType } from "@bufbuild/cel";
import { Decimal } from "decimal.js";
import { finite } from "./numbers.ts";
import { callNode, callOf, childrenOf, listNode, type Node, replace, textNode } from "./syntax.ts";

// In binary, 1.1 * 100 is above 110. So each double is read as the decimal that it prints as, a whole formula is worked
// out as a fraction, and only its result is rounded to a double. A fraction keeps `100.0 / 3.0 * 3.0` at 100.

/** Far more digits than a double has, and few enough to bound the work. */
const Precise = Decimal.clone({ defaults: true, precision: 100 });
const ONE = new Precise(1);

class Fraction {
  readonly numerator: Decimal;
  readonly denominator: Decimal;

  constructor(numerator: Decimal, denominator: Decimal) {
    if (denominator.isZero()) throw new Error("a number was divided by zero");
    this.numerator = numerator;
    this.denominator = denominator;
  }
}

type Operand = CelValue | Fraction;

const NEGATE = "-_";
const OPERAND = "x";
const BINARY = new Map<string, (a: Fraction, b: Fraction) => Fraction>([
  [
    "_+_",
    (a, b) =>
      new Fraction(
        a.numerator.times(b.denominator).plus(b.numerator.times(a.denominator)),
        a.denominator.times(b.denominator),
      ),
  ],
  [
    "_-_",
    (a, b) =>
      new Fraction(
        a.numerator.times(b.denominator).minus(b.numerator.times(a.denominator)),
        a.denominator.times(b.denominator),
      ),
  ],
  ["_*_", (a, b) => new Fraction(a.numerator.times(b.numerator), a.denominator.times(b.denominator))],
  ["_/_", (a, b) => new Fraction(a.numerator.times(b.denominator), a.denominator.times(b.numerator))],
]);
const STANDARD = celEnv().funcs;

export const ARITHMETIC_FUNCTIONS = [
  celFunc("@formula", [CelScalar.STRING, listType(CelScalar.DYN)], CelScalar.DYN, (postfix, operands) => {
    const waiting = [...operands].reverse();
    const stack: Operand[] = [];
    for (const step of postfix.split(" ")) {
      if (step === OPERAND) stack.push(waiting.pop() ?? null);
      else stack.push(apply(step, stack.splice(step === NEGATE ? -1 : -2)));
    }
    return rounded(stack.pop() ?? null);
  }),
];

/** Rewrites each formula as one call, which is given its steps in postfix order and its operands. */
export function useDecimals(node: Node): void {
  const operands: Node[] = [];
  const postfix = (part: Node): string[] => {
    const call = callOf(part);
    if (call && (call.name === NEGATE || BINARY.has(call.name))) return [...call.operands.flatMap(postfix), call.name];
    operands.push(part);
    return [OPERAND];
  };
  const steps = postfix(node);
  const isFormula = steps.length > 1;
  for (const child of isFormula ? operands : childrenOf(node)) useDecimals(child);
  if (isFormula) replace(node, callNode("@formula", [textNode(steps.join(" ")), listNode(operands)]));
}

/** Whole numbers, text, lists and times are left to the library. */
function apply(operator: string, operands: readonly Operand[]): Operand {
  const [left, right] = operands.map(fractionOf);
  if (left && operator === NEGATE) return new Fraction(left.numerator.negated(), left.denominator);
  const exact = left && right && BINARY.get(operator)?.(left, right);
  if (exact) return exact;
  const result = STANDARD.find(operator)?.call(0, undefined, operands.map(rounded));
  if (result === undefined)
    throw new Error(`\`${operator.replaceAll("_", "")}\` does not apply to values of these types`);
  if (isCelError(result)) throw result;
  return result;
}

function fractionOf(operand: Operand): Fraction | undefined {
  if (typeof operand === "number") return new Fraction(new Precise(finite(operand)), ONE);
  return operand instanceof Fraction ? operand : undefined;
}

function rounded(operand: Operand): CelValue {
  // Adding 0 turns -0 into 0.
  return operand instanceof Fraction
    ? finite(operand.numerator.dividedBy(operand.denominator).toNumber() + 0)
    : operand;
}
