import { compareNumber } from "lossless-json";
import type { Json } from "./json.ts";

/** A double holds any 15 digits, so most texts need no second pass. */
const MAY_LOSE_DIGITS = /(?:^|[:,[])\s*-?(?:[\d.]{16}|[\d.]+[eE])/;
const MAY_BE_RESPELLED = /(?:^|[:,[])\s*(?:-0|-?\d{16}|-?\d+[.eE])/;
const ESCAPE_QUOTE_OR_NUMBER = /\\.|"|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/g;

/**
 * `JSON.parse`, except that a number which a double would round is kept as its text. Rounded, two different account
 * numbers or amounts could become one, and match.
 *
 * A `mark` is for a caller that will write the numbers out again. It goes before each such text, to tell it from a
 * string, and then a number that `JSON.stringify` would only spell otherwise, such as `1.50`, is kept as text too.
 */
export function parseExact(text: string, mark = ""): Json {
  const value = JSON.parse(text) as Json;
  if (!(mark ? MAY_BE_RESPELLED : MAY_LOSE_DIGITS).test(text)) return value;
  const survives = mark ? keepsSpelling : isDouble;
  let inString = false;
  // The parser of lossless-json builds each string a character at a time, which a large image cannot afford.
  const exact = text.replace(ESCAPE_QUOTE_OR_NUMBER, (token) => {
    if (token === '"') inString = !inString;
    return inString || token === '"' || survives(token) ? token : `"${mark}${token}"`;
  });
  return exact.length === text.length ? value : (JSON.parse(exact) as Json);
}

/** The value that text holds as JSON, or else the text itself. */
export function jsonOrText(text: string): Json {
  try {
    return parseExact(text);
  } catch {
    return text;
  }
}

/** Whether a JSON number is a double within ±2^53 as programs print one: at its shortest, or to 17 digits. */
export function isDouble(digits: string): boolean {
  const value = Number(digits);
  if (Math.abs(value) > Number.MAX_SAFE_INTEGER) return false;
  return compareNumber(digits, String(value)) === 0 || compareNumber(digits, value.toPrecision(17)) === 0;
}

function keepsSpelling(digits: string): boolean {
  return String(Number(digits)) === digits && isDouble(digits);
}
