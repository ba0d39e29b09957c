import Database from "better-sqlite3";
import type { JsonObject } from "../../base/json.ts";
import { quoted } from "../sql.ts";
import { type Cell, recordOf, type SqliteTable } from "./tables.ts";

/** A connection to a database in WAL mode. While pinned it sees one moment, at no cost to writers. */
export class Reader {
  readonly #db: Database.Database;
  readonly #statements = new Map<string, Database.Statement<Cell[], Cell[]>>();
  readonly #inode: bigint;

  constructor(file: string, inode: bigint) {
    this.#inode = inode;
    this.#db = new Database(file, { readonly: true, fileMustExist: true, timeout: 20 });
  }

  pin(): void {
    this.#db.exec("BEGIN; PRAGMA schema_version");
  }

  /** Gives a way to read rows of a table by where they lie. */
  rowsOf(table: SqliteTable): (at: readonly Cell[]) => JsonObject | undefined {
    const query = `SELECT ${table.columns.map(quoted).join()} FROM ${quoted(table.name)}
      WHERE ${table.locators.map((locator) => `${locator} = ?`).join(" AND ")}`;
    const statement = this.#statements.get(query) ?? this.#db.prepare<Cell[], Cell[]>(query).raw().safeIntegers();
    this.#statements.set(query, statement);
    return (at) => {
      const cells = statement.get(...at);
      return cells && recordOf(table, cells);
    };
  }

  /** Lets go of the moment. It can be pinned again if the database is still the file with this inode. */
  release(inode: bigint): boolean {
    if (this.#db.inTransaction) this.#db.exec("ROLLBACK; PRAGMA shrink_memory");
    return inode === this.#inode;
  }

  close(): void {
    this.#db.close();
  }
}
