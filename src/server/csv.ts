import type { ActionView } from "../operations/schemas.ts";

const COLUMNS = [
  "id",
  "at",
  "case",
  "release",
  "mode",
  "tool",
  "effect",
  "verdict",
  "state",
  "code",
  "rule",
  "reason",
  "exposure",
  "approved_by",
  "args",
  "result",
  "error",
  "summary",
  "facts",
  "turn",
] as const satisfies readonly (keyof ActionView)[];

/** A spreadsheet runs a cell that begins like this, quoted or not. */
const FORMULA = /^\s*[=+\-@＝＋－＠]|^[\t\r\n]/;

/** The byte order mark tells Excel that the file is UTF-8. */
export const CSV_HEADER = `\uFEFF${COLUMNS.join(",")}\r\n`;

export function csvRow(action: ActionView): string {
  return `${COLUMNS.map((column) => cell(action[column])).join(",")}\r\n`;
}

function cell(value: unknown): string {
  if (value === undefined) return "";
  if (typeof value === "number") return String(value);
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}
