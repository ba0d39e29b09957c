import { mkdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "better-sqlite3";
import {
  type Access,
  DEFAULT_PATIENCE,
  type Request,
  type Runner,
  type Statement,
  type Store,
  type Work,
} from "../store.ts";
import { unavailable } from "./unavailable.ts";

/**
 * A step changes a few small rows on as many pages, and the log takes each page whole. So pages are small, and a
 * checkpoint waits for more of them. `secure_delete` is what lets an erased payload leave no copy behind.
 */
const WRITER_SETTINGS = `PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 8000;
  PRAGMA secure_delete = ON`;

/** A ledger in one file. Any number of processes on one machine may share it; writers take turns. */
export class SqliteStore implements Store {
  readonly dialect = "sqlite";
  readonly #path: string;
  readonly #database: Database.Database;
  readonly #inode: number;
  readonly #prepared = new Map<string, Database.Statement>();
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
      this.#database.function("store_time", () => this.#now);
      this.#inode = statSync(path).ino;
    } catch (error) {
      throw unavailable(path, error);
    }
  }

  async transact<T>(access: Access, work: () => Work<T>): Promise<T> {
    const deadline = performance.now() + (access.patience ?? DEFAULT_PATIENCE);
    while (!this.#begin(access)) await this.#pause(deadline);
    try {
      const result = this.#run(work());
      this.#execute("COMMIT");
      return result;
    } finally {
      this.#rollBack();
    }
  }

  async session<T>(access: Access, body: (run: Runner) => Promise<T>): Promise<T> {
    const deadline = performance.now() + (access.patience ?? DEFAULT_PATIENCE);
    while (!this.#begin(access)) await this.#pause(deadline);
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
  }

  async scrub(): Promise<string[]> {
    const deadline = performance.now() + DEFAULT_PATIENCE;
    const checkpoint = (): unknown => this.#database.pragma("wal_checkpoint(TRUNCATE)", { simple: true });
    try {
      while (this.#session || checkpoint() !== 0) await this.#pause(deadline);
      return [];
    } catch {
      return [`${this.#path}-wal may still hold the data, because another process is using it. Erase again later.`];
    }
  }

  async close(): Promise<void> {
    this.#database.close();
  }

  /** Opens a transaction, unless another holds the file. */
  #begin({ locks, durable = false }: Access): boolean {
    if (this.#session) return false;
    try {
      if (locks.length > 0) this.#prepareToWrite(durable);
      this.#statement(locks.length > 0 ? "BEGIN IMMEDIATE" : "BEGIN").run();
      // A deferred transaction takes its snapshot, and can meet a lock, only at its first read.
      if (locks.length === 0) this.#statement("PRAGMA schema_version").get();
    } catch (error) {
      this.#rollBack();
      if (error instanceof Database.SqliteError && error.code.startsWith("SQLITE_BUSY")) return false;
      throw unavailable(this.#path, error);
    }
    this.#now = Date.now();
    return true;
  }

  #prepareToWrite(durable: boolean): void {
    if (this.#durable === undefined) this.#database.exec(WRITER_SETTINGS);
    if (this.#durable !== durable) this.#database.exec(`PRAGMA synchronous = ${durable ? "FULL" : "NORMAL"}`);
    this.#durable = durable;
    // An open file outlives its name. A process left holding the old file would never see a kill sent to the new one.
    if (durable && statSync(this.#path).ino !== this.#inode) throw new Error("the file was replaced while open");
  }

  async #pause(deadline: number): Promise<void> {
    if (performance.now() > deadline) throw unavailable(this.#path, new Error("another writer held it for too long"));
    await sleep(1 + Math.random() * 3);
  }

  #run<T>(work: Work<T>): T {
    let step = work.next();
    while (!step.done) step = work.next(this.#answer(step.value));
    return step.value;
  }

  #answer(request: Request): unknown {
    if (request.kind === "now") return this.#now;
    if (request.kind === "lock") return undefined;
    if (request.kind === "select") return request.statements.map((statement) => this.#query(statement, true));
    return this.#query(request.statement);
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
      throw unavailable(this.#path, error);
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
    if (this.#database.inTransaction) this.#execute("ROLLBACK");
  }
}
