import { Decimal } from "decimal.js";
import { isList, isObject, type Json } from "../base/json.ts";
import type { Normalizer } from "../base/spec.ts";
import { textForm } from "../base/spelling.ts";

const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)$/;

/** How a redacted value begins, with or without its digest. It was normalized before it was digested. */
const PLACEHOLDER = "[redacted";

const OF_TEXT: Readonly<Record<Extract<Normalizer, string>, (text: string) => Json>> = {
  case: (text) => text.toLowerCase(),
  space: (text) => text.trim().replace(/\s+/g, " "),
  // Two long numbers may round to one double, so only text that a double holds exactly becomes one.
  number: (text) => (DECIMAL.test(text) && new Decimal(text).eq(Number(text)) ? Number(text) : text),
};

/** What some steps make of a value. There is none if an expression fails on it, or gives `null`. */
export function normalized(value: Json, steps: readonly Normalizer[]): Json | undefined {
  let result = eachText(value, (text) => text.normalize("NFC"));
  for (const step of steps) {
    if (typeof step === "string") result = eachText(result, (text) => OF_TEXT[step](textForm(text)));
    else if (!isRedacted(result)) {
      const next = step.evaluate({ value: result }).value;
      if (next === undefined || next === null) return undefined;
      result = next;
    }
  }
  return result;
}

export function isRedacted(value: Json): boolean {
  return JSON.stringify(value).includes(PLACEHOLDER);
}

function eachText(value: Json, change: (text: string) => Json): Json {
  if (typeof value === "string") return value.includes(PLACEHOLDER) ? value : change(value);
  if (isList(value)) return value.map((item) => eachText(item, change));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, eachText(child, change)]));
}
