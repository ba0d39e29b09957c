import { setMaxListeners } from "node:events";
import pg from "pg";
import { type Access, DEFAULT_PATIENCE, DEFAULT_SILENCE } from "../store.ts";
import { PostgresConnection } from "./connection.ts";
import { isFull, LastingError } from "./failures.ts";
import type { Target } from "./url.ts";

const SWEEP_MS = 100;
const IDLE_MS = 10_000;
/** After the server has run out of connections, the pool shares its own for this long. */
const SHORTAGE_MS = 10_000;
/** While sharing, a connection is closed at this age, or as soon as it is idle. */
const TURN_MS = 1_000;
/** The slot is then left free for long enough that a process with none, which asks at every sweep, gets it. */
const STAND_BACK_MS = 250;

interface Waiter {
  readonly since: number;
  readonly patience: number;
  resolve(connection: PostgresConnection): void;
  reject(error: unknown): void;
}

/**
 * A process's connections. Callers queue for them, and fail only when the queue has stopped moving. The driver's pool
 * fails a caller when the server is full or the queue is long, and has no way to let a kill go first.
 */
export class Pool {
  readonly #target: Target;
  readonly #closing = new AbortController();
  /** The most recently used is last. */
  #idle: { readonly connection: PostgresConnection; readonly since: number }[] = [];
  readonly #urgent = new Set<Waiter>();
  readonly #ordinary = new Set<Waiter>();
  readonly #goodbyes = new Set<Promise<void>>();
  /** Connections that are in use. */
  #busy = 0;
  #opening = 0;
  #openingUrgently = 0;
  #movedAt = 0;
  #shortageEnds = 0;
  #mayOpenAt = 0;
  #refusal: unknown;
  #sweeper: NodeJS.Timeout | undefined;
  #onDrained: (() => void) | undefined;
  #closed: Promise<void> | undefined;

  constructor(target: Target) {
    this.#target = target;
    setMaxListeners(0, this.#closing.signal);
  }

  acquire({ urgent, patience = DEFAULT_PATIENCE, silence = DEFAULT_SILENCE }: Access): Promise<PostgresConnection> {
    return new Promise((resolve, reject) => {
      if (this.#closing.signal.aborted) throw new LastingError("it was closed");
      // The wait for locks may be made short, and connecting still takes its time.
      const longest = urgent ? silence : Math.max(patience, this.#target.connectTimeout);
      const waiter = { since: performance.now(), patience: longest, resolve, reject };
      (urgent ? this.#urgent : this.#ordinary).add(waiter);
      this.#sweeper ??= setInterval(() => this.#sweep(), SWEEP_MS);
      this.#serve();
    });
  }

  release(connection: PostgresConnection): void {
    const now = performance.now();
    this.#busy -= 1;
    if (connection.failure) {
      this.#discard(connection);
      // What cut one connection off, such as a failover, has probably cut the idle ones off too.
      if (!(connection.failure instanceof pg.DatabaseError)) this.#closeIdle(() => true);
    } else {
      this.#movedAt = now;
      if (now < this.#shortageEnds && now - connection.openedAt > TURN_MS && this.#urgent.size === 0) {
        this.#mayOpenAt = now + STAND_BACK_MS;
        this.#discard(connection);
      } else this.#keep(connection);
    }
    if (this.#busy === 0) this.#onDrained?.();
    this.#serve();
  }

  /** Lets the transactions that have begun end, and fails those that have not. */
  close(): Promise<void> {
    this.#closed ??= this.#drain();
    return this.#closed;
  }

  async #drain(): Promise<void> {
    this.#closing.abort();
    this.#rejectAll(new LastingError("it was closed"));
    if (this.#busy > 0) await new Promise<void>((resolve) => (this.#onDrained = resolve));
    clearInterval(this.#sweeper);
    this.#closeIdle(() => true);
    await Promise.all(this.#goodbyes);
  }

  #keep(connection: PostgresConnection): void {
    connection.keepProcessAlive(false);
    this.#idle.push({ connection, since: performance.now() });
  }

  /** Hands idle connections to those who wait, and opens more for the rest. */
  #serve(): void {
    for (const queue of [this.#urgent, this.#ordinary]) {
      for (const waiter of queue) {
        const connection = this.#takeIdle();
        if (!connection) break;
        queue.delete(waiter);
        waiter.resolve(connection);
      }
    }
    const waiting = this.#urgent.size + this.#ordinary.size;
    // Only a caller who waits keeps the process alive.
    if (waiting === 0) return void this.#sweeper?.unref();
    this.#sweeper?.ref();

    const now = performance.now();
    if (now < this.#mayOpenAt) return;
    // One may be opened beyond the limit, since the others could all be stuck.
    const [urgent] = this.#urgent;
    if (urgent && this.#openingUrgently === 0) void this.#open(urgent);
    const wanted = now < this.#shortageEnds ? 1 : waiting;
    while (this.#opening < wanted && this.#busy + this.#opening < this.#target.connectionLimit) void this.#open();
  }

  #takeIdle(): PostgresConnection | undefined {
    for (let idle = this.#idle.pop(); idle; idle = this.#idle.pop()) {
      const { connection } = idle;
      if (connection.failure) {
        this.#discard(connection);
        continue;
      }
      this.#busy += 1;
      connection.keepProcessAlive(true);
      return connection;
    }
    return undefined;
  }

  async #open(urgent?: Waiter): Promise<void> {
    const timeout = urgent?.patience ?? this.#target.connectTimeout;
    this.#opening += 1;
    if (urgent) this.#openingUrgently += 1;
    try {
      const connection = await PostgresConnection.open(this.#target, timeout, this.#closing.signal);
      this.#refusal = undefined;
      if (connection.tookLastSlot) this.#shortageEnds = performance.now() + SHORTAGE_MS;
      if (this.#closing.signal.aborted) this.#discard(connection);
      else this.#keep(connection);
    } catch (error) {
      this.#refused(error);
    }
    this.#opening -= 1;
    if (urgent) this.#openingUrgently -= 1;
    this.#serve();
  }

  #refused(error: unknown): void {
    const now = performance.now();
    this.#refusal = error;
    if (isFull(error)) this.#shortageEnds = now + SHORTAGE_MS;
    // With no connection and no reason to expect one, waiting would only delay the bad news.
    else if (this.#busy === 0) return this.#rejectAll(error);
    this.#mayOpenAt = Math.max(this.#mayOpenAt, now + (this.#busy > 0 ? STAND_BACK_MS : Math.random() * SWEEP_MS));
  }

  #sweep(): void {
    const now = performance.now();
    const longestIdle = now < this.#shortageEnds ? SWEEP_MS : IDLE_MS;
    this.#closeIdle((since) => now - since > longestIdle);
    for (const queue of [this.#urgent, this.#ordinary]) {
      for (const waiter of queue) {
        if (now - Math.max(waiter.since, this.#movedAt) <= waiter.patience) continue;
        queue.delete(waiter);
        waiter.reject(this.#refusal ?? new Error(`no connection was to be had in ${waiter.patience / 1_000} s`));
      }
    }
    this.#serve();
    if (this.#idle.length + this.#busy + this.#opening + this.#urgent.size + this.#ordinary.size > 0) return;
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }

  #closeIdle(isDue: (since: number) => boolean): void {
    const due = this.#idle.filter(({ since }) => isDue(since));
    this.#idle = this.#idle.filter((idle) => !due.includes(idle));
    for (const { connection } of due) this.#discard(connection);
  }

  #discard(connection: PostgresConnection): void {
    const goodbye: Promise<void> = connection.close().then(() => void this.#goodbyes.delete(goodbye));
    this.#goodbyes.add(goodbye);
  }

  #rejectAll(error: unknown): void {
    for (const queue of [this.#urgent, this.#ordinary]) {
      for (const waiter of queue) waiter.reject(error);
      queue.clear();
    }
  }
}
