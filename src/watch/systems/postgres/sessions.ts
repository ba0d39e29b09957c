import pg from "pg";
import type { SnapshotId } from "../../../findings/records.ts";
import type { TextQuery, TextRow } from "./catalog.ts";

const CONNECTIONS = 8;
const AS_TEXT = { getTypeParser: () => (text: string) => text } as pg.CustomTypesConfig;

/** Values print alike on every connection. With `row_security` off, a table that would hide rows gives an error. */
const SETTINGS = `SET default_transaction_read_only = on; SET row_security = off; SET statement_timeout = '60s';
  SET lock_timeout = '2s'; SET idle_in_transaction_session_timeout = '10min'; SET TimeZone = 'UTC';
  SET DateStyle = 'ISO'; SET extra_float_digits = 3; SET bytea_output = 'hex'; SET jit = off`;

const VISIBILITY =
  "SELECT pg_current_snapshot(), CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_insert_lsn() END";

/** Which transactions a snapshot can see. */
export interface Visibility {
  readonly snapshotId: SnapshotId;
  readonly xmin: number;
  readonly xmax: number;
  readonly running: ReadonlySet<number>;
  /** All that it sees was logged before this position. */
  readonly position: string | null;
}

/** A row or the feed gives only the low 32 bits of a transaction's id. */
export function fullXid(low: string | null | undefined, near: Visibility): number {
  return near.xmax + ((Number(low) - near.xmax) | 0);
}

export function sees({ xmax, running }: Visibility, xid: number): boolean {
  return xid < xmax && !running.has(xid);
}

/** Whether the server refused a query for a value in it. */
export function isDataError(error: unknown): boolean {
  return error instanceof pg.DatabaseError && error.code?.startsWith("22") === true;
}

/** One connection, for as long as it is needed. */
export interface ReadSession {
  readonly query: TextQuery;
  /** Ends its transaction, if it has one, and gives it back. */
  release(): Promise<void>;
  /** Closes it, and with it any temporary slot. */
  destroy(): void;
}

/** A snapshot whose transaction is still open, so its rows can be read. */
export interface OpenSnapshot extends Omit<ReadSession, "destroy"> {
  readonly visibility: Visibility;
}

async function visibilityBy(query: TextQuery, snapshotId: SnapshotId, prefix = ""): Promise<Visibility> {
  const [[snapshot, position = null] = []] = await query(prefix + VISIBILITY);
  const [xmin, xmax, running] = (snapshot ?? "").split(":");
  return {
    snapshotId,
    xmin: Number(xmin),
    xmax: Number(xmax),
    running: new Set(running ? running.split(",").map(Number) : []),
    position,
  };
}

/** The few connections that are ever opened to the user's database. None can write. */
export class ReadSessions {
  readonly #pool: pg.Pool;
  readonly #prepared = new WeakSet<pg.PoolClient>();

  constructor(url: string, password: string | undefined) {
    // The driver lets a URL's own lack of a password override one that is given beside it.
    const withPassword =
      password === undefined ? url : `${url}${url.includes("?") ? "&" : "?"}password=${encodeURIComponent(password)}`;
    this.#pool = new pg.Pool({
      connectionString: withPassword,
      application_name: "shadowgate watch",
      max: CONNECTIONS,
      idleTimeoutMillis: 0,
      connectionTimeoutMillis: 10_000,
      query_timeout: 70_000,
      keepAlive: true,
    });
    // A lost connection fails its next query, which is where it is reported.
    this.#pool.on("error", () => {});
    this.#pool.on("connect", (client) => client.on("error", () => {}));
  }

  async open(): Promise<ReadSession> {
    const client = await this.#pool.connect();
    let isInTransaction = false;
    const query: TextQuery = async (text, values) => {
      isInTransaction ||= text.startsWith("BEGIN");
      const results = await client.query({ text, values: values && [...values], rowMode: "array", types: AS_TEXT });
      return ([results].flat().at(-1)?.rows ?? []) as TextRow[];
    };
    const release = async (): Promise<void> => {
      try {
        if (isInTransaction) await query("ROLLBACK");
      } catch {
        return client.release(true);
      }
      client.release();
    };
    if (!this.#prepared.has(client)) {
      await query(SETTINGS).catch((error: unknown) => {
        client.release(true);
        throw error;
      });
      this.#prepared.add(client);
    }
    return { query, release, destroy: () => client.release(true) };
  }

  readonly query: TextQuery = async (text, values) => {
    const session = await this.open();
    try {
      return await session.query(text, values);
    } finally {
      await session.release();
    }
  };

  /** Notes which transactions are visible, and keeps no transaction open. */
  visibility(snapshotId: SnapshotId): Promise<Visibility> {
    return visibilityBy(this.query, snapshotId);
  }

  /** Each read is rolled back at once, which drops its locks. Otherwise the snapshot would block `ALTER TABLE`. */
  async snapshot(snapshotId: SnapshotId): Promise<OpenSnapshot> {
    const session = await this.open();
    const query: TextQuery = async (text, values) => {
      try {
        return await session.query(text, values);
      } finally {
        await session.query("ROLLBACK TO reading");
      }
    };
    try {
      const visibility = await visibilityBy(
        session.query,
        snapshotId,
        "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; SAVEPOINT reading; ",
      );
      return { visibility, query, release: () => session.release() };
    } catch (error) {
      await session.release();
      throw error;
    }
  }

  close(): Promise<void> {
    return this.#pool.end();
  }
}
