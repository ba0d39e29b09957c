import type { Json } from "./json.ts";

const MAY_HOLD_HUGE_NUMBER = /(?:^|[:,[])\s*-?(?:\d{16}|[\d.]+[eE])/;
const ESCAPE_QUOTE_OR_NUMBER = /\\.|"|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/g;

/**
 * `JSON.parse`, except that a number beyond 2^53 is kept as its text. Rounded to a double, two different account
 * numbers could become one, and match. A `mark` goes before that text, for a caller that must tell it from a string.
 */
export function parseExact(text: string, mark = ""): Json {
  const value = JSON.parse(text) as Json;
  if (!MAY_HOLD_HUGE_NUMBER.test(text)) return value;
  let inString = false;
  const exact = text.replace(ESCAPE_QUOTE_OR_NUMBER, (token) => {
    if (token === '"') inString = !inString;
    return !inString && Math.abs(Number(token)) > Number.MAX_SAFE_INTEGER ? `"${mark}${token}"` : token;
  });
  return JSON.parse(exact) as Json;
}

/** The value that text holds as JSON, or else the text itself. */
export function jsonOrText(text: string): Json {
  try {
    return parseExact(text);
  } catch {
    return text;
  }
}
