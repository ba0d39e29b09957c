import { suggest } from "../../base/suggest.ts";
import { type Input, invalid, quoted, some } from "../input.ts";
import { type Sheet, type SheetCell, type SheetRow, sheetsOf, TITLE_ROWS } from "./sheets.ts";

const BLANK = /^[-–—]?$/;
const TOTAL = /^(grand |sub-?)?(totals?|sum|summe|gesamt)\b\s*($|[:(])/i;

/** A row's cells by folded column name. A blank cell is `undefined`; a column that the table lacks has no entry. */
export interface TableRow {
  readonly place: string;
  readonly cells: ReadonlyMap<string, SheetCell | undefined>;
}

export interface ImportedTable {
  /** Folded column name to the name as written. */
  readonly columns: ReadonlyMap<string, string>;
  readonly rows: readonly TableRow[];
}

export interface TableShape {
  /** The column by which the header is known, and the flag that names it. */
  readonly key: { readonly column: string; readonly flag: string };
  /** Every column that may be read. */
  readonly wanted: readonly string[];
  readonly sheets: { readonly names: readonly string[]; readonly flag: string };
}

/** A name without case, spacing or punctuation, so that `Order ID` is `order_id`. */
export function fold(name: string): string {
  const lower = name.normalize("NFKC").toLowerCase().trim();
  return lower.replace(/[^\p{L}\p{M}\p{N}]/gu, "") || lower;
}

export function cellText(cell: SheetCell): string {
  return cell instanceof Date ? cell.toISOString().replace("T00:00:00.000Z", "") : String(cell).trim();
}

/** Finds the table in a file as a spreadsheet saved it, leaving out titles, blank rows, totals and footnotes. */
export async function readTable(input: Input, shape: TableShape): Promise<ImportedTable> {
  const wanted = new Set(shape.wanted.map(fold));
  const fit = (line: SheetRow): number => {
    const names = namesIn(line);
    return names.includes(fold(shape.key.column)) ? 1 + names.filter((name) => wanted.has(name)).length : 0;
  };
  const headerOf = ({ lines }: Sheet): number => {
    const scores = lines.slice(0, TITLE_ROWS).map(fit);
    return scores.indexOf(Math.max(1, ...scores));
  };
  const sheets = chosen(input, await sheetsOf(input, fit), shape, (sheet) => headerOf(sheet) >= 0);
  const tables = sheets.map((sheet) => {
    const [header, ...lines] = sheet.lines.slice(headerOf(sheet));
    if (!header || headerOf(sheet) < 0) throw noHeader(input.file, sheet, shape);
    refuseTwins(header, wanted);
    return tableOf(header, lines, wanted, input.warn);
  });
  return { columns: new Map(tables.flatMap(({ columns }) => [...columns])), rows: tables.flatMap(({ rows }) => rows) };
}

function namesIn({ cells }: SheetRow): string[] {
  return cells.map((cell) => fold(cellText(cell)));
}

function filled({ cells }: SheetRow): string[] {
  return cells.map(cellText).filter((text) => !BLANK.test(text));
}

function chosen({ file }: Input, all: Sheet[], { sheets }: TableShape, fits: (sheet: Sheet) => boolean): Sheet[] {
  const namesOf = (list: Sheet[]): string[] => list.flatMap(({ name }) => name ?? []);
  if (sheets.names.length > 0) {
    return [...new Set(sheets.names)].map((name) => {
      const sheet = all.find((candidate) => candidate.name === name);
      if (!sheet) throw invalid(`has no sheet ${quoted(name)}`, suggest(name, namesOf(all)), file);
      return sheet;
    });
  }
  const fitting = all.filter(fits);
  if (fitting.length > 1) {
    const help = `name the one to read with \`${sheets.flag}\`, or repeat it to read several`;
    throw invalid(`the sheets ${some(namesOf(fitting))} could each be the table`, help, file);
  }
  return fitting.length > 0 ? fitting : all.slice(0, 1);
}

function noHeader(file: string, { lines }: Sheet, { key }: TableShape): Error {
  const rows = lines.slice(0, TITLE_ROWS).map(filled);
  const widest = rows.reduce((best, row) => (row.length > best.length ? row : best), []);
  if (widest.length === 0) return invalid("is empty", undefined, file);
  const help = `its columns seem to be ${some(widest, 12)}; name the right one with \`${key.flag}\``;
  return invalid(`no header in the first ${TITLE_ROWS} rows has a column ${quoted(key.column)}`, help, file);
}

function refuseTwins(header: SheetRow, wanted: ReadonlySet<string>): void {
  const names = namesIn(header);
  const twin = [...wanted].find((name) => names.indexOf(name) !== names.lastIndexOf(name));
  if (twin === undefined) return;
  const written = header.cells.map(cellText).filter((_, index) => names[index] === twin);
  throw invalid(`the columns ${some(written)} have the same name`, "rename or remove one", header.place);
}

function tableOf(
  header: SheetRow,
  below: readonly SheetRow[],
  wanted: ReadonlySet<string>,
  warn: Input["warn"],
): ImportedTable {
  const names = namesIn(header);
  const isRepeat = ({ cells }: SheetRow): boolean =>
    names.every((name, index) => fold(cellText(cells[index] ?? "")) === name);
  const lines = below.filter((line) => filled(line).length > 0 && !isRepeat(line));
  const lastRow = lines.findLastIndex((line) => !isNote(line));
  const kept = lines.filter((line, index) => {
    const [first = ""] = filled(line);
    const isData = index <= lastRow && !isTotal(line);
    if (!isData) warn(`${line.place}  left out the row ${quoted(first)}, which reads as a total or a note`);
    return isData;
  });
  refuseOverflow(names.length, kept);
  const columns = header.cells.map((cell, index) => [names[index] ?? "", cellText(cell)] as const);
  const read = [...names.entries()].filter(([, name]) => wanted.has(name));
  return {
    columns: new Map(columns.filter(([name]) => name !== "")),
    rows: kept.map(({ place, cells }) => ({
      place,
      cells: new Map(read.map(([index, name]) => [name, unlessBlank(cells[index])])),
    })),
  };
}

function unlessBlank(cell: SheetCell = ""): SheetCell | undefined {
  return BLANK.test(cellText(cell)) ? undefined : cell;
}

/** A label such as "Total", followed by figures alone. */
function isTotal(line: SheetRow): boolean {
  const [label = "", ...figures] = filled(line);
  return TOTAL.test(label) && figures.every((figure) => /\d/.test(figure));
}

/** A few words alone in their row, such as "Exported on 31 January". Only below the last row are they taken so. */
function isNote(line: SheetRow): boolean {
  const [text = "", ...rest] = filled(line);
  return rest.length === 0 && /\p{L}.*\s.*\s|:\s/u.test(text.slice(0, 200));
}

/** An unquoted `1,234` pushes the rest of its row one column along. The only sign of it is the row's length. */
function refuseOverflow(width: number, lines: readonly SheetRow[]): void {
  const allEndInDelimiter = lines.every(({ cells }) => cells.length === width + 1 && cells[width] === "");
  const long = lines.find(({ cells }) => cells.length > width);
  if (!long || allEndInDelimiter) return;
  const problem = `this row has ${long.cells.length} cells, but the header has ${width}`;
  throw invalid(problem, "put quotes around a value that holds the delimiter", long.place);
}
