import { ShadowgateError } from "./errors.ts";
import { LIMITS } from "./limits.ts";

export type Json = null | boolean | number | string | readonly Json[] | JsonObject;

export interface JsonObject {
  readonly [key: string]: Json;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** `Array.isArray`, narrowing to a JSON list. */
export function isList(value: unknown): value is readonly Json[] {
  return Array.isArray(value);
}

/** A key's own value, so that a key such as `constructor` finds nothing it was not given. */
export function own(object: JsonObject, key: string): Json | undefined {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}

/**
 * A private copy of a value as JSON. It refuses what `JSON.stringify` would silently change (NaN, a Map, a function),
 * because the gate must judge and record exactly what the tool gets. Each property is read once. Dates become their ISO
 * text, and `onDate` is told where. Half a character, as left by cutting text to a length, becomes U+FFFD, as in UTF-8.
 */
export function toJson(value: unknown, name: string, onDate?: (path: readonly (string | number)[]) => void): Json {
  const trail: (string | number)[] = [name];
  let size = 0;

  function refuse(problem: string): never {
    throw new ShadowgateError("invalid_input", `\`${trail.join(".")}\` ${problem}`);
  }

  function child(key: string | number, item: unknown): Json {
    if (trail.push(key) > LIMITS.depth + 1) {
      throw new ShadowgateError("limit_exceeded", `\`${name}\` is nested more than ${LIMITS.depth} levels deep`);
    }
    if (typeof key === "string") copy(key);
    const copied = copy(item);
    trail.pop();
    return copied;
  }

  function copy(item: unknown): Json {
    size += typeof item === "string" ? item.length + 2 : 2;
    if (size > LIMITS.valueSize) {
      throw new ShadowgateError("limit_exceeded", `\`${name}\` is larger than ${LIMITS.valueSize} characters`);
    }
    if (item === null || item === undefined) return null;
    if (typeof item === "boolean") return item;
    if (typeof item === "number") return Number.isFinite(item) ? item : refuse(`is ${item}, not a finite number`);
    if (typeof item === "string") return item.toWellFormed();
    if (typeof item !== "object") return refuse(`is a ${typeof item}, which JSON cannot hold`);
    if (Array.isArray(item)) return Array.from(item, (entry, index) => child(index, entry));
    if (item instanceof Date) {
      onDate?.(trail.slice(1));
      return Number.isNaN(item.getTime()) ? refuse("is an invalid date") : item.toISOString();
    }
    const prototype: unknown = Object.getPrototypeOf(item);
    if (prototype !== null && Object.getPrototypeOf(prototype) !== null) return refuse("is not a plain object");
    const entries: [string, Json][] = [];
    // On an object of very many keys, `Object.entries` alone takes longer than reaching the limit does.
    for (const key of Object.keys(item)) {
      const entry: unknown = Reflect.get(item, key);
      if (entry !== undefined) entries.push([key.toWellFormed(), child(key.toWellFormed(), entry)]);
    }
    return Object.fromEntries(entries);
  }

  return copy(value);
}

/** The kind of a value, as a message would name it: "a string", "a list", "null", "missing". */
export function kindOf(value: unknown): string {
  if (value === undefined) return "missing";
  if (value === null) return "null";
  if (Array.isArray(value)) return "a list";
  return typeof value === "object" ? "an object" : `a ${typeof value}`;
}
