import { isDeepStrictEqual } from "node:util";
import { isList, isObject, type Json, own } from "../base/json.ts";

/** Stands in a fingerprint for a default that has a fresh value each time. */
const COMPUTED = { computed: true };

/** Between them they change every field of a date, and reach every day of the week. */
const CLOCK_SHIFTS_MS = [0, 1, 2, 3, 4, 5, 6, 7].map((index) => index * (400 * 86_400_000 + 3_661_001));

/**
 * A JSON Schema with a fixed mark in place of each computed default, such as a new id or today's date. A schema library
 * does not say which defaults are functions, so `afresh` evaluates them again and again, with the clock set ahead.
 */
export function withoutComputedDefaults(schema: Json, afresh: () => Json): Json {
  return hasDefault(schema) ? marked(schema, overTime(afresh)) : schema;
}

export function hasDefault(schema: Json): boolean {
  return JSON.stringify(schema).includes('"default":');
}

/** Whether a schema computes a default, where only a parser that takes its time can tell. */
export async function computesDefault(schema: Json, parse: () => Promise<Json | undefined>): Promise<boolean> {
  const versions = (await Promise.all(overTime(parse))).map((value) => withDefaultsFrom(schema, value));
  return !isDeepStrictEqual(marked(schema, versions), marked(schema, []));
}

function overTime<Value>(work: () => Value): Value[] {
  const first = work();
  // `.default(Date.now)` holds the real clock, so that must move too.
  for (const began = performance.now(); performance.now() - began < 1; );
  return [first, ...CLOCK_SHIFTS_MS.map((shift) => withClockAhead(shift, work))];
}

/** `work` is synchronous, so no other code sees the shifted clock. */
function withClockAhead<Value>(shift: number, work: () => Value): Value {
  const RealDate = Date;
  const now = (): number => RealDate.now() + shift;
  globalThis.Date = new Proxy(RealDate, {
    construct: (target, args, subclass) => Reflect.construct(target, args.length === 0 ? [now()] : args, subclass),
    get: (target, key) => (key === "now" ? now : Reflect.get(target, key)),
  });
  try {
    return work();
  } finally {
    globalThis.Date = RealDate;
  }
}

function marked(node: Json, versions: readonly (Json | undefined)[]): Json {
  if (isList(node)) {
    const itemsAt = (index: number): (Json | undefined)[] =>
      versions.map((list) => (isList(list) ? list[index] : list));
    return node.map((item, index) => marked(item, itemsAt(index)));
  }
  if (!isObject(node)) return node;
  const entries = Object.entries(node).map(([key, child]) => {
    const children = versions.map((version) => (isObject(version) ? own(version, key) : undefined));
    const isComputed = key === "default" && children.some((each) => !isDeepStrictEqual(each, children[0]));
    return [key, isComputed ? COMPUTED : marked(child, children)];
  });
  return Object.fromEntries(entries) as Json;
}

/** A schema whose smallest value leaves every default to be filled in. */
export function needingDefaults(node: Json): Json {
  if (isList(node)) return node.map(needingDefaults);
  if (!isObject(node)) return node;
  const copy = Object.fromEntries(Object.entries(node).map(([key, child]) => [key, needingDefaults(child)]));
  if (node.type === "array") return { minItems: 1, ...copy };
  if (node.type !== "object" || !isObject(node.properties)) return copy;
  const properties = Object.entries(node.properties);
  return {
    ...copy,
    required: properties.flatMap(([key, child]) => (isObject(child) && "default" in child ? [] : [key])),
  };
}

/** A schema with the defaults that a parser has filled in. */
export function withDefaultsFrom(node: Json, value: Json | undefined): Json {
  if (!isObject(node) || value === undefined) return node;
  if ("default" in node) return { ...node, default: value };
  const { anyOf, items, properties } = node;
  if (isList(anyOf)) return { ...node, anyOf: anyOf.map((branch) => withDefaultsFrom(branch, value)) };
  if (items && isList(value)) return { ...node, items: withDefaultsFrom(items, value[0]) };
  if (!isObject(properties) || !isObject(value)) return node;
  const filled = Object.entries(properties).map(([key, child]) => [key, withDefaultsFrom(child, own(value, key))]);
  return { ...node, properties: Object.fromEntries(filled) as Json };
}
