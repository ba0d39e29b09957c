import { type Access, type Runner, type Store, sql, type Work, write } from "../store.ts";
import { unavailable } from "../unavailable.ts";
import { mayPass } from "./failures.ts";
import { Pool } from "./pool.ts";
import { scrub } from "./scrub.ts";
import { Transaction } from "./transaction.ts";
import { parseTarget, type Target } from "./url.ts";

const SAMPLING: Access = { locks: [{ name: "sampling" }], patience: 2_000 };

/** A ledger for a fleet, in one schema of a PostgreSQL database. */
export class PostgresStore implements Store {
  readonly dialect = "postgres";
  readonly location: string;
  readonly #target: Target;
  readonly #pool: Pool;

  constructor(url: string) {
    this.#target = parseTarget(url);
    this.location = this.#target.location;
    this.#pool = new Pool(this.#target);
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
    await this.transact(SAMPLING, () => write(sql("ANALYZE runs"))).catch(() => undefined);
  }

  scrub(): Promise<string[]> {
    return scrub(this, this.#pool, this.#target.schema);
  }

  /** `scrub` has vacuumed the events, and autovacuum sees to the smaller tables. */
  async reclaim(): Promise<string> {
    return "New records will reuse the freed space. To shrink the server's files, stop the agents and run VACUUM FULL.";
  }

  close(): Promise<void> {
    return this.#pool.close();
  }

  async #inTransaction<T>(
    access: Access,
    isBrief: boolean,
    body: (transaction: Transaction) => Promise<T>,
  ): Promise<T> {
    const connection = await this.#pool.acquire(access).catch((error: unknown) => {
      throw unavailable(this.location, error, mayPass(error));
    });
    const transaction = new Transaction(connection, this.#target, access, isBrief);
    try {
      const result = await body(transaction);
      await transaction.commit();
      return result;
    } catch (error) {
      await transaction.rollBack();
      throw error;
    } finally {
      this.#pool.release(connection);
    }
  }
}
