import { canonical } from "../../base/digest.ts";
import { type Json } from "../../base/json.ts";

const DECIMAL = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([-+]?\d{1,4}))?$/;
const INSTANT = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(?:(:\d\d)(?:\.(\d+))?)?(Z|[+-]\d\d(?::?\d\d)?)?$/;
/** Text such as `12E4` is a product code, not a number. A numeric column would silently turn it into 120000. */
const CODE = /^\d+[eE]\d+$/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;
const TRUTH: ReadonlyMap<Json, number> = new Map<Json, number>([
  [true, 1],
  ["true", 1],
  [false, 0],
  ["false", 0],
]);

/** One spelling for every way to write a decimal number, with no rounding. A leading zero makes it text. */
function decimalOf(text: string): string | undefined {
  const [, sign, whole, fraction = "", exponent = "0"] = DECIMAL.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const digits = whole + fraction;
  const first = digits.search(/[1-9]/);
  if (first < 0) return "0";
  let end = digits.length;
  while (digits[end - 1] === "0") end -= 1;
  return `${sign}${digits.slice(first, end)}e${Number(exponent) + whole.length - first}`;
}

/** The number that a text spells, or the text itself if a double would round it. */
export function exactNumber(text: string): number | string {
  const decimal = decimalOf(text);
  return decimal !== undefined && decimal === decimalOf(String(Number(text))) ? Number(text) : text;
}

/** Parses JSON. A long number is kept as text, so that no change to it is lost in rounding. */
export function exactJson(text: string): Json {
  const exact = text.replace(STRING_OR_NUMBER, (token) =>
    token.startsWith('"') ? token : JSON.stringify(exactNumber(token)),
  );
  return JSON.parse(exact) as Json;
}

/** One spelling for an instant, or for a UUID. An instant with no zone is in UTC. */
function spellingOf(text: string): string {
  if (UUID.test(text)) return text.toLowerCase();
  const [, day, time, seconds = ":00", fraction = "", zone = "Z"] = INSTANT.exec(text) ?? [];
  // `Date.parse` takes 30 February for a day in March.
  if (day === undefined || new Date(day).getUTCDate() !== Number(day.slice(-2))) return text;
  const offset = zone === "Z" ? zone : `${zone.slice(0, 3)}:${zone.length > 3 ? zone.slice(-2) : "00"}`;
  const second = Date.parse(`${day}T${time}${seconds}${offset}`);
  return Number.isNaN(second) ? text : `${new Date(second).toISOString()}+${decimalOf(`0.${fraction}0`)}`;
}

/** The list or object that a text holds as JSON, which is how a column with no such type keeps one. */
export function structureOf(text: string): Json | undefined {
  if (!/^[[{]/.test(text)) return undefined;
  try {
    // Quoting long numbers could make JSON of what is not.
    JSON.parse(text);
    return exactJson(text);
  } catch {
    return undefined;
  }
}

/** An index key that is equal for any two values that `same` could accept. */
export function tokenOf(value: Json): string {
  if (typeof value === "object") return canonical(value);
  const text = String(TRUTH.get(value) ?? value);
  const structure = structureOf(text);
  if (structure !== undefined) return canonical(structure);
  return (CODE.test(text) ? undefined : decimalOf(text)) ?? `"${spellingOf(text)}`;
}

/**
 * Whether a store holds the value that was sent. A path or a form has only text, and a column has its own type, so
 * `"40"`, `40` and `40.00` agree. Two texts agree only as written, unless both are one instant or one UUID.
 */
export function same(sent: Json, stored: Json, typed = false): boolean {
  if (sent === stored) return true;
  if (typed) return canonical(sent) === canonical(stored);
  if (typeof sent === "string" && typeof stored === "string") return spellingOf(sent) === spellingOf(stored);
  return tokenOf(sent) === tokenOf(stored);
}
