import { hash } from "node:crypto";
import pg from "pg";
import {
  type Access,
  DEFAULT_PATIENCE,
  type Lock,
  type Runner,
  type Statement,
  type Store,
  type Work,
} from "../store.ts";
import { unavailable } from "./unavailable.ts";

/** Sent writes that may be unanswered at once. It bounds the memory of a long import. */
const WRITES_IN_FLIGHT = 500;

/** A ledger for a fleet, in the schema `shadowgate` of a PostgreSQL database. */
export class PostgresStore implements Store {
  readonly dialect = "postgres";
  readonly #pool: pg.Pool;
  readonly #location: string;

  constructor(url: string, location: string) {
    this.#location = location;
    const types = new pg.TypeOverrides();
    types.setTypeParser(pg.types.builtins.INT8, Number);
    this.#pool = new pg.Pool({
      connectionString: url,
      application_name: "shadowgate",
      connectionTimeoutMillis: DEFAULT_PATIENCE,
      allowExitOnIdle: true,
      keepAlive: true,
      pipeline: true,
      types,
    });
    // A connection that breaks fails its queries, which is where the break is handled.
    this.#pool.on("error", ignore).on("connect", (client) => client.on("error", ignore));
  }

  transact<T>(access: Access, work: () => Work<T>): Promise<T> {
    return this.#inTransaction(access, true, (run) => run(work()));
  }

  session<T>(access: Access, body: (run: Runner) => Promise<T>): Promise<T> {
    return this.#inTransaction(access, false, body);
  }

  async scrub(): Promise<void> {
    await this.#pool.query("VACUUM shadowgate.events").catch((error) => this.#fail(error));
  }

  async close(): Promise<void> {
    if (!this.#pool.ending) await this.#pool.end();
  }

  async #inTransaction<T>(access: Access, isBrief: boolean, body: (run: Runner) => Promise<T>): Promise<T> {
    const client = await this.#pool.connect().catch((error) => this.#fail(error));
    const transaction = new Transaction(client, opening(access, isBrief), (error) => this.#fail(error));
    // A server that stops answering would otherwise hold the caller for ever.
    const giveUpAfter = (access.patience ?? DEFAULT_PATIENCE) + DEFAULT_PATIENCE;
    const watchdog = isBrief ? setTimeout(() => client.connection.stream.destroy(), giveUpAfter) : undefined;
    let isBroken = false;
    try {
      const result = await body((work) => transaction.run(work));
      await transaction.commit();
      return result;
    } catch (error) {
      await client.query("ROLLBACK").catch(() => (isBroken = true));
      throw error;
    } finally {
      clearTimeout(watchdog);
      client.release(isBroken);
    }
  }

  #fail(error: unknown): never {
    throw unavailable(this.#location, error);
  }
}

/**
 * Writers use READ COMMITTED and lock before they read. At a stricter level the snapshot would predate the lock, and so
 * miss a kill or a claim that was committed while they waited.
 */
function opening({ locks, durable, patience = DEFAULT_PATIENCE }: Access, isBrief: boolean): string {
  const settings = {
    search_path: "shadowgate",
    synchronous_commit: durable ? "on" : "off",
    lock_timeout: patience,
    // A frozen process must not keep the lock that a kill needs.
    idle_in_transaction_session_timeout: isBrief ? DEFAULT_PATIENCE : 0,
  };
  // Volatile calls in a select list are made from left to right, so the time is read once the locks are held.
  const calls = [
    ...Object.entries(settings).map(([name, value]) => `set_config('${name}', '${value}', true)`),
    ...locks.map(lockCall),
    "floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now",
  ];
  return `BEGIN ISOLATION LEVEL ${locks.length > 0 ? "READ COMMITTED" : "REPEATABLE READ READ ONLY"}; SELECT ${calls.join(", ")}`;
}

function lockCall({ name, shared }: Lock): string {
  const key = hash("sha256", `shadowgate:${name}`, "buffer").readBigUInt64BE() >> 1n;
  return `pg_advisory_xact_lock${shared ? "_shared" : ""}(${key})`;
}

/** Sends statements without waiting, and waits only where the work needs an answer. */
class Transaction {
  readonly #client: pg.PoolClient;
  readonly #fail: (error: unknown) => never;
  readonly #opened: Promise<unknown>;
  #unanswered: Promise<unknown>[] = [];

  constructor(client: pg.PoolClient, opening: string, fail: (error: unknown) => never) {
    this.#client = client;
    this.#fail = fail;
    this.#hold();
    this.#opened = this.#track(client.query(opening));
  }

  async run<T>(work: Work<T>): Promise<T> {
    let step = work.next();
    while (!step.done) {
      const request = step.value;
      let answer: unknown;
      if (request.kind === "select") answer = await this.#select(request.statements);
      else if (request.kind === "now") answer = await this.#now();
      else if (request.kind === "lock") void this.#track(this.#client.query(`SELECT ${lockCall(request.lock)}`));
      else {
        void this.#send(request.statement);
        if (this.#unanswered.length >= WRITES_IN_FLIGHT) await this.#drain();
      }
      step = work.next(answer);
    }
    return step.value;
  }

  async commit(): Promise<void> {
    void this.#track(this.#client.query("COMMIT"));
    await this.#drain();
  }

  async #select(statements: readonly Statement[]): Promise<unknown[][]> {
    const sent = statements.map((statement) => this.#send(statement));
    await this.#drain();
    return (await Promise.all(sent)).map((result) => result.rows);
  }

  async #now(): Promise<number | undefined> {
    const results = (await this.#opened.catch(this.#fail)) as pg.QueryResult<{ now: number }>[];
    return results.at(-1)?.rows[0]?.now;
  }

  #send({ sql, values }: Statement): Promise<pg.QueryResult> {
    const { name, text } = preparedForm(sql);
    this.#hold();
    return this.#track(this.#client.query({ name, text, values: [...values] }));
  }

  /** Statements that are sent together leave in one packet. */
  #hold(): void {
    const { stream } = this.#client.connection;
    if (stream.writableCorked > 0) return;
    stream.cork();
    process.nextTick(() => stream.uncork());
  }

  #track<T>(sent: Promise<T>): Promise<T> {
    sent.catch(ignore);
    this.#unanswered.push(sent);
    return sent;
  }

  /** After a failed statement COMMIT quietly rolls back, so every answer must be looked at. */
  async #drain(): Promise<void> {
    const unanswered = this.#unanswered;
    this.#unanswered = [];
    await Promise.all(unanswered).catch(this.#fail);
  }
}

const PREPARED = new Map<string, { name: string; text: string }>();

function preparedForm(sql: string): { name: string; text: string } {
  let form = PREPARED.get(sql);
  if (!form) {
    let position = 0;
    const text = sql.replaceAll("IN (?)", "= ANY(?)").replaceAll("?", () => `$${++position}`);
    form = { name: `shadowgate_${hash("sha256", text).slice(0, 32)}`, text };
    PREPARED.set(sql, form);
  }
  return form;
}

function ignore(): void {}
