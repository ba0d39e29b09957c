import { readFile, stat } from "node:fs/promises";
import { CsvError, parse } from "csv-parse/sync";
import { strFromU8, strToU8, unzipSync, zipSync } from "fflate";
import { ShadowgateError } from "../../base/errors.ts";
import { type Input, invalid, textOf, unreadable } from "../input.ts";

const TEXT_SIZE = 50_000_000;
const TEXT_LINES = 500_000;
const WORKBOOK_BYTES = 10_000_000;
const DELIMITERS = [",", ";", "\t", "|"];
const RUNAWAY_QUOTE = /^"[^"\n]*\n/;

/** The header must be among this many rows at the top. */
export const TITLE_ROWS = 50;

/** Text, or in a workbook a number or a date, whose meaning no locale can change. */
export type SheetCell = string | number | Date;

export interface SheetRow {
  readonly place: string;
  readonly cells: readonly SheetCell[];
}

export interface Sheet {
  /** Only a workbook's sheets have names. */
  readonly name?: string;
  readonly lines: readonly SheetRow[];
}

/** The rows of a workbook or of delimited text. `fit` scores a row as the header, which shows the delimiter. */
export async function sheetsOf(input: Input, fit: (line: SheetRow) => number): Promise<Sheet[]> {
  if (/\.(xls|xlsb|ods|numbers)$/i.test(input.file)) {
    throw invalid("this kind of workbook cannot be read", "save it as .xlsx or .csv", input.file);
  }
  return /\.xls[xm]$/i.test(input.file) ? workbook(input.file) : [{ lines: await delimited(input, fit) }];
}

function tooLarge(file: string, limit: string): ShadowgateError {
  const help = "split it by case, or give the decisions as JSON Lines, which have no such limit";
  return new ShadowgateError("limit_exceeded", `is larger than ${limit}`, { place: file, help });
}

async function workbook(file: string): Promise<Sheet[]> {
  const { default: readWorkbook } = await import("read-excel-file/node");
  const refuse = (error: unknown): never => {
    throw unreadable(file, error);
  };
  if ((await stat(file).catch(refuse)).size > WORKBOOK_BYTES) throw tooLarge(file, `${WORKBOOK_BYTES} bytes`);
  const sheets = await readFile(file).then(respelled).then(readWorkbook).catch(refuse);
  return sheets.map(({ sheet, data }) => ({
    name: sheet,
    lines: data.map((row, index) => ({
      place: `${file}[${sheet}]:${index + 1}`,
      cells: row.map((cell: unknown) => (typeof cell === "boolean" ? String(cell) : ((cell ?? "") as SheetCell))),
    })),
  }));
}

/**
 * The reader takes an error cell for an empty one, and `date1904="true"` for false, which makes dates four years early.
 * Both are put in forms that it reads truly: an error becomes its text, such as `#REF!`.
 */
function respelled(archive: Buffer): Buffer {
  const parts = Object.entries(unzipSync(archive, { filter: ({ name }) => /\.(xml|rels)$/i.test(name) }));
  const respell = (bytes: Uint8Array): Uint8Array => {
    const xml = strFromU8(bytes)
      .replace(/(<(?:\w+:)?workbookPr\b[^<>]*\sdate1904=)["']true["']/, '$1"1"')
      .replace(/(<(?:\w+:)?c\b[^<>]*\st=)["']e["']/g, '$1"str"');
    return strToU8(xml);
  };
  return Buffer.from(zipSync(Object.fromEntries(parts.map(([name, bytes]) => [name, respell(bytes)])), { level: 0 }));
}

async function delimited(input: Input, fit: (line: SheetRow) => number): Promise<SheetRow[]> {
  let whole = "";
  for await (const piece of textOf(input)) {
    whole += piece;
    if (whole.length > TEXT_SIZE) throw tooLarge(input.file, `${TEXT_SIZE} characters`);
  }
  const text = whole.replace(/\r\n?/g, "\n");
  if (text.trimEnd().split("\n", TEXT_LINES + 1).length > TEXT_LINES) throw tooLarge(input.file, `${TEXT_LINES} lines`);
  const declared = /^"?sep=(.)"?\n/i.exec(text)?.[1];
  const top = text.split("\n", TITLE_ROWS).join("\n");
  const scores = DELIMITERS.map((delimiter) => Math.max(0, ...linesOf(input.file, top, delimiter, true).map(fit)));
  const widths = DELIMITERS.map((delimiter) => top.split(delimiter).length);
  // Where no header fits, the commonest delimiter gives the clearest message.
  const ranks = Math.max(...scores) > 0 ? scores : widths;
  return linesOf(input.file, text, declared ?? DELIMITERS[ranks.indexOf(Math.max(...ranks))] ?? ",", false);
}

function badQuotes(place: string): ShadowgateError {
  return invalid(
    "a quote in this row is not closed properly",
    'check this row\'s quotes; write one inside a value as ""',
    place,
  );
}

function linesOf(file: string, text: string, delimiter: string, skipBadLines: boolean): SheetRow[] {
  const lines: SheetRow[] = [];
  let start = 1;
  try {
    parse(text, {
      delimiter,
      record_delimiter: "\n",
      ltrim: delimiter !== "\t",
      relax_column_count: true,
      relax_quotes: true,
      skip_records_with_error: skipBadLines,
      on_record: (cells: string[], { lines: end }) => {
        // A quote that is opened by mistake runs on to the next one in the file, and would swallow the rows between.
        if (!skipBadLines && cells.some((cell) => RUNAWAY_QUOTE.test(cell))) throw badQuotes(`${file}:${start}`);
        lines.push({ place: `${file}:${start}`, cells });
        start = end + 1;
        return null;
      },
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw badQuotes(`${file}:${start}`);
  }
  return lines;
}
