import { isObject, type Json, type JsonObject, kindOf, own } from "../base/json.ts";
import type { ArgSpec } from "../base/spec.ts";

const FITS: Readonly<Record<ArgSpec["type"], (value: Json) => boolean>> = {
  string: (value) => typeof value === "string",
  number: (value) => Number.isFinite(value),
  integer: (value) => Number.isSafeInteger(value),
  boolean: (value) => typeof value === "boolean",
  date: isDate,
  array: Array.isArray,
  object: isObject,
  any: () => true,
};

function isDate(value: Json): boolean {
  if (typeof value !== "string" || !/^\d{4}-\d\d-\d\d$/.test(value)) return false;
  const date = new Date(value);
  return !Number.isNaN(date.getTime()) && date.toISOString().startsWith(value);
}

/** The first way in which arguments break their declaration, if any. */
export function argumentProblem(declared: ReadonlyMap<string, ArgSpec>, args: JsonObject): string | undefined {
  for (const [name, { type, optional }] of declared) {
    const value = own(args, name);
    if (value === undefined || value === null ? optional : FITS[type](value)) continue;
    return `\`${name}\` must be of type ${type}, but is ${kindOf(value)}`;
  }
  const extra = Object.keys(args).find((name) => !declared.has(name));
  return extra === undefined ? undefined : `\`${extra}\` is not a declared argument`;
}
