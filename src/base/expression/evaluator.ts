import {
  type CelInput,
  CelScalar,
  celEnv,
  celFunc,
  isCelError,
  isCelList,
  isCelMap,
  isCelUint,
  parse,
  plan,
} from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { isList, isObject, type Json, type JsonObject } from "../json.ts";
import { callOf, descendants, elementsOf, literalOf, type Node } from "./syntax.ts";

/** A value or the reason there is none. The library's own errors are truthy values, so they never leave this file. */
export type Evaluation<T = Json> =
  { readonly value: T; readonly error?: undefined } | { readonly value?: undefined; readonly error: string };

const AS_NUMBER = "compared_with_number";

const ENVIRONMENT = celEnv({
  funcs: [
    ...strings,
    celFunc(AS_NUMBER, [CelScalar.DYN], CelScalar.DYN, (value) => {
      if (typeof value === "number" || typeof value === "bigint" || isCelUint(value)) return value;
      throw new Error("a value that is not a number was compared with a number");
    }),
  ],
});

export function isKnownFunction(name: string): boolean {
  const isOperator = !/^[a-z]/i.test(name);
  return isOperator || ENVIRONMENT.funcs.find(name) !== undefined;
}

/** Evaluates an expression with the CEL library. */
export function evaluatorFor(source: string, variables: readonly string[]): (scope: JsonObject) => Evaluation {
  const { expr } = parse(source);
  for (const node of descendants(expr)) requireNumbers(node);
  const run = plan(ENVIRONMENT, expr);
  return (scope) => {
    const result = run(Object.fromEntries(variables.map((name) => [name, toCel(scope[name] ?? null)])));
    if (isCelError(result)) return { error: result.message };
    const value = fromCel(result);
    return value === undefined ? { error: "it gives a value that JSON cannot hold" } : { value };
  };
}

/**
 * In CEL, `null != 0` is true and `"9999" == 9999` is false, so a value of the wrong type would slip past a numeric
 * rule. This makes equality with a number fail for such values, as `<` and `>` already do.
 */
function requireNumbers(node: Node): void {
  const call = callOf(node);
  const [left, right] = call?.operands ?? [];
  if (!call || !left || !right) return;
  if (call.name === "_==_" || call.name === "_!=_") {
    if (isNumber(right)) wrapAsNumber(left);
    else if (isNumber(left)) wrapAsNumber(right);
  }
  const members = elementsOf(right) ?? [];
  if (call.name === "@in" && members.length > 0 && members.every(isNumber)) wrapAsNumber(left);
}

function isNumber(node: Node): boolean {
  const literal = literalOf(node);
  return typeof literal === "number" || typeof literal === "bigint";
}

function wrapAsNumber(node: Node): void {
  const args = [{ ...node }];
  node.exprKind = { case: "callExpr", value: { $typeName: "cel.expr.Expr.Call", function: AS_NUMBER, args } };
}

/** Objects go in as maps: the library mistakes an object with a key named `constructor` for something else. */
function toCel(value: Json): CelInput {
  if (isList(value)) return value.map(toCel);
  return isObject(value) ? new Map(Object.entries(value).map(([key, child]) => [key, toCel(child)])) : value;
}

function fromCel(value: unknown): Json | undefined {
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value : undefined;
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : undefined;
  if (isCelUint(value)) return fromCel(value.value);
  if (isCelList(value)) {
    const items = Array.from(value, fromCel);
    return items.every((item) => item !== undefined) ? items : undefined;
  }
  if (!isCelMap(value)) return undefined;
  const entries: [string, Json][] = [];
  for (const [key, child] of value) {
    const converted = fromCel(child);
    if (typeof key !== "string" || converted === undefined) return undefined;
    entries.push([key, converted]);
  }
  return Object.fromEntries(entries);
}
