import { onConflict, type Put, type Row, type Statement, sql, type TableSpec } from "../store.ts";

/** Rows that wait to be written. They go in one statement, however many there are and in however many tables. */
export class Puts {
  size = 0;
  readonly #tables = new Map<TableSpec, Map<string, Row>>();

  /** A statement cannot change one row twice, so a later row replaces an earlier one with its key. */
  add({ table, row }: Put): void {
    const rows = this.#tables.get(table) ?? new Map<string, Row>();
    const key = table.changing ? table.key.map((column) => row[column]).join("\n") : String(rows.size);
    this.#tables.set(table, rows.set(key, row));
    this.size += 1;
  }

  /** Gives the statement, if there are any rows, and starts afresh. */
  take(): Statement[] {
    const tables = [...this.#tables].sort(([a], [b]) => (a.name < b.name ? -1 : 1));
    this.#tables.clear();
    this.size = 0;
    const inserts = tables.map(([table, rows]) => insertFromJson(table, rows.values().next().value ?? {}));
    const last = inserts.pop();
    if (last === undefined) return [];
    const earlier = inserts.map((insert, index) => `put${index} AS (${insert})`).join(", ");
    const values = tables.map(([, rows]) => JSON.stringify([...rows.values()]));
    return [sql(earlier ? `WITH ${earlier} ${last}` : last, ...values)];
  }
}

function insertFromJson(table: TableSpec, row: Row): string {
  const columns = Object.keys(row).join(", ");
  const source = `json_populate_recordset(NULL::${table.name}, ?)`;
  return `INSERT INTO ${table.name} (${columns}) SELECT ${columns} FROM ${source}${onConflict(table)}`;
}
