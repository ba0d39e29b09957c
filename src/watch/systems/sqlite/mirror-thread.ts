import { Worker } from "node:worker_threads";
import type { Mirror, MirrorOptions } from "./mirror.ts";

interface WorkerReply {
  readonly value?: unknown;
  readonly error?: string;
}

/** A mirror in a thread of its own, so that a diff of a large database delays no request. */
export class MirrorThread {
  readonly #worker: Worker;
  readonly #waiting: ((answer: WorkerReply) => void)[] = [];
  #failure: string | undefined;

  constructor(options: MirrorOptions) {
    this.#worker = new Worker(new URL("./worker.js", import.meta.url), { workerData: options });
    this.#worker.on("message", (answer: WorkerReply) => this.#waiting.shift()?.(answer));
    this.#worker.on("error", (error) => (this.#failure = error.message));
    this.#worker.on("exit", () => {
      this.#failure ??= "the thread that reads it has stopped";
      for (const settle of this.#waiting.splice(0)) settle({ error: this.#failure });
    });
  }

  async call<Method extends keyof Mirror>(
    method: Method,
    ...[argument]: Parameters<Mirror[Method]>
  ): Promise<ReturnType<Mirror[Method]>> {
    if (this.#failure !== undefined) throw new Error(this.#failure);
    this.#worker.postMessage([method, argument]);
    const { value, error } = await new Promise<WorkerReply>((settle) => this.#waiting.push(settle));
    if (error !== undefined) throw new Error(error);
    return value as ReturnType<Mirror[Method]>;
  }

  async close(): Promise<void> {
    if (this.#failure === undefined) await this.call("close");
    await this.#worker.terminate();
  }
}
