import { isObject, type JsonObject, own } from "../json.ts";
import { callOf, elementsOf, literalOf, type Node } from "./syntax.ts";

/**
 * Most rules compare a field with a literal. A shortcut answers those straight from the JSON, without converting it for
 * the CEL library. It gives `undefined` at the first doubt (a missing field, mixed types), and the library then decides,
 * so every error and every odd case has one source. A property test holds the two to the same answers.
 */
export type Shortcut = (scope: JsonObject) => unknown;

/** The library would surely give an error. A caller that does not need its words can skip it, since errors are slow. */
export const FAILS = Symbol("fails");

type Operator = (left: unknown, right: unknown) => boolean | typeof FAILS | undefined;

const UNSURE: Shortcut = () => undefined;

function ofNumbers(test: (left: number, right: number) => boolean): Operator {
  return (left, right) => (isNumber(left) && isNumber(right) ? test(left, right) : undefined);
}

function ofStrings(test: (left: string, right: string) => boolean): Operator {
  return (left, right) => {
    if (typeof left === "string" && typeof right === "string") return test(left, right);
    return typeof left === "object" ? FAILS : undefined;
  };
}

function comparable(left: unknown, right: unknown): boolean {
  return isScalar(left) && isScalar(right) && typeof left === typeof right;
}

export function isScalar(value: unknown): value is string | number | boolean {
  return typeof value === "string" || isNumber(value) || typeof value === "boolean";
}

function isNumber(value: unknown): value is number {
  return Number.isFinite(value);
}

const OPERATORS = new Map<string, Operator>([
  ["_<_", ofNumbers((left, right) => left < right)],
  ["_<=_", ofNumbers((left, right) => left <= right)],
  ["_>_", ofNumbers((left, right) => left > right)],
  ["_>=_", ofNumbers((left, right) => left >= right)],
  ["_==_", (left, right) => (comparable(left, right) ? left === right : undefined)],
  ["_!=_", (left, right) => (comparable(left, right) ? left !== right : undefined)],
  ["startsWith", ofStrings((text, start) => text.startsWith(start))],
  ["endsWith", ofStrings((text, end) => text.endsWith(end))],
  ["contains", ofStrings((text, part) => text.includes(part))],
]);

export function shortcutFor(node: Node): Shortcut {
  const literal = scalarOf(node);
  if (literal !== undefined) return () => literal;
  const { exprKind } = node;
  if (exprKind.case === "identExpr") {
    const { name } = exprKind.value;
    return (scope) => scope[name];
  }
  if (exprKind.case === "selectExpr") {
    const { operand, field, testOnly } = exprKind.value;
    if (testOnly || !operand) return UNSURE;
    const parent = shortcutFor(operand);
    return (scope) => {
      const object = parent(scope);
      return isObject(object) ? own(object, field) : undefined;
    };
  }
  const call = callOf(node);
  const [first, second, third] = call?.operands ?? [];
  if (!call || !first || third) return UNSURE;
  const left = shortcutFor(first);
  if (!second) return call.name === "!_" ? negation(left) : UNSURE;
  if (call.name === "@in") return membership(left, second);
  const right = shortcutFor(second);
  if (call.name === "_&&_" || call.name === "_||_") return junction(left, right, call.name === "_||_");
  const operator = OPERATORS.get(call.name);
  return operator ? (scope) => operator(left(scope), right(scope)) : UNSURE;
}

function scalarOf(node: Node): string | number | boolean | undefined {
  const literal = literalOf(node);
  if (typeof literal !== "bigint") return literal;
  return Number.isSafeInteger(Number(literal)) ? Number(literal) : undefined;
}

function negation(operand: Shortcut): Shortcut {
  return (scope) => {
    const value = operand(scope);
    return typeof value === "boolean" ? !value : undefined;
  };
}

function junction(left: Shortcut, right: Shortcut, decisive: boolean): Shortcut {
  return (scope) => {
    const first = left(scope);
    if (first === decisive) return decisive;
    if (first !== !decisive) return undefined;
    const second = right(scope);
    return typeof second === "boolean" ? second : undefined;
  };
}

function membership(needle: Shortcut, list: Node): Shortcut {
  const members = elementsOf(list)?.map(scalarOf);
  if (!members?.every((member) => comparable(member, members[0]))) return UNSURE;
  const set = new Set<unknown>(members);
  return (scope) => {
    const value = needle(scope);
    return comparable(value, members[0]) ? set.has(value) : undefined;
  };
}
