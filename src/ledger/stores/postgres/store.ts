import pg from "pg";
import { type Access, DEFAULT_PATIENCE, type Runner, type Store, sql, type Work, write } from "../../store.ts";
import { unavailable } from "../unavailable.ts";
import { runBatch } from "./batch.ts";
import { purposeOf, type Send, Transaction } from "./transaction.ts";

const COMMIT = sql("COMMIT");
const SAMPLING: Access = { locks: [{ name: "sampling" }], patience: 2_000 };
/** A machine that vanishes in mid-batch or mid-import is not idle to the server, which must find out in order to unlock. */
const PROBE_SILENCE = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4";

/** A ledger for a fleet, in the schema `shadowgate` of a PostgreSQL database. */
export class PostgresStore implements Store {
  readonly dialect = "postgres";
  readonly #pool: pg.Pool;
  readonly #location: string;

  constructor(url: string, location: string) {
    this.#location = location;
    this.#pool = new pg.Pool({
      connectionString: url,
      application_name: "shadowgate",
      connectionTimeoutMillis: DEFAULT_PATIENCE,
      allowExitOnIdle: true,
      keepAlive: true,
    });
    // A connection that breaks fails its queries, which is where the break is handled.
    this.#pool.on("error", ignore).on("connect", (client) => {
      client.on("error", ignore).query(PROBE_SILENCE).catch(ignore);
    });
  }

  transact<T>(access: Access, work: () => Work<T>): Promise<T> {
    return this.#inTransaction(access, true, (transaction) => transaction.run(work()));
  }

  /** A session may wait on other things before its first step, so it takes its locks at once. */
  session<T>(access: Access, body: (run: Runner) => Promise<T>): Promise<T> {
    return this.#inTransaction(access, false, async (transaction) => {
      await transaction.flush();
      return body((work) => transaction.run(work));
    });
  }

  /**
   * Until the server has sampled `runs`, it reads the whole table for each page of cases. It does so unasked in a minute
   * or so, which is why a failure here is no loss.
   */
  async sample(): Promise<void> {
    await this.transact(SAMPLING, () => write(sql("ANALYZE runs"))).catch(ignore);
  }

  async scrub(): Promise<string[]> {
    await this.#pool.query("VACUUM shadowgate.events").catch((error) => this.#fail(error));
    return [];
  }

  async close(): Promise<void> {
    if (!this.#pool.ending) await this.#pool.end();
  }

  async #inTransaction<T>(
    access: Access,
    isBrief: boolean,
    body: (transaction: Transaction) => Promise<T>,
  ): Promise<T> {
    const client = await this.#pool.connect().catch((error) => this.#fail(error));
    let failure: Error | undefined;
    // After a failed statement COMMIT would quietly roll back, so nothing more is sent.
    const send: Send = (statements) =>
      failure
        ? Promise.reject(failure)
        : runBatch(client, purposeOf(access), statements).catch((error: unknown) => {
            throw (failure = unavailable(this.#location, error));
          });
    // A server that stops answering would otherwise hold the caller for ever.
    const giveUpAfter = (access.patience ?? DEFAULT_PATIENCE) + DEFAULT_PATIENCE;
    const watchdog = isBrief ? setTimeout(() => client.connection.stream.destroy(), giveUpAfter) : undefined;
    try {
      const transaction = new Transaction(send, access, isBrief);
      const result = await body(transaction);
      await transaction.flush([COMMIT]);
      return result;
    } catch (error) {
      if (client.getTransactionStatus() !== "I") await send([sql("ROLLBACK")]).catch(ignore);
      throw error;
    } finally {
      clearTimeout(watchdog);
      client.release(failure);
    }
  }

  #fail(error: unknown): never {
    throw unavailable(this.#location, error);
  }
}

function ignore(): void {}
