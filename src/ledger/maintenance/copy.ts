import { insertInto, PROJECTION_KEYS } from "../log/projections.ts";
import { IMPORT_TABLE_KEYS } from "../schema/imports.ts";
import { type Row, type Runner, select, sql, type Work, write } from "../stores/store.ts";

const TABLE_KEYS: Readonly<Record<string, readonly string[]>> = {
  streams: ["stream"],
  events: ["stream", "seq"],
  ...PROJECTION_KEYS,
  ...IMPORT_TABLE_KEYS,
};
const PAGE = 500;

/** Copies every row as it is, so that hashes and signatures still hold. It gives the number of rows. */
export async function copyRows(from: Runner, to: Runner, onProgress?: (rows: number) => void): Promise<number> {
  let copied = 0;
  for (const [table, keys] of Object.entries(TABLE_KEYS)) {
    let last: Row | undefined;
    do {
      const rows = await from(pageAfter(table, keys, last));
      await to(insertAll(table, rows));
      copied += rows.length;
      onProgress?.(copied);
      last = rows[PAGE - 1];
    } while (last);
  }
  return copied;
}

function pageAfter(table: string, keys: readonly string[], last: Row | undefined): Work<Row[]> {
  const after = last ? `WHERE (${keys.join(", ")}) > (${keys.map(() => "?").join(", ")})` : "";
  const values = last ? keys.map((key) => last[key] ?? null) : [];
  return select(sql(`SELECT * FROM ${table} ${after} ORDER BY ${keys.join(", ")} LIMIT ${PAGE}`, ...values));
}

function* insertAll(table: string, rows: readonly Row[]): Work<void> {
  for (const row of rows) yield* write(sql(insertInto(table, Object.keys(row)), ...Object.values(row)));
}

export function* isEmpty(): Work<boolean> {
  return (yield* select(sql("SELECT 1 FROM streams LIMIT 1"))).length === 0;
}
