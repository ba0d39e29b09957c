import Database from "better-sqlite3";
import type { JsonObject } from "../../../base/json.ts";
import { quoted } from "../sql.ts";
import { recordOf, type SqliteTable, type SqliteValue } from "./tables.ts";

/** A connection to a database in WAL mode. While pinned it sees one moment, at no cost to writers. */
export class SnapshotReader {
  readonly #db: Database.Database;
  readonly #statements = new Map<string, Database.Statement<SqliteValue[], SqliteValue[]>>();
  readonly #inode: bigint;

  constructor(file: string, inode: bigint) {
    this.#inode = inode;
    this.#db = new Database(file, { readonly: true, fileMustExist: true, timeout: 20 });
  }

  pin(): void {
    this.#db.exec("BEGIN; PRAGMA schema_version");
  }

  /** A function that reads a table's rows by their locators. */
  rowsOf(table: SqliteTable): (at: readonly SqliteValue[]) => JsonObject | undefined {
    const query = `SELECT ${table.columns.map(quoted).join()} FROM ${quoted(table.name)}
      WHERE ${table.locators.map((locator) => `${locator} = ?`).join(" AND ")}`;
    const statement =
      this.#statements.get(query) ?? this.#db.prepare<SqliteValue[], SqliteValue[]>(query).raw().safeIntegers();
    this.#statements.set(query, statement);
    return (at) => {
      const cells = statement.get(...at);
      return cells && recordOf(table, cells);
    };
  }

  /**
   * Ends the read transaction, and says whether the reader can be reused: only if the database is still the same file.
   */
  release(inode: bigint): boolean {
    if (this.#db.inTransaction) this.#db.exec("ROLLBACK; PRAGMA shrink_memory");
    return inode === this.#inode;
  }

  close(): void {
    this.#db.close();
  }
}
