import { at } from "../../base/errors.ts";
import { type Input, invalid, quoted, some } from "../input.ts";
import { cellText, fold, type ImportedTable, type TableRow } from "./table.ts";
import { stringOf } from "./values.ts";

export interface Side {
  readonly table: ImportedTable;
  /** The column on which the two tables are joined. */
  readonly key: string;
}

export interface Joined {
  /** Rows of actions, with their case's cells added. */
  readonly rows: readonly TableRow[];
  /** Rows of cases that no action joined. */
  readonly absent: readonly TableRow[];
}

/** Joins a table of actions to a table of cases, one row for each. `read` names the columns whose values matter. */
export function join(
  actions: Side,
  cases: Side,
  caseColumn: string,
  read: readonly string[],
  warn: Input["warn"],
): Joined {
  const byKey = new Map<string | undefined, TableRow[]>();
  for (const row of cases.table.rows) {
    const key = keyOf(row, cases);
    const alike = byKey.get(key) ?? [];
    alike.push(row);
    byKey.set(key, alike);
  }
  const joined = new Set<TableRow>();
  const unjoined: string[] = [];
  const rows = actions.table.rows.flatMap((row) => {
    const key = keyOf(row, actions);
    const [partner, second] = key === undefined ? [] : (byKey.get(key) ?? []);
    if (partner && second) {
      const problem = `${quoted(key ?? "")} joins both ${partner.place} and ${second.place}`;
      throw invalid(problem, "join on a column that tells them apart, or remove one", row.place);
    }
    if (partner) {
      joined.add(partner);
      return [merged(row, partner, read)];
    }
    if (row.cells.get(fold(caseColumn)) !== undefined) return [row];
    unjoined.push(key ?? "");
    return [];
  });
  // Otherwise a wrong key would turn every case into an absent one.
  if (joined.size === 0 && actions.table.rows.length > 0) {
    throw invalid(`no ${quoted(actions.key)} is in both files`, "check `--on`, and that ids kept their leading zeros");
  }
  refuseNearMiss(unjoined, byKey.keys());
  if (unjoined.length > 0) warn(`left out the rows that join no case: ${some(unjoined)}`);
  return { rows, absent: cases.table.rows.filter((row) => !joined.has(row)) };
}

function keyOf(row: TableRow, { key }: Side): string | undefined {
  const cell = row.cells.get(fold(key));
  return cell === undefined ? undefined : at(row.place, () => stringOf(cell));
}

/** An id as a spreadsheet or a typist may have left it: without leading zeros, and in either case. */
export function loosely(id: string): string {
  return id.toLowerCase().replace(/^0+/, "");
}

export function refuseNearMiss(unjoined: readonly string[], keys: Iterable<string | undefined>): void {
  const known = new Map([...keys].flatMap((key) => (key === undefined ? [] : [[loosely(key), key] as const])));
  const nearMiss = unjoined.find((key) => known.has(loosely(key)));
  if (nearMiss === undefined) return;
  const problem = `one side has ${quoted(nearMiss)} where the other has ${quoted(known.get(loosely(nearMiss)) ?? "")}`;
  throw invalid(problem, "export both with the ids formatted as text");
}

function merged(action: TableRow, partner: TableRow, read: readonly string[]): TableRow {
  const cells = new Map([...partner.cells, ...action.cells]);
  for (const column of read) {
    const [own, other] = [action, partner].map((row) => row.cells.get(fold(column)));
    if (own !== undefined && other !== undefined && cellText(own) !== cellText(other)) {
      const problem = `${quoted(column)} is ${quoted(cellText(own))} here, but ${quoted(cellText(other))} at ${partner.place}`;
      throw invalid(problem, "rename the column in the file that should not give it", action.place);
    }
    if (own === undefined && other !== undefined) cells.set(fold(column), other);
  }
  return { place: action.place, cells };
}
