import type { Socket } from "node:net";
import type { ConnectionOptions } from "node:tls";
import pg from "pg";
import { type Row, type Statement, sql } from "../store.ts";
import { type Prefix, runBatch } from "./batch.ts";
import { codeOf, isFull, LastingError, lacksTls } from "./failures.ts";
import type { Target } from "./url.ts";

const GOODBYE_MS = 1_000;
/** No server was reached, or it answered in a way that encryption has no bearing on. */
const SAME_EITHER_WAY = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E\w+UNREACH|ETIMEDOUT|28P01|3D000)$/;

/**
 * Gives a row only on a direct connection: a pooler makes up the process id that it greets a client with.
 * The row counts the connections that are still to be had. The settings make the server probe a silent client, since a
 * machine that vanishes in mid-batch or mid-import is not idle to it, and would keep its locks.
 */
const INTRODUCTION = `
  SELECT set_config('tcp_keepalives_idle', '10', false), set_config('tcp_keepalives_interval', '5', false),
    set_config('tcp_keepalives_count', '4', false),
    (SELECT least(
      (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user)
        - count(*) FILTER (WHERE usename = session_user),
      (SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database())
        - count(*) FILTER (WHERE datname = current_database()),
      current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int - count(datname))
     FROM pg_stat_activity) AS spare
  WHERE pg_backend_pid() = ?::bigint`;

/** One connection to a server, or to a pooler that may give each transaction to another of the server's sessions. */
export class PostgresConnection {
  readonly openedAt = performance.now();
  readonly client: pg.Client;
  /** No other client could connect after this one. */
  tookLastSlot = false;
  /** Set for good by the first failure. After a failed statement COMMIT would quietly roll back, so nothing more is sent. */
  failure: Error | undefined;
  /** The session is this connection's alone, so statements may stay prepared in it. */
  #isDirect = false;

  private constructor(client: pg.Client) {
    this.client = client;
    // A break also fails the query that is running, which is where it is reported.
    client.on("error", (error) => (this.failure ??= error));
  }

  /** Tries each way that `sslmode` allows. `signal` abandons the attempt. */
  static async open(target: Target, timeout: number, signal: AbortSignal): Promise<PostgresConnection> {
    const failures: unknown[] = [];
    for (const ssl of target.tls.attempts) {
      const connection = new PostgresConnection(clientFor(target, ssl));
      const abandon = (): void => connection.#destroy(new LastingError("it was closed"));
      signal.addEventListener("abort", abandon);
      try {
        await connection.#within(timeout, connection.#logIn(target));
        return connection;
      } catch (error) {
        connection.#destroy(error as Error);
        if (signal.aborted || isFull(error) || SAME_EITHER_WAY.test(codeOf(error))) throw error;
        failures.push(error);
      } finally {
        signal.removeEventListener("abort", abandon);
      }
    }
    throw failures.find((error) => !lacksTls(error)) ?? failures[0];
  }

  /** One round trip. A server that says nothing for `timeout` milliseconds is given up. */
  async send(statements: readonly Statement[], timeout?: number, prefix?: Prefix): Promise<Row[][]> {
    if (this.failure) throw this.failure;
    try {
      return await this.#within(timeout, runBatch(this.client, this.#isDirect ? prefix : undefined, statements));
    } catch (error) {
      this.failure ??= error as Error;
      throw error;
    }
  }

  keepProcessAlive(isWanted: boolean): void {
    const socket = this.client.connection.stream as Socket;
    if (isWanted) socket.ref();
    else socket.unref();
  }

  /** It never fails, and does not wait long for a server that has gone silent. */
  async close(): Promise<void> {
    this.keepProcessAlive(true);
    await this.#within(GOODBYE_MS, this.client.end());
  }

  async #logIn({ isPooled, tls }: Target): Promise<void> {
    const checkBinding = tls.channelBinding === "require" ? this.#demandChannelBinding() : undefined;
    let processId = 0;
    this.client.connection.once("backendKeyData", (key: { processID: number }) => (processId = key.processID));
    await this.client.connect();
    checkBinding?.();
    if (isPooled) return;
    const [[direct] = []] = await this.send([sql(INTRODUCTION, processId)]);
    this.#isDirect = direct !== undefined;
    this.tookLastSlot = direct !== undefined && Number(direct.spare) <= 0;
  }

  /** The driver binds the login to the TLS channel where it can, but cannot be told to insist. */
  #demandChannelBinding(): () => void {
    const unbound = new LastingError(
      "`channel_binding=require` needs TLS and a SCRAM password, and the server used less",
    );
    const refuse = (): void => this.#destroy(unbound);
    let isBound = false;
    this.client.connection
      .on("authenticationCleartextPassword", refuse)
      .on("authenticationMD5Password", refuse)
      .on("authenticationSASL", ({ mechanisms }: { mechanisms: string[] }) => {
        if (!this.client.ssl || !mechanisms.includes("SCRAM-SHA-256-PLUS")) refuse();
      })
      .on("authenticationSASLFinal", () => (isBound = true));
    return () => {
      if (!isBound) throw unbound;
    };
  }

  async #within<T>(timeout: number | undefined, answer: Promise<T>): Promise<T> {
    if (timeout === undefined) return answer;
    const watchdog = setTimeout(() => {
      this.#destroy(Object.assign(new Error(`it did not answer in ${timeout / 1_000} s`), { code: "ETIMEDOUT" }));
    }, timeout);
    try {
      return await answer;
    } finally {
      clearTimeout(watchdog);
    }
  }

  #destroy(reason: Error): void {
    this.client.connection.stream.destroy(reason);
  }
}

function clientFor({ driver, tls }: Target, encryption: ConnectionOptions | false): pg.Client {
  // As in libpq, a Unix socket is never encrypted. Only the driver knows the host, which may come from PGHOST.
  const isLocal = new pg.Client({ ...driver, ssl: true }).host.startsWith("/");
  // The driver hides the key in the object that it is given, so each client has a copy.
  const ssl = encryption && !isLocal ? { ...encryption } : false;
  const extras = {
    sslnegotiation: ssl ? tls.negotiation : "postgres",
    enableChannelBinding: ssl !== false && tls.channelBinding !== "disable",
  } as const;
  return new pg.Client({ ...driver, ssl, ...extras });
}
