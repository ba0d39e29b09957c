import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { WATCH_LIMITS } from "../../limits.ts";
import { fullXid, type ReadSession, sees, type Visibility } from "./sessions.ts";

/** An asynchronous commit is seen at once and logged a little later: by default within 600 ms. */
const FLUSH_WAIT_MS = 700;
const MOST_LINES = WATCH_LIMITS.changes * 3;

/** One line of `test_decoding`, and its transaction. */
export interface DecodedLine {
  readonly xid: number;
  readonly text: string;
}

/**
 * The changes of a database in the order of their commits, from a temporary slot. The slot needs no publication, alters
 * no table, and goes when its connection does.
 */
export class ReplicationSlot {
  readonly #session: ReadSession;
  readonly #slot = `shadowgate_${randomBytes(8).toString("hex")}`;
  /** Taken from the slot, but committed after the last cutoff. */
  #lines: DecodedLine[] = [];
  /** Lines of transactions older than this may have been dropped. */
  #completeFrom = 0;

  constructor(session: ReadSession) {
    this.#session = session;
  }

  /** Making a slot waits for the writes that are open, so it is given only a few seconds. */
  async open(): Promise<void> {
    await this.#session.query("SET statement_timeout = '5s'");
    try {
      await this.#session.query("SELECT pg_create_logical_replication_slot($1, 'test_decoding', true)", [this.#slot]);
    } finally {
      await this.#session.query("SET statement_timeout = '60s'");
    }
  }

  /**
   * The lines of the transactions that `later` sees and `earlier` does not, or nothing if some may be missing. Lines
   * are chosen by visibility, because commits do not become visible in the order of the log.
   */
  async between(earlier: Visibility, later: Visibility): Promise<DecodedLine[] | undefined> {
    const deadline = performance.now() + FLUSH_WAIT_MS;
    let isComplete = false;
    for (let pause = 2; !isComplete && performance.now() < deadline; pause *= 2) {
      const [[isFlushed] = []] = await this.#session.query("SELECT pg_current_wal_flush_lsn() >= $1", [later.position]);
      await this.#take(later);
      isComplete = isFlushed === "t" || this.#hasAll(earlier, later);
      if (!isComplete) await sleep(pause);
    }
    const lines = this.#lines.filter(({ xid }) => sees(later, xid) && !sees(earlier, xid));
    this.#lines = this.#lines.filter(({ xid }) => !sees(later, xid));
    return isComplete && earlier.xmin >= this.#completeFrom ? lines : undefined;
  }

  /**
   * Advances the slot while no write is open, so that the server can free its log. The position is read before `isIdle`
   * is asked, so a write that begins meanwhile is never skipped.
   */
  async skip(isIdle: () => boolean): Promise<void> {
    const [[position] = []] = await this.#session.query("SELECT pg_current_wal_flush_lsn()");
    if (isIdle()) await this.#session.query("SELECT pg_replication_slot_advance($1, $2)", [this.#slot, position]);
  }

  close(): void {
    this.#session.destroy();
  }

  async #take(near: Visibility): Promise<void> {
    const query = `SELECT xid, data FROM pg_logical_slot_get_changes($1, NULL, NULL) LIMIT ${MOST_LINES}`;
    const rows = await this.#session.query(query, [this.#slot]);
    for (const [xid, text] of rows) this.#lines.push({ xid: fullXid(xid, near), text: text ?? "" });
    if (rows.length < MOST_LINES) return;
    const [[next] = []] = await this.#session.query("SELECT pg_snapshot_xmax(pg_current_snapshot())");
    [this.#lines, this.#completeFrom] = [[], Number(next)];
  }

  /** Whether every transaction that ended between two snapshots has arrived, so that no more log is needed. */
  #hasAll(earlier: Visibility, later: Visibility): boolean {
    const arrived = new Set(this.#lines.map(({ xid }) => xid));
    const hasCome = (xid: number): boolean => arrived.has(xid) || !sees(later, xid);
    for (let xid = earlier.xmax; xid < later.xmax; xid += 1) if (!hasCome(xid)) return false;
    return [...earlier.running].every(hasCome);
  }
}
