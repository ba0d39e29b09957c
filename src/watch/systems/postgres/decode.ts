import { groupBy } from "../../../base/group.ts";
import type { RecordChange, RecordRef } from "../../../findings/records.ts";
import { identify, quoted } from "../sql.ts";
import { netChanges } from "../system.ts";
import { columnsOf, type PostgresTable, recordOf, type TextRow } from "./catalog.ts";
import type { SnapshotPair } from "./scan.ts";
import type { DecodedLine } from "./slot.ts";

type Cells = ReadonlyMap<string, string | null>;

interface Step {
  readonly xid: number;
  readonly table: PostgresTable;
  /** The key of the row that it ends, and the row that it makes. A large value that did not change is left out. */
  readonly old?: Cells;
  readonly fresh?: Cells;
}

const NAME = '(?:"[^"]*")+|[^\\s".:[]+';
const START = new RegExp(`^table ((?:${NAME})\\.(?:${NAME})): (INSERT|UPDATE|DELETE):`);
const PART = new RegExp(` (?:(old-key|new-tuple):|(${NAME})\\[(?:"[^"]*"|[^"])*?\\]:(?:B?((?:'[^']*')+)|(\\S+)))`, "y");

/** The changes that the feed's lines describe. It gives only new values, so old ones are read from the snapshot. */
export async function decode(
  lines: readonly DecodedLine[],
  tables: readonly PostgresTable[],
  snapshots: SnapshotPair,
): Promise<RecordChange[]> {
  const bySql = new Map(tables.map((table) => [table.sql, table]));
  const steps = lines.flatMap((line) => stepOf(line, bySql) ?? []);
  const rows = new Map<string, TextRow | undefined>();
  for (const [table, own] of groupBy(steps, (step) => step.table)) {
    const keys = own.flatMap(({ old }) => old ?? []);
    for (const row of await rowsBefore(table, keys, snapshots)) rows.set(identified(table, row).key, row);
  }
  const changes = steps.flatMap(({ xid, table, old, fresh }) => {
    const from = old && identified(table, rowOf(table, old));
    const before = from && rows.get(from.key);
    if (from && !before) throw new Error(`a row of \`${table.name}\` changed, and what it held before was not found`);
    const after = fresh && rowOf(table, fresh, before);
    const to = after && identified(table, after);
    if (from) rows.delete(from.key);
    if (to) rows.set(to.key, after);
    const range = { ...snapshots.rangeOf(xid), xid };
    return [
      ...(from && before ? [{ ...from.row, ...range, before: recordOf(table, before) }] : []),
      ...(to && after ? [{ ...to.row, ...range, after: recordOf(table, after) }] : []),
    ];
  });
  return netChanges(changes, ({ xid, table, id }) => `${xid} ${table} ${id}`);
}

function identified(table: PostgresTable, cells: TextRow): { key: string; row: RecordRef } {
  const row = identify(table, recordOf(table, cells), "");
  return { key: `${table.oid} ${row.id}`, row };
}

function rowOf({ columns }: PostgresTable, cells: Cells, before: TextRow = []): TextRow {
  return columns.map((column, at) => (cells.has(column) ? cells.get(column) : before[at]) ?? null);
}

function stepOf({ xid, text }: DecodedLine, tables: ReadonlyMap<string, PostgresTable>): Step | undefined {
  const [start = "", name = "", kind] = START.exec(text) ?? [];
  const table = tables.get(name);
  if (!table) return undefined;
  const [first, second] = [new Map<string, string | null>(), new Map<string, string | null>()];
  let cells = first;
  for (PART.lastIndex = start.length; PART.lastIndex < text.length; ) {
    const [matched, marker, column = "", quotedValue, bare] = PART.exec(text) ?? [];
    if (!matched) throw new Error(`a change to \`${table.name}\` could not be decoded`);
    if (marker === "new-tuple") cells = second;
    if (marker || bare === "unchanged-toast-datum") continue;
    const value = quotedValue?.slice(1, -1).replaceAll("''", "'") ?? (bare === "null" ? null : (bare ?? null));
    cells.set(column.startsWith('"') ? column.slice(1, -1).replaceAll('""', '"') : column, value);
  }
  return { xid, table, old: kind === "INSERT" ? undefined : first, fresh: kind === "DELETE" ? undefined : cells };
}

async function rowsBefore(table: PostgresTable, keys: readonly Cells[], { earlier }: SnapshotPair): Promise<TextRow[]> {
  if (keys.length === 0) return [];
  const { identity, columns, types, sql } = table;
  const casts = identity.map((column, at) => `k${at}::${types[columns.indexOf(column)]?.sql}`);
  const lists = identity.map((_, at) => `$${at + 1}::text[]`);
  const wanted = `SELECT ${casts.join()} FROM unnest(${lists.join()}) AS wanted (${identity.map((_, at) => `k${at}`).join()})`;
  const query = `SELECT ${columnsOf(table)} FROM ONLY ${sql} WHERE (${identity.map(quoted).join()}) IN (${wanted})`;
  return earlier.query(
    query,
    identity.map((column) => keys.map((key) => key.get(column))),
  );
}
