import { randomUUID } from "node:crypto";
import { ShadowgateError } from "../../base/errors.ts";
import type { JsonObject } from "../../base/json.ts";
import { errorReply, RESERVED, type RpcReply, type RpcRequest, withMeta } from "./messages.ts";

export const RELATED_TASK = `${RESERVED}related-task`;

const KEPT = 1_000;

/** Up to protocol 2025-11-25 a client that asks for a task must get one, even for a call that the gate answers. */
export class OwnTasks {
  readonly #tasks = new Map<string, { readonly task: JsonObject; readonly result: JsonObject }>();

  /** The task is born completed. */
  add(result: JsonObject): JsonObject {
    const [taskId, now] = [`shadowgate-${randomUUID()}`, new Date().toISOString()];
    const task = { taskId, status: "completed", createdAt: now, lastUpdatedAt: now, ttl: null };
    this.#tasks.set(taskId, { task, result: withMeta(result, RELATED_TASK, { taskId }) });
    const [oldest] = this.#tasks.keys();
    if (oldest !== undefined && this.#tasks.size > KEPT) this.#tasks.delete(oldest);
    return { task };
  }

  /** The answer to a request, if it is about a task that the server has never heard of. */
  answer({ method, params }: RpcRequest): RpcReply | undefined {
    const found = typeof params?.taskId === "string" ? this.#tasks.get(params.taskId) : undefined;
    if (!found) return undefined;
    if (method === "tasks/get") return { result: found.task };
    if (method === "tasks/result") return { result: found.result };
    return errorReply(new ShadowgateError("invalid_input", "that task has already completed"));
  }
}
