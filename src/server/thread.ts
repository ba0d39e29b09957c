import { Worker } from "node:worker_threads";
import { type ErrorCode, ShadowgateError } from "../base/errors.ts";
import type { Verdict } from "../base/verdict.ts";
import type { PackedConfig } from "../config/load.ts";

const STOPPED = "the thread was stopped";

export interface Setting {
  readonly ledger: string;
  /** Without one, a thread can only search. */
  readonly config?: PackedConfig;
}

/** The functions that a thread offers, by name. Their inputs and results are copied between threads. */
type JobTable = Record<string, (input: never) => unknown>;

export interface Order<Job extends PropertyKey = PropertyKey> {
  readonly id: number;
  readonly job: Job;
  readonly input: unknown;
}

export interface ThreadReply {
  readonly id: number;
  readonly value?: unknown;
  /** A `ShadowgateError` loses its class on the way between threads, so its fields travel beside it. */
  readonly failure?: { readonly error: Error; readonly code?: ErrorCode; readonly verdict?: Verdict };
}

/**
 * A thread with its own connection to the ledger, for work that takes as long as its data is large. Parsing, comparing
 * and SQLite are synchronous, so on the main thread they would hold up a kill. One that dies is started by the next job.
 */
export class Thread<Jobs extends JobTable> {
  readonly #setting: Setting;
  readonly #waiting = new Map<number, (reply: Omit<ThreadReply, "id">) => void>();
  #worker: Worker | undefined;
  #lastId = 0;
  #isStopped = false;

  constructor(setting: Setting) {
    this.#setting = setting;
    // At once, so that no call of an agent waits for it to start.
    if (setting.config) this.#worker = this.#start();
  }

  async run<Job extends keyof Jobs>(
    job: Job,
    input: Parameters<Jobs[Job]>[0],
  ): Promise<Awaited<ReturnType<Jobs[Job]>>> {
    // A request whose client has gone can outlast the server. A thread started for it would keep the process alive.
    if (this.#isStopped) throw new Error(STOPPED);
    const id = ++this.#lastId;
    this.#worker ??= this.#start();
    this.#worker.postMessage({ id, job, input } satisfies Order);
    const { value, failure } = await new Promise<Omit<ThreadReply, "id">>((resolve) => this.#waiting.set(id, resolve));
    this.#waiting.delete(id);
    if (!failure) return value as Awaited<ReturnType<Jobs[Job]>>;
    const { error, code, verdict } = failure;
    throw code ? new ShadowgateError(code, error.message, { verdict }) : error;
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.#worker?.terminate();
  }

  #start(): Worker {
    let failure: ThreadReply["failure"] = { error: new Error(STOPPED) };
    return new Worker(new URL("worker.js", import.meta.url), { workerData: this.#setting })
      .on("message", (reply: ThreadReply) => this.#waiting.get(reply.id)?.(reply))
      .on("error", (error: Error & { code?: ErrorCode }) => {
        failure = { error, code: error.name === ShadowgateError.name ? error.code : undefined };
      })
      .on("exit", () => {
        this.#worker = undefined;
        for (const answer of this.#waiting.values()) answer({ failure });
      });
  }
}
