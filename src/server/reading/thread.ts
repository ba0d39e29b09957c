import { Worker } from "node:worker_threads";
import { type ErrorCode, ShadowgateError } from "../../base/errors.ts";
import type { Config } from "../../config/load.ts";
import type { Jobs } from "./worker.ts";

/** A thread with no config `file` can only search. */
export type Setting = Pick<Config, "file" | "ledger">;

export interface Order {
  readonly id: number;
  readonly job: keyof Jobs;
  readonly input: unknown;
}

export interface Reply {
  readonly id: number;
  readonly value?: unknown;
  /** A `ShadowgateError` loses its class on the way between threads, so its code travels beside it. */
  readonly failure?: { readonly error: Error; readonly code?: ErrorCode };
}

/**
 * A thread with its own connection to the ledger, for reads whose cost grows with it. SQLite reads synchronously, so on
 * the thread that answers requests they would hold up a kill. One that dies is started again by the next job.
 */
export class Thread {
  readonly #setting: Setting;
  readonly #waiting = new Map<number, (reply: Omit<Reply, "id">) => void>();
  #worker: Worker | undefined;
  #lastId = 0;

  constructor({ file, ledger }: Setting) {
    this.#setting = { file, ledger };
    // At once, so that it reads the same config as the server did.
    if (file !== undefined) this.#worker = this.#start();
  }

  async run<Job extends keyof Jobs>(
    job: Job,
    input: Parameters<Jobs[Job]>[0],
  ): Promise<Awaited<ReturnType<Jobs[Job]>>> {
    const id = ++this.#lastId;
    this.#worker ??= this.#start();
    this.#worker.postMessage({ id, job, input } satisfies Order);
    const { value, failure } = await new Promise<Omit<Reply, "id">>((resolve) => this.#waiting.set(id, resolve));
    this.#waiting.delete(id);
    if (failure) throw failure.code ? new ShadowgateError(failure.code, failure.error.message) : failure.error;
    return value as Awaited<ReturnType<Jobs[Job]>>;
  }

  async stop(): Promise<void> {
    await this.#worker?.terminate();
  }

  #start(): Worker {
    let error = new Error("the reading thread was stopped");
    return new Worker(new URL("worker.js", import.meta.url), { workerData: this.#setting })
      .on("message", (reply: Reply) => this.#waiting.get(reply.id)?.(reply))
      .on("error", (cause) => (error = cause))
      .on("exit", () => {
        this.#worker = undefined;
        for (const answer of this.#waiting.values()) answer({ failure: { error } });
      });
  }
}
