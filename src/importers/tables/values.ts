import { jsonOrText } from "../../base/exact-json.ts";
import { isList, isObject, type Json } from "../../base/json.ts";
import type { ArgSpec } from "../../base/spec.ts";
import { invalid, quoted } from "../input.ts";
import { type DateOrder, dateOf } from "./dates.ts";
import { type DecimalMark, lostDigits, numberOf } from "./numbers.ts";
import type { SheetCell } from "./sheets.ts";
import { cellText } from "./table.ts";

/** Spreadsheets keep 15 significant digits; any beyond them are zeros or the noise of binary fractions. */
const SPREADSHEET_DIGITS = 15;
/** Characters in a number or a date. */
const SHORT = 100;

export interface Notation {
  readonly decimal?: DecimalMark;
  readonly dateOrder?: DateOrder;
}

/** A cell as a value of an argument's type. A number is multiplied by `scale`. */
export function valueOf(cell: SheetCell, type: ArgSpec["type"], notation: Notation, scale?: number): Json {
  switch (type) {
    case "string":
      return stringOf(cell);
    case "number":
    case "integer":
      return amountOf(cell, type, notation, scale);
    case "boolean":
      return booleanOf(cellText(cell));
    case "date":
      return dateOf(shortText(cell, "a date"), notation.dateOrder);
    case "any":
      return typeof cell === "number" ? cell : jsonOrText(stringOf(cell));
    default:
      return structureOf(cellText(cell), type);
  }
}

/** A cell as text or an id, without the marks that people add to stop a spreadsheet from changing it. */
export function stringOf(cell: SheetCell): string {
  const text = cellText(cell);
  const isRounded = typeof cell === "number" && Math.abs(cell) >= 10 ** SPREADSHEET_DIGITS;
  if (isRounded || /^\d([.,]\d+)?E\+\d+$/i.test(text)) throw lostDigits(text);
  if (/^#(N\/A|REF!|VALUE!|DIV\/0!|NAME\?|NUM!|NULL!|SPILL!|CALC!|#+)$/.test(text)) {
    throw invalid(`${quoted(text)} is a spreadsheet's error, not a value`);
  }
  return /^="(.*)"$/.exec(text)?.[1] ?? text.replace(/^'(?=[\d=+@-])/, "");
}

function shortText(cell: SheetCell, wanted: string): string {
  const text = cellText(cell);
  if (text.length > SHORT) throw invalid(`${quoted(text)} is not ${wanted}`);
  return text;
}

function amountOf(cell: SheetCell, type: "number" | "integer", { decimal }: Notation, scale?: number): number {
  const text = shortText(cell, "a number");
  const written = typeof cell === "number" ? cell : numberOf(text, decimal);
  const isComputed = typeof cell === "number" || scale !== undefined;
  const value = isComputed ? Number((written * (scale ?? 1)).toPrecision(SPREADSHEET_DIGITS)) : written;
  if (Math.abs(value) > (isComputed ? 10 ** SPREADSHEET_DIGITS : Number.MAX_SAFE_INTEGER)) {
    throw invalid(`${quoted(text)} is too large to hold exactly`, "if it is an id, declare the argument a `string`");
  }
  if (type === "integer" && !Number.isInteger(value)) {
    const help = "if the tool takes a smaller unit, such as cents, convert with `--scale ARGUMENT=100`";
    throw invalid(`${quoted(text)} is not a whole number${scale === undefined ? "" : " once scaled"}`, help);
  }
  return value;
}

function booleanOf(text: string): boolean {
  if (/^(true|yes|y|t|1)$/i.test(text)) return true;
  if (/^(false|no|n|f|0)$/i.test(text)) return false;
  throw invalid(`${quoted(text)} is not true or false`, "write `true` or `false`, `yes` or `no`, or `1` or `0`");
}

function structureOf(text: string, type: "array" | "object"): Json {
  const value = jsonOrText(text);
  if (type === "array" ? isList(value) : isObject(value)) return value;
  throw invalid(
    `${quoted(text)} is not an ${type} in JSON`,
    `write it as ${type === "array" ? '["a", "b"]' : '{ "a": 1 }'}`,
  );
}
