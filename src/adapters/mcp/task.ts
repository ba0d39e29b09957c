import { once } from "node:events";
import { isObject, type JsonObject } from "../../base/json.ts";
import { clientOf, objectAt, type RpcReply } from "./messages.ts";
import { plain } from "./numbers.ts";
import type { Server } from "./server.ts";
import { within } from "./within.ts";

const POLL_MS = { least: 100, usual: 500, most: 30_000 };
const ASK_MS = 30_000;
const NO_SUCH_TASK = -32_602;
const ENDED: readonly unknown[] = ["completed", "failed"];

/**
 * Work that a server goes on with after it has answered a call with a handle. From protocol 2026-07-28 the ending is
 * part of the task's state. Before that, it is fetched with `tasks/result`.
 */
export class Task {
  readonly id: string;
  readonly #server: Server;
  readonly #params: JsonObject;
  readonly #hasInlineEnding: boolean;
  readonly #ended = new AbortController();
  #ending: RpcReply | Error | undefined;
  #state: JsonObject;

  /** The task that a result is the handle of, if it is one. `call` is the parameters of the request. */
  static of(server: Server, call: JsonObject, result: JsonObject): Task | undefined {
    const isInline = result.resultType === "task";
    const state = isInline ? result : objectAt(result, "task");
    const isHandle = isInline || call.task !== undefined || result.content === undefined;
    return isHandle && typeof state.taskId === "string" ? new Task(server, call, state, isInline) : undefined;
  }

  private constructor(server: Server, call: JsonObject, state: JsonObject, hasInlineEnding: boolean) {
    const meta = clientOf(call);
    this.id = state.taskId as string;
    this.#server = server;
    this.#params = { taskId: this.id, ...(Object.keys(meta).length > 0 && { _meta: meta }) };
    this.#hasInlineEnding = hasInlineEnding;
    this.#state = state;
  }

  get hasEnded(): boolean {
    return this.#ending !== undefined;
  }

  /** What the call would have answered, whether or not the client ever asks. `gone` says that it never will. */
  async ending(until: AbortSignal, gone: AbortSignal): Promise<RpcReply> {
    const signals = [until, this.#ended.signal];
    while (!this.#ending) {
      if (until.aborted) throw new Error("the server's task had not ended when the lease did");
      if (this.#server.failure) throw this.#server.failure;
      // A look that fails says nothing of the task, so another follows.
      await within(ASK_MS, signals, (signal) => this.#look(signal)).catch(() => undefined);
      if (gone.aborted && this.#state.status === "input_required") {
        this.#end(new Error("the server's task asked for input, and the client has gone"));
      }
      const [ms, wakers] = gone.aborted ? [POLL_MS.least, signals] : [this.#interval(), [...signals, gone]];
      await within(ms, [...wakers, this.#server.failed], async (signal) => signal.aborted || once(signal, "abort"));
    }
    if (this.#ending instanceof Error) throw this.#ending;
    return this.#ending;
  }

  /** Notes what the server said of the task, to anyone, in answer to this method or as this notification. */
  hear(method: string, reply: RpcReply): void {
    if (method === "tasks/result") {
      if (reply.result && !this.#hasInlineEnding) this.#end(reply);
    } else if (method === "tasks/get" || method === "notifications/tasks") {
      if (reply.result) this.#note(reply.result);
    }
  }

  /** Asks the server to stop, and waits no longer. */
  cancel(reason: Error): void {
    if (this.#ending) return;
    const signal = AbortSignal.timeout(ASK_MS);
    void this.#server.ask("tasks/cancel", this.#params, { signal }).catch(() => undefined);
    this.#end(reason);
  }

  #end(ending: RpcReply | Error): void {
    this.#ending ??= ending;
    this.#ended.abort();
  }

  async #look(signal: AbortSignal): Promise<void> {
    const { result, error } = await this.#server.ask("tasks/get", this.#params, { signal });
    if (error && plain(error).code === NO_SUCH_TASK) this.#end(new Error("the server has forgotten its task"));
    if (!result) return;
    this.#note(result);
    // Asking for the result before it is ready would divert the server's questions from the client to us.
    if (!this.#ending && ENDED.includes(result.status)) {
      this.#end(await this.#server.ask("tasks/result", this.#params, { signal }));
    }
  }

  #note(state: JsonObject): void {
    const { status, result, error } = state;
    this.#state = state;
    if (status === "cancelled") this.#end(new Error("the server's task was cancelled before it had finished"));
    if (!this.#hasInlineEnding || !ENDED.includes(status)) return;
    if (status === "completed" && isObject(result)) this.#end({ result });
    else if (status === "failed" && isObject(error)) this.#end({ error });
    else this.#end(new Error("the server's task has ended, and does not say how"));
  }

  #interval(): number {
    const hint = plain(this.#state.pollIntervalMs ?? this.#state.pollInterval ?? null);
    return typeof hint === "number" ? Math.min(Math.max(hint, POLL_MS.least), POLL_MS.most) : POLL_MS.usual;
  }
}
