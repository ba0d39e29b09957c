import Database from "better-sqlite3";
import { messageOf, ShadowgateError } from "../../base/errors.ts";

/** A checked record of an import. No two in a spool have the same case and `key`. */
export interface Spooled<Content> {
  /** From 1, in the order of the file. */
  readonly number: number;
  readonly place: string;
  readonly case: string;
  /** A run's release, or a decision's source. */
  readonly key: string;
  readonly content: Content;
}

type SpoolRow = [number: number, place: string, caseId: string, key: string, content: string];

/** A page ends at whichever of these it reaches first. They bound how long an import holds the ledger at a time. */
const PAGE_RECORDS = 1_000;
const PAGE_CHARACTERS = 1_000_000;

/** Where an import's records wait, outside the ledger, until the whole file is checked. Memory does not grow with it. */
export class Spool<Content> {
  size = 0;
  /** With no name, SQLite uses a temporary file that no other process can open, and that goes with this process. */
  readonly #database = new Database("").exec(
    `PRAGMA page_size = 16384; PRAGMA journal_mode = OFF;
     CREATE TABLE records (number INTEGER PRIMARY KEY, place, case_id, key, content, UNIQUE (case_id, key)); BEGIN`,
  );
  readonly #insert = this.#database.prepare("INSERT OR IGNORE INTO records VALUES (NULL, ?, ?, ?, ?)");
  readonly #withKey = this.#query("WHERE case_id = ? AND key = ?");

  /** Adds a record. If there is already one with its case and key, that one stays, and is given. */
  add(place: string, caseId: string, key: string, content: Content): Spooled<Content> | undefined {
    try {
      if (this.#insert.run(place, caseId, key, JSON.stringify(content)).changes === 0)
        return recordOf(this.#withKey.get(caseId, key) as SpoolRow);
    } catch (cause) {
      const problem = `the import's temporary file cannot be written: ${messageOf(cause)}`;
      throw new ShadowgateError("limit_exceeded", problem, {
        place,
        help: "set TMPDIR to a folder with more room",
        cause,
      });
    }
    this.size += 1;
    return undefined;
  }

  *pages(order: "file" | "case"): Generator<Spooled<Content>[]> {
    let page: Spooled<Content>[] = [];
    let characters = 0;
    for (const row of this.#query(order === "file" ? "ORDER BY number" : "ORDER BY case_id, key").iterate()) {
      page.push(recordOf(row));
      characters += row[4].length;
      if (page.length < PAGE_RECORDS && characters < PAGE_CHARACTERS) continue;
      yield page;
      [page, characters] = [[], 0];
    }
    if (page.length > 0) yield page;
  }

  ofCases(caseIds: readonly string[]): Spooled<Content>[] {
    const query = this.#query("WHERE case_id = ?");
    return caseIds.flatMap((id) => query.all(id).map((row) => recordOf<Content>(row)));
  }

  close(): void {
    this.#database.close();
  }

  #query(clause: string): Database.Statement<string[], SpoolRow> {
    return this.#database.prepare<string[], SpoolRow>(`SELECT * FROM records ${clause}`).raw();
  }
}

function recordOf<Content>([number, place, caseId, key, content]: SpoolRow): Spooled<Content> {
  return { number, place, case: caseId, key, content: JSON.parse(content) };
}
