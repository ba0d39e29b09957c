import { isList, isObject, type Json, type JsonObject, kindOf } from "../base/json.ts";
import { closest } from "../base/suggest.ts";
import { invalid, quoted } from "./input.ts";

const MOST_WARNINGS = 20;

function wrong(key: string, wanted: string, value: Json | undefined): Error {
  return invalid(
    `\`${key}\` must be ${wanted}, but is ${typeof value === "string" ? `the text ${quoted(value)}` : kindOf(value)}`,
  );
}

export function textIn(record: JsonObject, key: string): string {
  const value = record[key];
  if (typeof value !== "string" || value === "") throw wrong(key, "text", value);
  return value;
}

export function objectIn(record: JsonObject, key: string): JsonObject {
  const value = record[key];
  if (!isObject(value)) throw wrong(key, "an object", value);
  return value;
}

export function objectsIn(record: JsonObject, key: string): readonly JsonObject[] {
  const value = record[key];
  if (!isList(value)) throw wrong(key, "a list", value);
  return value.map((item, index) => {
    if (!isObject(item)) throw wrong(`${key}.${index}`, "an object", item);
    return item;
  });
}

export function amountIn(record: JsonObject, key: string): number {
  const value = record[key];
  if (typeof value !== "number" || value < 0) throw wrong(key, "a number from 0 up", value);
  return value;
}

/** A field that may be missing or null. */
export function optional<Value>(
  read: (record: JsonObject, key: string) => Value,
  record: JsonObject,
  key: string,
): Value | undefined {
  return record[key] === undefined || record[key] === null ? undefined : read(record, key);
}

/** A case id. Many systems number their tickets, so a whole number is taken as its digits. */
export function caseIn(record: JsonObject): string {
  return Number.isSafeInteger(record.case) ? JSON.stringify(record.case) : textIn(record, "case");
}

/** A check that warns, once each, of keys that are not read: a mistyped `error` would hide a crash. */
export function unreadKeys(
  known: readonly string[],
  warn: (message: string) => void,
): (record: JsonObject, place: string) => void {
  const seen = new Set(known);
  return (record, place) => {
    for (const key of Object.keys(record)) {
      if (seen.has(key) || seen.size >= known.length + MOST_WARNINGS) continue;
      seen.add(key);
      const likely = closest(key, known);
      warn(`${place}  ${quoted(key)} is not read${likely ? `; did you mean \`${likely}\`?` : ""}`);
    }
  };
}
