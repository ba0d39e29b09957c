import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { ShadowgateError } from "../../base/errors.ts";
import type { JsonObject } from "../../base/json.ts";
import { errorReply, RESERVED, type Reply, type Request, withMeta } from "./messages.ts";
import type { Server } from "./server.ts";

const KEPT = 1_000;
const POLL_MS = 500;
const UNFINISHED: readonly unknown[] = ["working", "input_required"];

/** The calls of one connection that the client has asked to have run as tasks. */
export class Tasks {
  readonly #server: Server;
  readonly #followed = new Map<string, (reply: Reply) => void>();
  readonly #own = new Map<string, { readonly task: JsonObject; readonly result: JsonObject }>();

  constructor(server: Server) {
    this.#server = server;
  }

  /** The result of a task that the server has begun, whether the client fetches it first or never does. */
  resultOf(taskId: string, signal: AbortSignal): Promise<Reply> {
    const fetched = new Promise<Reply>((resolve) => this.#followed.set(taskId, resolve));
    return Promise.race([fetched, this.#poll(taskId, signal)]).finally(() => this.#followed.delete(taskId));
  }

  /** Notes what the server answered to one of the client's requests. */
  overhear({ method, params }: Request, reply: Reply): void {
    const taskId = method === "tasks/result" && reply.result && params?.taskId;
    if (typeof taskId === "string") this.#followed.get(taskId)?.(reply);
  }

  /** A client that asks for a task must get one, even for a call that the gate answers. It is born completed. */
  add(result: JsonObject): JsonObject {
    const [taskId, now] = [`shadowgate-${randomUUID()}`, new Date().toISOString()];
    const task = { taskId, status: "completed", createdAt: now, lastUpdatedAt: now, ttl: null };
    this.#own.set(taskId, { task, result: withMeta(result, `${RESERVED}related-task`, { taskId }) });
    const [oldest] = this.#own.keys();
    if (oldest !== undefined && this.#own.size > KEPT) this.#own.delete(oldest);
    return { task };
  }

  /** The answer to a request, if it is about a task that the server has never heard of. */
  answer({ method, params }: Request): Reply | undefined {
    const found = typeof params?.taskId === "string" ? this.#own.get(params.taskId) : undefined;
    if (!found) return undefined;
    if (method === "tasks/get") return { result: found.task };
    if (method === "tasks/result") return { result: found.result };
    return errorReply(new ShadowgateError("invalid_input", "that task has already completed"));
  }

  /** Asking for the result before it is ready would divert the server's questions from the client to us. */
  async #poll(taskId: string, signal: AbortSignal): Promise<Reply> {
    for (;;) {
      const reply = await this.#server.ask("tasks/get", { taskId }, { signal });
      if (reply.error) return reply;
      if (!UNFINISHED.includes(reply.result.status)) return this.#server.ask("tasks/result", { taskId }, { signal });
      await sleep(POLL_MS, undefined, { signal });
    }
  }
}
