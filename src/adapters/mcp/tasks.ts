import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { ShadowgateError } from "../../base/errors.ts";
import type { JsonObject } from "../../base/json.ts";
import { errorReply, RESERVED, type Reply, type Request } from "./messages.ts";
import { withMeta } from "./results.ts";
import type { Server } from "./server.ts";

const KEPT = 1_000;
const POLL_MS = 500;

/** The result of a task that the server has begun. Asking for it early would divert the server's questions to us. */
export async function resultOfTask(server: Server, taskId: string, signal: AbortSignal): Promise<Reply> {
  for (;;) {
    const reply = await server.ask("tasks/get", { taskId }, { signal });
    if (reply.error) return reply;
    const { status } = reply.result;
    if (status !== "working" && status !== "input_required") return server.ask("tasks/result", { taskId }, { signal });
    await sleep(POLL_MS, undefined, { signal });
  }
}

/** A client that asks for a task must get one, even for a call that the gate answers without the server. */
export class OwnTasks {
  readonly #tasks = new Map<string, { readonly task: JsonObject; readonly result: JsonObject }>();

  /** Gives the handle of a task that has already completed with this result. */
  add(result: JsonObject): JsonObject {
    const [taskId, now] = [`shadowgate-${randomUUID()}`, new Date().toISOString()];
    const task = { taskId, status: "completed", createdAt: now, lastUpdatedAt: now, ttl: null };
    this.#tasks.set(taskId, { task, result: withMeta(result, `${RESERVED}related-task`, { taskId }) });
    const [oldest] = this.#tasks.keys();
    if (oldest !== undefined && this.#tasks.size > KEPT) this.#tasks.delete(oldest);
    return { task };
  }

  /** The answer to a request, if it is about one of these tasks. */
  answer({ method, params }: Request): Reply | undefined {
    const found = typeof params?.taskId === "string" ? this.#tasks.get(params.taskId) : undefined;
    if (!found) return undefined;
    if (method === "tasks/get") return { result: found.task };
    if (method === "tasks/result") return { result: found.result };
    return errorReply(new ShadowgateError("invalid_input", "that task has already completed"));
  }
}
