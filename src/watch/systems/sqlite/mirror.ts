import { messageOf } from "../../../base/errors.ts";
import type { JsonObject } from "../../../base/json.ts";
import { type Ignores, ignoring } from "../../../findings/intent/contracts.ts";
import { WATCH_LIMITS } from "../../limits.ts";
import { quoted, type RowFilter } from "../sql.ts";
import { AttachedDatabase } from "./attached.ts";
import { cellOf, ROWID, recordOf, type SqliteTable, type SqliteValue, tablesOf } from "./tables.ts";

export interface MirrorOptions {
  readonly file: string;
  readonly scratch: string;
  readonly ignore: readonly string[];
}

/** A row at the two ends of a diff. It is listed if they differ, or if it was asked for. */
export interface RowPair {
  readonly table: string;
  readonly at: readonly SqliteValue[];
  readonly before?: JsonObject;
  readonly after?: JsonObject;
}

export interface MirrorDiff {
  readonly tables: readonly SqliteTable[];
  readonly rows: readonly RowPair[];
  /** Why `rows` is not all that changed. */
  readonly problem?: string;
}

export interface RowSelection {
  readonly table: string;
  readonly filter: RowFilter;
}

/**
 * A private copy of the user's tables, in a temporary file. Comparing it with the database, inside the engine, gives
 * the rows that changed; they are then copied over. So no reader is held between two diffs. It runs in a worker.
 */
export class Mirror {
  readonly #source: AttachedDatabase;
  readonly #ignores: Ignores;
  #tables: readonly SqliteTable[] = [];
  /** What the copy was made from. It is unset while the copy cannot be trusted. */
  #origin: string | undefined;
  #version: string | undefined;
  #pinned: string | undefined;

  constructor({ file, scratch, ignore }: MirrorOptions) {
    this.#source = new AttachedDatabase(file, scratch);
    this.#ignores = ignoring(ignore);
  }

  /** Fixes the state that the next `diff` compares with. */
  pin(): { isWal: boolean; inode: bigint } {
    this.#pinned = undefined;
    this.#pinned = this.#resettingOnError(() => this.#source.begin());
    return { isWal: this.#source.isWal, inode: this.#source.inode };
  }

  diff(wanted: readonly RowSelection[]): MirrorDiff {
    const version = this.#pinned;
    if (version === undefined) throw new Error("it could not be opened");
    return this.#resettingOnError(() => {
      const diff = version === this.#version ? { rows: [] } : this.#compare(wanted);
      this.#source.end("COMMIT");
      this.#version = version;
      return { ...diff, tables: this.#tables };
    });
  }

  /** Rows as they are now. */
  find(selection: RowSelection): RowPair[] {
    return this.#resettingOnError(() => {
      this.#source.begin();
      const rows = this.#select(selection);
      this.#source.end("COMMIT");
      return rows;
    });
  }

  close(): void {
    this.#source.db.close();
  }

  /** After an error the copy is rebuilt, and the diff that rebuilds it reports a gap. */
  #resettingOnError<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      this.#source.end("ROLLBACK");
      this.#origin = undefined;
      this.#version = undefined;
      throw error;
    }
  }

  #compare(wanted: readonly RowSelection[]): Omit<MirrorDiff, "tables"> {
    const { db, inode } = this.#source;
    // A `VACUUM` counts as a change of schema, which it must: it may renumber rows.
    const origin = `${inode} ${String(db.pragma("live.schema_version", { simple: true }))}`;
    if (origin !== this.#origin) {
      const problem =
        this.#origin === undefined
          ? "the database could not be read for a time"
          : "the database's schema changed, or its file was replaced";
      this.#rebuild();
      this.#origin = origin;
      return { rows: [], problem };
    }
    let rows: RowPair[] = [];
    for (const [index, table] of this.#tables.entries()) {
      rows = rows.concat(this.#catchUp(table, `temp.t${index}`, WATCH_LIMITS.changes + 1 - rows.length));
      if (rows.length <= WATCH_LIMITS.changes) continue;
      this.#rebuild();
      return { rows: [], problem: `more than ${WATCH_LIMITS.changes} rows changed at once` };
    }
    const listed = new Set(rows.map(({ table, at }) => `${table} ${at.join()}`));
    const unchanged = wanted
      .flatMap((one) => this.#select(one))
      .filter(({ table, at }) => !listed.has(`${table} ${at.join()}`));
    return { rows: [...rows, ...unchanged] };
  }

  #rebuild(): void {
    const { db } = this.#source;
    const copies = db.prepare<[], string>("SELECT name FROM temp.sqlite_schema WHERE type = 'table'").pluck().all();
    for (const name of copies) db.exec(`DROP TABLE temp.${name}`);
    this.#tables = tablesOf(db, "live").filter(({ name }) => !this.#ignores(name));
    for (const [index, { name, columns, locators }] of this.#tables.entries()) {
      const [keys, cells] = [locators.map((_, at) => `k${at}`).join(), columns.map((_, at) => `c${at}`).join()];
      // Columns with no type keep every value exactly as it is.
      const shape =
        locators[0] === ROWID
          ? `(k0 INTEGER PRIMARY KEY, ${cells})`
          : `(${keys}, ${cells}, PRIMARY KEY (${keys})) WITHOUT ROWID`;
      try {
        db.exec(`CREATE TABLE temp.t${index} ${shape};
          INSERT INTO temp.t${index} SELECT ${[...locators, ...columns.map(quoted)].join()} FROM live.${quoted(name)}`);
      } catch (error) {
        throw new Error(`the table \`${name}\`: ${messageOf(error)}`);
      }
    }
  }

  /** `+` and `COLLATE BINARY` turn off a column's own affinity and collation, which could hide a change. */
  #catchUp(table: SqliteTable, copy: string, limit: number): RowPair[] {
    const { db } = this.#source;
    const { name, locators, columns } = table;
    const live = `live.${quoted(name)}`;
    const keys = locators.map((locator) => `l.${locator}`);
    const [now, then] = [columns.map((column) => `l.${quoted(column)}`), columns.map((_, at) => `m.c${at}`)];
    const sameRow = keys.map((key, at) => `m.k${at} = +${key} COLLATE BINARY`).join(" AND ");
    const differs = now.map((cell, at) => `${then[at]} IS NOT +${cell} COLLATE BINARY`);
    const rowsOf = (query: string): SqliteValue[][] =>
      db.prepare<[], SqliteValue[]>(`${query} LIMIT ${limit}`).raw().safeIntegers().all();
    const byKey = locators.map((_, at) => `k${at} = ?`).join(" AND ");
    const old = db
      .prepare<SqliteValue[], SqliteValue[]>(`SELECT ${then.join()} FROM ${copy} m WHERE ${byKey}`)
      .raw()
      .safeIntegers();
    const put = db.prepare(
      `INSERT OR REPLACE INTO ${copy} SELECT ${[...keys, ...now].join()} FROM ${live} l WHERE ${keys.map((key) => `${key} = ?`).join(" AND ")}`,
    );

    const changed = rowsOf(`SELECT ${[...keys, ...now].join()} FROM ${live} l LEFT JOIN ${copy} m ON ${sameRow}
      WHERE CASE WHEN m.k0 IS NULL THEN 1 ${differs.map((test) => `WHEN ${test} THEN 1`).join(" ")} END`);
    const pairs = changed.map((row): RowPair => {
      const at = row.slice(0, keys.length);
      const before = old.get(...at);
      put.run(...at);
      return {
        table: name,
        at,
        before: before && recordOf(table, before),
        after: recordOf(table, row.slice(keys.length)),
      };
    });
    if (!db.prepare(`SELECT (SELECT count(*) FROM ${copy}) > (SELECT count(*) FROM ${live})`).pluck().get())
      return pairs;

    const findsRow = keys.map((key, at) => `${key} = m.k${at}`).join(" AND ");
    const remove = db.prepare(`DELETE FROM ${copy} WHERE ${byKey}`);
    const gone = rowsOf(
      `SELECT * FROM ${copy} m WHERE NOT EXISTS (SELECT 1 FROM ${live} l WHERE ${findsRow} AND ${sameRow})`,
    );
    const deleted = gone.map((row): RowPair => {
      remove.run(...row.slice(0, keys.length));
      return { table: name, at: row.slice(0, keys.length), before: recordOf(table, row.slice(keys.length)) };
    });
    return deleted.concat(pairs);
  }

  #select({ table: name, filter }: RowSelection): RowPair[] {
    const table = this.#tables.find((one) => one.name === name);
    if (!table || filter.some(([column]) => !table.columns.includes(column))) return [];
    const { locators, columns } = table;
    const query = `SELECT ${[...locators, ...columns.map(quoted)].join()} FROM live.${quoted(name)}
      WHERE ${filter.map(([column]) => `${quoted(column)} IS ?`).join(" AND ")} LIMIT ${WATCH_LIMITS.changes}`;
    const rows = this.#source.db
      .prepare<SqliteValue[], SqliteValue[]>(query)
      .raw()
      .safeIntegers()
      .all(...filter.map(([, value]) => cellOf(value)));
    return rows.map((row) => {
      const record = recordOf(table, row.slice(locators.length));
      return { table: name, at: row.slice(0, locators.length), before: record, after: record };
    });
  }
}
