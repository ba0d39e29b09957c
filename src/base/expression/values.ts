import { type CelInput, celList, celMap, isCelList, isCelMap, isCelUint } from "@bufbuild/cel";
import { isList, isObject, type Json } from "../json.ts";
import { REDACTED } from "../redact.ts";

/** The library throws wherever it meets a symbol in a list or a map, so no operation can see or compare this. */
const UNREADABLE = Symbol("redacted") as unknown as CelInput;
const MET_UNREADABLE = "unsupported input symbol";
export const READS_REDACTED = "it reads a value that is redacted";

const CONVERTED = new WeakMap<object, CelInput>();
const SOURCES = new WeakMap<object, Json>();

/** Objects go in as maps: the library mistakes an object with a key named `constructor` for something else. */
export function toCel(value: Json): CelInput {
  if (isList(value)) return value.map(toCel);
  if (!isObject(value)) return value ?? null;
  const given = Object.entries(value).filter(([, child]) => child !== undefined);
  return new Map(given.map(([key, child]) => [key, toCel(child)]));
}

export function fromCel(value: unknown): Json | undefined {
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value : undefined;
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : undefined;
  if (isCelUint(value)) return fromCel(value.value);
  const source = typeof value === "object" ? SOURCES.get(value) : undefined;
  if (source !== undefined) return source;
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

/**
 * A value that may have been through redaction, and that never changes. It is converted once. Text that holds the
 * placeholder cannot be read, though a list or an object that has such text in it can be passed on whole.
 */
export function recordedToCel(value: Json): CelInput {
  if (isRedacted(value)) return UNREADABLE;
  if (typeof value !== "object" || value === null) return value ?? null;
  const known = CONVERTED.get(value);
  if (known) return known;
  const converted = isList(value)
    ? celList(value.map(recordedToCel))
    : celMap(new Map(Object.entries(value).map(([key, child]) => [key, recordedToCel(child)])));
  CONVERTED.set(value, converted);
  SOURCES.set(converted, value);
  return converted;
}

export function isRedacted(value: Json): boolean {
  return typeof value === "string" && value.includes(REDACTED);
}

/** The library's message, in words that a reader of the config can act on. */
export function explained(message: string): string {
  return message.includes(MET_UNREADABLE) ? READS_REDACTED : message;
}
