import { timerDelay } from "../../base/duration.ts";
import { ShadowgateError, ToolRefusal } from "../../base/errors.ts";
import type { JsonObject } from "../../base/json.ts";
import type { Attempt } from "../../gate/attempt.ts";
import { haltOf } from "../../gate/held.ts";
import { CALL, objectAt, type Reply, withMeta } from "./messages.ts";
import type { Asked, Rounds } from "./rounds.ts";
import type { Server } from "./server.ts";
import type { Tasks } from "./tasks.ts";

/** What a call needs of its connection to reach the server. */
export interface Route {
  readonly server: Server;
  readonly rounds: Rounds;
  readonly tasks: Tasks;
  /** Aborts when the client has gone, and will ask for nothing more. */
  readonly gone: AbortSignal;
}

/** Takes one admitted call to the server and follows it to its end, through every round and any task. */
export class Delivery {
  /** The request that the client is now waiting on. Each round has its own. */
  asked: Asked;
  /** The server's last word, once there is one. */
  reply: Reply | undefined;
  /** The server may have the call. */
  isSent = false;
  readonly #route: Route;
  readonly #tool: string;
  readonly #definition: JsonObject;

  constructor(route: Route, asked: Asked, tool: string, definition: JsonObject) {
    this.asked = asked;
    this.#route = route;
    this.#tool = tool;
    this.#definition = definition;
  }

  /** This is the only place where a `tools/call` is sent. It throws if no last word comes. */
  async send(attempt: Attempt, idempotencyKey: string): Promise<Reply> {
    if (this.asked.signal.aborted) throw new ToolRefusal("the client cancelled the call before it was sent");
    const { server, rounds, gone } = this.#route;
    const { lease } = attempt.deployment.spec;
    const { inputSchema } = this.#definition;
    this.isSent = true;
    for (;;) {
      const { id, params, signal } = this.asked;
      const keyed = withMeta(params, "shadowgate/idempotency_key", idempotencyKey);
      const reply = await server.ask(CALL, keyed, { signal, during: id, inputSchema });
      const { result } = reply;
      if (result?.resultType !== "input_required") return (this.reply = await this.#follow(reply, lease));

      this.asked = await within(lease, [gone], (until) => rounds.next(this.asked, result, until));
      // A person may have taken minutes to answer, and the round to come is the one that acts.
      const halt = await haltOf(attempt, this.#tool);
      if (halt) throw new ShadowgateError(halt.code, `The call to ${this.#tool} was refused.`);
    }
  }

  /** A task's handle says only that work has begun. The client gets it at once, and the action waits for the end. */
  async #follow(reply: Reply, lease: number): Promise<Reply> {
    const { taskId } = objectAt(reply.result, "task");
    if (this.asked.params.task === undefined || typeof taskId !== "string") return reply;
    this.asked.answer(reply);
    const { tasks, gone } = this.#route;
    return within(lease, [gone], (until) => tasks.resultOf(taskId, until));
  }
}

/** Runs work with a signal that aborts after a time, or with any of the others. */
export async function within<Value>(
  ms: number,
  signals: readonly AbortSignal[],
  work: (signal: AbortSignal) => Promise<Value>,
): Promise<Value> {
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  const timer = setTimeout(abort, timerDelay(ms));
  for (const signal of signals) signal.addEventListener("abort", abort, { signal: stop.signal });
  if (signals.some(({ aborted }) => aborted)) abort();
  try {
    return await work(stop.signal);
  } finally {
    clearTimeout(timer);
    abort();
  }
}
