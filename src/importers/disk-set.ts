import Database from "better-sqlite3";

/** A set of texts, in order of arrival, that may be as large as a file. Memory does not grow with it. */
export class DiskSet {
  size = 0;
  /** With no name, SQLite uses a temporary file that no other process can open, and that goes when it is closed. */
  readonly #database = new Database("").exec("CREATE TABLE entries (text TEXT PRIMARY KEY); BEGIN");
  readonly #insert = this.#database.prepare("INSERT OR IGNORE INTO entries VALUES (?)");

  add(text: string): void {
    this.size += this.#insert.run(text).changes;
  }

  first(count: number): string[] {
    return this.#database
      .prepare<[number], string>("SELECT text FROM entries ORDER BY rowid LIMIT ?")
      .pluck()
      .all(count);
  }

  close(): void {
    this.#database.close();
  }
}
