import { setTimeout as sleep } from "node:timers/promises";
import {
  type Access,
  DEFAULT_PATIENCE,
  DEFAULT_SILENCE,
  type Lock,
  type Row,
  type Statement,
  sql,
  type Work,
} from "../store.ts";
import { unavailable } from "../unavailable.ts";
import type { PostgresConnection } from "./connection.ts";
import { mayPass } from "./failures.ts";
import { lockCall, lockKey, precedenceOver, queueFor, tryLock } from "./locks.ts";
import { CLOCK, opening } from "./opening.ts";
import { Puts } from "./puts.ts";
import type { Target } from "./url.ts";

/** Writes that may wait to be sent. It bounds the memory of a long import. */
const WRITES_IN_A_BATCH = 500;
/**
 * Characters that a socket takes at once. The rest of a longer batch waits on this process, and once the server has read
 * one statement of a batch it no longer counts the transaction as idle: a frozen process would keep its locks for ever.
 */
const BRIEF_BATCH_SIZE = 16_000;

const ROWS_IN_A_BATCH = 2_000;

const STAND_BACK_MS = 20;

const COMMIT = sql("COMMIT");
const ROLLBACK = sql("ROLLBACK");

/** Holds statements back until the work needs an answer, so that a step is one round trip to read and one to write. */
export class Transaction {
  readonly #connection: PostgresConnection;
  readonly #target: Target;
  readonly #access: Access;
  readonly #isBrief: boolean;
  readonly #batchSize: number;
  readonly #deadline: number;
  #waiting: Statement[] = [];
  #waitingSize = 0;
  readonly #puts = new Puts();
  /** Known once the transaction has begun on the server. */
  #now: number | undefined;

  constructor(connection: PostgresConnection, target: Target, access: Access, isBrief: boolean) {
    this.#connection = connection;
    this.#target = target;
    this.#access = access;
    this.#isBrief = isBrief;
    this.#batchSize = isBrief ? BRIEF_BATCH_SIZE : Number.POSITIVE_INFINITY;
    this.#deadline = performance.now() + (access.patience ?? DEFAULT_PATIENCE);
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
      } else if (request.kind === "lock") await this.flush([this.#locking(request.lock)]);
      else if (request.kind === "put") {
        for (const row of request.rows) this.#puts.add(row);
        if (this.#puts.size >= ROWS_IN_A_BATCH) await this.flush();
      } else await this.#hold([...this.#puts.take(), request.statement]);
      step = work.next(answer);
    }
    return step.value;
  }

  /** Sends what is waiting and then these statements, and gives the rows of the latter. */
  async flush(statements: readonly Statement[] = []): Promise<Row[][]> {
    if (this.#puts.size > 0) await this.#hold(this.#puts.take());
    const batch = [...this.#waiting, ...statements];
    this.#waiting = [];
    this.#waitingSize = 0;
    const answers = await (this.#now === undefined ? this.#begin(batch) : this.#send(batch));
    return answers.slice(answers.length - statements.length);
  }

  async commit(): Promise<void> {
    await this.flush([COMMIT]);
  }

  /** It never fails: a connection that cannot roll back is dropped, which does the same. */
  async rollBack(): Promise<void> {
    if (this.#connection.client.getTransactionStatus() !== "I") await this.#send([ROLLBACK]).catch(() => undefined);
  }

  /** A statement that is too long for a batch begins one of its own, which the server reads before it does anything. */
  async #hold(statements: readonly Statement[]): Promise<void> {
    for (const statement of statements) {
      const size = sizeOf(statement);
      if (this.#waiting.length >= WRITES_IN_A_BATCH || this.#waitingSize + size > this.#batchSize) await this.flush();
      this.#waiting.push(statement);
      this.#waitingSize += size;
    }
  }

  /** Takes the locks and sends the first batch. */
  async #begin(batch: readonly Statement[]): Promise<Row[][]> {
    const begin = opening(this.#target.schema, this.#access, this.#isBrief);
    const [first] = this.#access.locks;
    if (this.#access.urgent && first) {
      await this.#send(begin);
      for (const lock of [precedenceOver(first), ...this.#access.locks]) await this.#lockInTurns(lock);
      const answers = await this.#send([sql(`SELECT ${CLOCK} AS now`), ...batch]);
      this.#now = Number(answers[0]?.[0]?.now);
      return answers;
    }
    for (;;) {
      const answers = await this.#send([...begin, ...batch]);
      const opened = answers[1]?.[0];
      // Work that has committed without reading anything has admitted nothing, and is not worth a round trip to stop.
      if (opened?.clear === 1 || batch.at(-1) === COMMIT) {
        this.#now = Number(opened?.now);
        return answers;
      }
      await this.#send([ROLLBACK]);
      this.#checkPatience("a kill is waiting for it");
      await sleep(STAND_BACK_MS);
    }
  }

  async #lockInTurns(lock: Lock): Promise<void> {
    const key = lockKey(this.#target.schema, lock);
    const isHeld = async (...before: Statement[]): Promise<boolean> =>
      (await this.#send([...before, tryLock(key)])).at(-1)?.[0]?.held === 1;
    if (await isHeld()) return;
    while (!(await isHeld(queueFor(key)))) this.#checkPatience("another writer held it for too long");
  }

  #checkPatience(problem: string): void {
    if (performance.now() > this.#deadline) throw unavailable(this.#target.location, problem, true);
  }

  #locking(lock: Lock): Statement {
    return sql(`SELECT ${lockCall(lock)}`, lockKey(this.#target.schema, lock));
  }

  async #send(statements: readonly Statement[]): Promise<Row[][]> {
    if (statements.length === 0) return [];
    const { locks, urgent, patience = DEFAULT_PATIENCE, silence = DEFAULT_SILENCE } = this.#access;
    // A server that stops answering would otherwise hold the caller for ever.
    const longest = urgent ? silence : patience + DEFAULT_PATIENCE;
    try {
      const prefix = locks.length > 0 ? "writing" : "reading";
      return await this.#connection.send(statements, this.#isBrief ? longest : undefined, prefix);
    } catch (error) {
      throw unavailable(this.#target.location, error, mayPass(error));
    }
  }
}

function sizeOf({ values }: Statement): number {
  return values.reduce<number>((size, value) => size + String(value).length, 0);
}
