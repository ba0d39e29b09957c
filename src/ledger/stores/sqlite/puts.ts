import type Database from "better-sqlite3";
import { type Cell, onConflict, type Put, type Row, type TableSpec } from "../store.ts";

/** So many rows in one statement take about half as long as they do in a statement each. */
const ROWS_AT_ONCE = 32;

interface Inserts {
  readonly one: Database.Statement;
  many?: Database.Statement;
  readonly waiting: Row[];
}

/** Rows that wait to be written until the transaction does something else, or until a table has a statement's worth. */
export class SqlitePuts {
  readonly #database: Database.Database;
  readonly #tables = new Map<TableSpec, Inserts>();

  constructor(database: Database.Database) {
    this.#database = database;
  }

  add({ table, row }: Put): void {
    let inserts = this.#tables.get(table);
    if (!inserts) {
      inserts = { one: this.#prepare(table, row, 1), waiting: [] };
      this.#tables.set(table, inserts);
    }
    if (inserts.waiting.push(row) < ROWS_AT_ONCE) return;
    const values: Cell[] = [];
    for (const each of inserts.waiting.splice(0)) for (const column in each) values.push(each[column] ?? null);
    (inserts.many ??= this.#prepare(table, row, ROWS_AT_ONCE)).run(...values);
  }

  flush(): void {
    for (const { one, waiting } of this.#tables.values()) {
      if (waiting.length > 0) for (const row of waiting.splice(0)) one.run(...Object.values(row));
    }
  }

  /** For a transaction that is rolled back. */
  discard(): void {
    for (const { waiting } of this.#tables.values()) waiting.length = 0;
  }

  #prepare(table: TableSpec, row: Row, count: number): Database.Statement {
    const columns = Object.keys(row);
    const values = Array.from({ length: count }, () => `(${columns.map(() => "?").join(", ")})`).join(", ");
    return this.#database.prepare(
      `INSERT INTO ${table.name} (${columns.join(", ")}) VALUES ${values}${onConflict(table)}`,
    );
  }
}
