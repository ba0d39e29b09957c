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
  if (!JSON.stringify(schema).includes('"default":')) return schema;
  const first = afresh();
  // `.default(Date.now)` holds the real clock, so that must move too.
  for (const began = performance.now(); performance.now() - began < 1; );
  return marked(schema, [first, ...CLOCK_SHIFTS_MS.map((shift) => withClockAhead(shift, afresh))]);
}

/** `work` is synchronous, so no other code sees the shifted clock. */
function withClockAhead(shift: number, work: () => Json): Json {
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
