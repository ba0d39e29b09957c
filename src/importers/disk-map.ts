import Database from "better-sqlite3";

/** Text by key, in order of arrival, for what an import must remember of every record. Memory does not grow with it. */
export class DiskMap {
  size = 0;
  /** With no name, SQLite uses a temporary file that no other process can open, and that goes when it is closed. */
  readonly #database = new Database("").exec("CREATE TABLE entries (key TEXT PRIMARY KEY, value TEXT); BEGIN");
  readonly #insert = this.#database.prepare("INSERT OR IGNORE INTO entries VALUES (?, ?)");
  readonly #select = this.#database.prepare<[string], string>("SELECT value FROM entries WHERE key = ?").pluck();

  /** Adds an entry. If the key already has a value, that one stays, and is given. */
  add(key: string, value = ""): string | undefined {
    if (this.#insert.run(key, value).changes === 0) return this.#select.get(key);
    this.size += 1;
    return undefined;
  }

  *pagesOfKeys(length: number): Generator<string[]> {
    const page = this.#database
      .prepare<number[], string>("SELECT key FROM entries WHERE rowid > ? ORDER BY rowid LIMIT ?")
      .pluck();
    for (let after = 0; after < this.size; after += length) yield page.all(after, length);
  }

  close(): void {
    this.#database.close();
  }
}
