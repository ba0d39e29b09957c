import { hash } from "node:crypto";
import { type Access, DEFAULT_PATIENCE, type Lock, type Row, type Statement, sql, type Work } from "../../store.ts";
import type { Purpose } from "./batch.ts";

/** Writes that may wait to be sent. It bounds the memory of a long import. */
const WRITES_IN_A_BATCH = 500;
/**
 * Characters that a socket takes at once. The rest of a longer batch waits on this process, and once the server has read
 * one statement of a batch it no longer counts the transaction as idle: a frozen process would keep its locks for ever.
 */
const BRIEF_BATCH_SIZE = 16_000;

const SETTINGS = {
  search_path: "'shadowgate'",
  synchronous_commit: "?",
  lock_timeout: "?",
  idle_in_transaction_session_timeout: "?",
};
/**
 * Every query of a writer is a lookup in an index. Left to its statistics, the planner would scan a table that was small
 * when it last looked, and keep that plan as the table grew. A discouraged plan counts as costly, which would wake `jit`.
 */
const BY_INDEX = {
  enable_seqscan: "'off'",
  enable_sort: "'off'",
  plan_cache_mode: "'force_generic_plan'",
  jit: "'off'",
};

const READER_SETTINGS = setting(SETTINGS);
const WRITER_SETTINGS = setting({ ...SETTINGS, ...BY_INDEX });
const CLOCK = setting({ "shadowgate.now": "floor(extract(epoch FROM clock_timestamp()) * 1000)::text" });

export type Send = (statements: readonly Statement[]) => Promise<Row[][]>;

/** Holds statements back until the work needs an answer, so that a step is one round trip to read and one to write. */
export class Transaction {
  readonly #send: Send;
  readonly #batchSize: number;
  #waiting: Statement[];
  #waitingSize = 0;
  #now: number | undefined;

  constructor(send: Send, access: Access, isBrief: boolean) {
    this.#send = send;
    this.#batchSize = isBrief ? BRIEF_BATCH_SIZE : Number.POSITIVE_INFINITY;
    this.#waiting = opening(access, isBrief);
  }

  async run<T>(work: Work<T>): Promise<T> {
    let step = work.next();
    while (!step.done) {
      const request = step.value;
      let answer: unknown;
      if (request.kind === "select") answer = await this.flush(request.statements);
      else if (request.kind === "now") {
        if (this.#now === undefined) await this.flush();
        answer = this.#now;
      } else if (request.kind === "lock") await this.flush([locking(request.lock)]);
      else {
        const size = sizeOf(request.statement);
        if (this.#waiting.length >= WRITES_IN_A_BATCH || this.#waitingSize + size > this.#batchSize) await this.flush();
        this.#waiting.push(request.statement);
        this.#waitingSize += size;
      }
      step = work.next(answer);
    }
    return step.value;
  }

  /** Sends what is waiting and then these statements, and gives the rows of the latter. */
  async flush(statements: readonly Statement[] = []): Promise<Row[][]> {
    const waiting = this.#waiting;
    if (waiting.length + statements.length === 0) return [];
    this.#waiting = [];
    this.#waitingSize = 0;
    const answers = await this.#send([...waiting, ...statements]);
    // The first batch of all begins with the opening, whose second statement reads the time.
    this.#now ??= Number(answers[1]?.[0]?.now);
    return answers.slice(waiting.length);
  }
}

function sizeOf({ values }: Statement): number {
  return values.reduce<number>((size, value) => size + String(value).length, 0);
}

export function purposeOf({ locks }: Access): Purpose {
  return locks.length > 0 ? "writing" : "reading";
}

/**
 * Writers use READ COMMITTED and lock before they read. At a stricter level the snapshot would predate the lock, and so
 * miss a kill or a claim that was committed while they waited.
 */
function opening(access: Access, isBrief: boolean): Statement[] {
  const { locks, durable, patience = DEFAULT_PATIENCE } = access;
  const isWriter = purposeOf(access) === "writing";
  // A frozen process must not keep the lock that a kill needs.
  const longestIdle = isBrief ? DEFAULT_PATIENCE : 0;
  // Volatile calls are made from left to right, so the time is read once the locks are held.
  const calls = [isWriter ? WRITER_SETTINGS : READER_SETTINGS, ...locks.map(lockCall)].join(", ");
  return [
    sql(isWriter ? "BEGIN ISOLATION LEVEL READ COMMITTED" : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"),
    sql(
      `SELECT concat(${calls}), ${CLOCK} AS now`,
      durable ? "on" : "off",
      patience,
      longestIdle,
      ...locks.map(lockKey),
    ),
  ];
}

/** Calls that set each name to an SQL expression. They end with the transaction, so a pooler's next client is spared. */
function setting(values: Readonly<Record<string, string>>): string {
  return Object.entries(values)
    .map(([name, value]) => `set_config('${name}', ${value}, true)`)
    .join(", ");
}

function locking(lock: Lock): Statement {
  return sql(`SELECT ${lockCall(lock)}`, lockKey(lock));
}

function lockCall({ shared }: Lock): string {
  return shared ? "pg_advisory_xact_lock_shared(?)" : "pg_advisory_xact_lock(?)";
}

/** Processes of different versions share a ledger, so a name's key must never change. */
function lockKey({ name }: Lock): string {
  return String(BigInt(`0x${hash("sha256", `shadowgate:${name}`).slice(0, 16)}`) >> 1n);
}
