import { randomUUID } from "node:crypto";
import { compareNumber, splitNumber } from "lossless-json";
import { isDouble, parseExact } from "../../base/exact-json.ts";
import { isList, isObject, type Json, own } from "../../base/json.ts";

/** Marks a number that travels as its digits, in a string. No peer can guess it, or may be shown it. */
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}(-?\\d[\\d.eE+-]*)"`, "g");
/** Beyond this power of ten a number is written with an exponent, so that a short one cannot grow long. */
const LONGHAND = 100;

/** Parses JSON so that `stringifyMarked` gives each number back digit for digit. */
export function parseMarked(text: string): Json {
  return parseExact(text, MARK);
}

export function stringifyMarked(value: unknown): string {
  return JSON.stringify(value).replace(MARKED, "$1");
}

export function marked(digits: string): string {
  return MARK + digits;
}

/** The digits of a marked number. */
export function digitsOf(value: Json): string | undefined {
  return typeof value === "string" && value.startsWith(MARK) ? value.slice(MARK.length) : undefined;
}

/** Part of a message as the gate judges and records it: a number that a double would round is its digits, as text. */
export function plain<Value extends Json>(value: Value): Value {
  return readNumbers(value, (digits) => (isDouble(digits) ? Number(digits) : normalDigits(digits)));
}

/** A tool's definition, whose digest is part of a release. Only a bound beyond 2^53 is text, just as it is spelled. */
export function plainDefinition<Value extends Json>(value: Value): Value {
  return readNumbers(value, (digits) => (Math.abs(Number(digits)) > Number.MAX_SAFE_INTEGER ? digits : Number(digits)));
}

/**
 * A call's arguments as the gate judges them. `0.10000000000000001` is how C prints the double 0.1, but a server that
 * reads decimals gets a little more than that. So it counts as 0.1 only if the next double beyond it has the same
 * `answer`. Otherwise it is text, on which a comparison fails and blocks the call.
 */
export function plainArguments<Value extends Json>(args: Value, answer: (args: Value) => string | undefined): Value {
  const nearest = plain(args);
  let isBetween = false;
  const beyond = readNumbers(args, (digits) => {
    if (!isDouble(digits)) return normalDigits(digits);
    isBetween ||= sideOf(digits) !== 0;
    return Number(digits) + sideOf(digits) * Math.abs(Number(digits)) * Number.EPSILON;
  });
  if (!isBetween) return nearest;
  const usual = answer(nearest);
  if (usual !== undefined && usual === answer(beyond)) return nearest;
  return readNumbers(args, (digits) => (isDouble(digits) && !sideOf(digits) ? Number(digits) : normalDigits(digits)));
}

/** The arguments that the gate let through, with each number as the client spelled it in those that it `sent`. */
export function spelledAs(judged: Json, sent: Json | undefined): Json {
  if (isList(judged)) return judged.map((item, at) => spelledAs(item, isList(sent) ? sent[at] : undefined));
  if (isObject(judged)) {
    const sentAt = (key: string): Json | undefined => (isObject(sent) ? own(sent, key) : undefined);
    return Object.fromEntries(Object.entries(judged).map(([key, child]) => [key, spelledAs(child, sentAt(key))]));
  }
  const digits = digitsOf(sent ?? null);
  const isSame = digits !== undefined && (judged === Number(digits) || judged === normalDigits(digits));
  return isSame ? marked(digits) : judged;
}

/** 1 if the digits say more than their double's shortest spelling does, and -1 if they say less. */
function sideOf(digits: string): number {
  return compareNumber(digits, String(Number(digits)));
}

function readNumbers<Value extends Json>(value: Value, read: (digits: string) => string | number): Value {
  return JSON.parse(
    JSON.stringify(value).replace(MARKED, (_, digits: string) => JSON.stringify(read(digits))),
  ) as Value;
}

/** One text for every spelling of a number, so that a repeat is not hidden by a trailing zero or an exponent. */
function normalDigits(text: string): string {
  const { sign, digits, exponent } = splitNumber(text);
  if (!Number.isSafeInteger(exponent) || /^-?\d+$/.test(text)) return text;
  if (Math.abs(exponent) > LONGHAND) return `${sign}${withPoint(digits, 1)}e${exponent}`;
  if (exponent < 0) return `${sign}0.${"0".repeat(-exponent - 1)}${digits}`;
  return sign + withPoint(digits.padEnd(exponent + 1, "0"), exponent + 1);
}

function withPoint(digits: string, at: number): string {
  return at < digits.length ? `${digits.slice(0, at)}.${digits.slice(at)}` : digits;
}
