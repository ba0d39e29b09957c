import { mkdirSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "better-sqlite3";
import { messageOf, type ShadowgateError } from "../../../base/errors.ts";
import {
  type Access,
  DEFAULT_PATIENCE,
  type Runner,
  type Statement,
  type Store,
  type StoreRequest,
  type Work,
} from "../store.ts";
import { unavailable } from "../unavailable.ts";
import { SqlitePuts } from "./puts.ts";
import { UrgentMarker } from "./urgent-marker.ts";

/**
 * A step changes a few small rows on as many pages, and the log takes each page whole. So pages are small, and a
 * checkpoint waits for more of them. `secure_delete` is what lets an erased payload leave no copy behind.
 */
const WRITER_SETTINGS = `PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 8000;
  PRAGMA secure_delete = ON`;
/** On macOS a plain sync leaves the data in the drive's cache. A reader needs this too: the last to close checkpoints. */
const FULL_SYNC = "PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON";
const PASSING_FAILURE = /^SQLITE_(BUSY|FULL|IOERR|PROTOCOL)/;
const SCRUB_PATIENCE = 3_000;
/** Only a rewrite shrinks the file, and it holds up every writer. One of this many bytes takes under a second. */
const LARGEST_REWRITE = 64 * 2 ** 20;

/** A ledger in one file. Any number of processes on one machine may share it; writers take turns. */
export class SqliteStore implements Store {
  readonly dialect = "sqlite";
  readonly #path: string;
  readonly #database: Database.Database;
  readonly #realPath: string;
  /** Of the file and of its log, as they were when this connection opened them. */
  readonly #inode: number | undefined;
  #logInode: number | undefined;
  readonly #marker: UrgentMarker;
  readonly #prepared = new Map<string, Database.Statement>();
  readonly #puts: SqlitePuts;
  #durable: boolean | undefined;
  #now = 0;
  /** Set while a session holds the connection. */
  #session: Promise<unknown> | undefined;

  constructor(path: string, create: boolean) {
    this.#path = path;
    try {
      if (create) mkdirSync(dirname(path), { recursive: true });
      // SQLite's own wait would stall the event loop, and backs off so far that a kill could starve behind busy agents.
      this.#database = new Database(path, { fileMustExist: !create, timeout: 0 });
      this.#database.exec(FULL_SYNC);
      this.#database.function("store_time", () => this.#now);
      this.#puts = new SqlitePuts(this.#database);
      this.#realPath = realpathSync(path);
      this.#inode = inodeOf(path);
      this.#marker = new UrgentMarker(this.#realPath);
    } catch (error) {
      throw this.#failure(error);
    }
  }

  transact<T>(access: Access, work: () => Work<T>): Promise<T> {
    return this.#onceBegun(access, () => {
      try {
        const result = this.#run(work());
        this.#execute("COMMIT");
        return result;
      } finally {
        this.#rollBack();
      }
    });
  }

  session<T>(access: Access, body: (run: Runner) => Promise<T>): Promise<T> {
    return this.#onceBegun(access, async () => {
      const session = Promise.resolve().then(() => body(async (work) => this.#run(work)));
      this.#session = session;
      try {
        const result = await session;
        this.#execute("COMMIT");
        return result;
      } finally {
        this.#rollBack();
        this.#session = undefined;
      }
    });
  }

  async scrub(): Promise<string[]> {
    const deadline = performance.now() + SCRUB_PATIENCE;
    const checkpoint = (): unknown => this.#database.pragma("wal_checkpoint(TRUNCATE)", { simple: true });
    const left = (why: string): string[] => [
      `${this.#path} and its -wal file may still hold the data, because ${why}. Erase the case again later.`,
    ];
    try {
      while (this.#session || checkpoint() !== 0) {
        if (performance.now() > deadline) return left("another reader or writer is still using the log");
        await pause();
      }
      return [];
    } catch (error) {
      return left(`the log could not be emptied (${messageOf(error)})`);
    }
  }

  async reclaim(): Promise<string> {
    const reused =
      "New records will reuse the freed space. To shrink the file, stop its agents and run SQLite's VACUUM.";
    const pages = (name: string): number => Number(this.#database.pragma(name, { simple: true }));
    const deadline = performance.now() + SCRUB_PATIENCE;
    do {
      try {
        if ((pages("page_count") - pages("freelist_count")) * pages("page_size") > LARGEST_REWRITE) break;
        this.#database.exec("VACUUM");
        await this.scrub();
        return "The freed space was given back to the file system.";
      } catch {
        await pause();
      }
    } while (performance.now() < deadline);
    return reused;
  }

  async close(): Promise<void> {
    this.#database.close();
  }

  /** Waits for a transaction, and calls `body` before anything else in this process can use the connection. */
  async #onceBegun<T>(access: Access, body: () => T | Promise<T>): Promise<T> {
    const deadline = performance.now() + (access.patience ?? DEFAULT_PATIENCE);
    const marker = access.urgent && access.locks.length > 0 ? this.#marker : undefined;
    marker?.enter();
    try {
      while (!this.#begin(access)) {
        if (performance.now() > deadline) throw unavailable(this.#path, "another writer held it for too long", true);
        marker?.renew();
        await pause();
      }
    } finally {
      marker?.leave();
    }
    return body();
  }

  /** Opens a transaction, unless another holds the file or an urgent one is waiting for it. */
  #begin({ locks, durable = false, urgent }: Access): boolean {
    if (this.#session) return false;
    try {
      if (locks.length > 0) this.#prepareToWrite(durable);
      this.#statement(locks.length > 0 ? "BEGIN IMMEDIATE" : "BEGIN").run();
      // A deferred transaction takes its snapshot, and can meet a lock, only at its first read.
      if (locks.length === 0) this.#statement("PRAGMA schema_version").get();
      // Looked at with the lock held, so that a marker cannot appear between the look and the lock.
      else if (!urgent && (durable ? this.#marker.isSet : this.#marker.wasSetJustNow)) {
        this.#rollBack();
        return false;
      }
    } catch (error) {
      this.#rollBack();
      if (error instanceof Database.SqliteError && error.code.startsWith("SQLITE_BUSY")) return false;
      throw this.#failure(error);
    }
    this.#logInode ??= inodeOf(`${this.#realPath}-wal`);
    this.#now = Date.now();
    return true;
  }

  #prepareToWrite(durable: boolean): void {
    if (this.#durable === undefined) this.#database.exec(WRITER_SETTINGS);
    if (this.#durable !== durable) this.#database.exec(`PRAGMA synchronous = ${durable ? "FULL" : "NORMAL"}`);
    this.#durable = durable;
    // An open file outlives its name. A process left holding the old file would never see a kill sent to the new one.
    if (durable && this.#wasReplaced()) throw new Error("the file was replaced while open");
  }

  #wasReplaced(): boolean {
    if (inodeOf(this.#path) !== this.#inode) return true;
    return this.#logInode !== undefined && inodeOf(`${this.#realPath}-wal`) !== this.#logInode;
  }

  #failure(error: unknown): ShadowgateError {
    return unavailable(this.#path, error, error instanceof Database.SqliteError && PASSING_FAILURE.test(error.code));
  }

  #run<T>(work: Work<T>): T {
    let step = work.next();
    while (!step.done) step = work.next(this.#answer(step.value));
    this.#writing(() => this.#puts.flush());
    return step.value;
  }

  #answer(request: StoreRequest): unknown {
    if (request.kind === "put") return this.#writing(() => request.rows.forEach((row) => this.#puts.add(row)));
    if (request.kind === "now") return this.#now;
    if (request.kind === "lock") return undefined;
    this.#writing(() => this.#puts.flush());
    if (request.kind === "select") return request.statements.map((statement) => this.#query(statement, true));
    return this.#query(request.statement);
  }

  #writing(write: () => void): void {
    try {
      write();
    } catch (error) {
      throw this.#failure(error);
    }
  }

  #execute(sql: string): void {
    this.#query({ sql, values: [] });
  }

  #query({ sql, values }: Statement, isRead = false): unknown {
    try {
      const statement = this.#statement(sql);
      const bound = values.map((value) => (Array.isArray(value) ? JSON.stringify(value) : value));
      return isRead ? statement.all(...bound) : statement.run(...bound);
    } catch (error) {
      throw this.#failure(error);
    }
  }

  #statement(sql: string): Database.Statement {
    let statement = this.#prepared.get(sql);
    if (!statement) {
      // SQLite plans a query afresh each time that a bare LIMIT parameter is bound.
      const text = sql.replaceAll("IN (?)", "IN (SELECT value FROM json_each(?))").replace("LIMIT ?", "LIMIT ? + 0");
      statement = this.#database.prepare(text);
      this.#prepared.set(sql, statement);
    }
    return statement;
  }

  #rollBack(): void {
    this.#puts.discard();
    if (this.#database.inTransaction) this.#execute("ROLLBACK");
  }
}

function inodeOf(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.ino;
}

function pause(): Promise<void> {
  return sleep(1 + Math.random() * 3);
}
