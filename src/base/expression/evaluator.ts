import { type CelInput, celEnv, isCelError, isCelList, isCelMap, isCelUint, plan } from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { messageOf } from "../errors.ts";
import { isList, isObject, type Json, type JsonObject } from "../json.ts";
import { guardNumbers, NUMBER_GUARDS } from "./numbers.ts";
import { parseTree } from "./syntax.ts";

/** A value or the reason there is none. The library's own errors are truthy values, so they never leave this file. */
export type Evaluation<T = Json> =
  { readonly value: T; readonly error?: undefined } | { readonly value?: undefined; readonly error: string };

const ENVIRONMENT = celEnv({ funcs: [...strings, ...NUMBER_GUARDS] });

export function isKnownFunction(name: string): boolean {
  const isOperator = !/^[a-z]/i.test(name);
  return isOperator || ENVIRONMENT.funcs.find(name) !== undefined;
}

/** Evaluates an expression with the CEL library. */
export function evaluatorFor(source: string, variables: readonly string[]): (scope: JsonObject) => Evaluation {
  const expr = parseTree(source);
  guardNumbers(expr);
  const run = plan(ENVIRONMENT, expr);
  return (scope) => {
    try {
      const result = run(Object.fromEntries(variables.map((name) => [name, toCel(scope[name] ?? null)])));
      if (isCelError(result)) return { error: result.message };
      const value = fromCel(result);
      return value === undefined ? { error: "it gives a value that JSON cannot hold" } : { value };
    } catch (error) {
      // The bare kernel is given its caller's own objects, and one may contain itself.
      return { error: messageOf(error) };
    }
  };
}

/** Objects go in as maps: the library mistakes an object with a key named `constructor` for something else. */
function toCel(value: Json): CelInput {
  if (isList(value)) return value.map(toCel);
  if (!isObject(value)) return value ?? null;
  const given = Object.entries(value).filter(([, child]) => child !== undefined);
  return new Map(given.map(([key, child]) => [key, toCel(child)]));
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
