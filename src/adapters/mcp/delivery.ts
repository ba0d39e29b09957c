import { ShadowgateError, ToolRefusal } from "../../base/errors.ts";
import type { Json, JsonObject } from "../../base/json.ts";
import type { RunChannel } from "../../gate/protocol/transport.ts";
import { CALL, errorReply, type RpcReply, withMeta } from "./messages.ts";
import { plain, spelledAs } from "./numbers.ts";
import type { ClientRequest, Rounds } from "./rounds.ts";
import type { Server } from "./server.ts";
import { Task } from "./task.ts";
import { within } from "./within.ts";

/** What a call needs of its connection to reach the server. */
export interface McpRoute {
  readonly server: Server;
  readonly rounds: Rounds;
  /** Aborts when the client has gone, and will ask for nothing more. */
  readonly gone: AbortSignal;
}

/**
 * Errors by which the protocol says that the tool was not run: unreadable JSON, no such method, a header, a missing
 * capability, the version, or a URL to visit first. "Invalid params" is not one, as servers also say it of a bad result.
 */
const NOT_RUN: readonly unknown[] = [-32_700, -32_601, -32_020, -32_021, -32_022, -32_042];

/** Takes one admitted call to the server and follows it to its end, through every round and any task. */
export class Delivery {
  /** The request that the client is now waiting on. Each round has its own. */
  asked: ClientRequest;
  /** The server's last word, once there is one. */
  reply: RpcReply | undefined;
  /** Set if the server made a task of the call. */
  task: Task | undefined;
  /** Why the call was kept from going on after a pause, if it was. */
  halt: ShadowgateError | undefined;
  /** The server has shown that it is at work on the call, so no later refusal proves that nothing was done. */
  hasBegun = false;
  readonly #route: McpRoute;
  readonly #tool: string;
  readonly #definition: JsonObject;
  #admitted: { readonly run: RunChannel; readonly action: string } | undefined;
  #isTurnedAway = false;

  constructor(route: McpRoute, asked: ClientRequest, tool: string, definition: JsonObject) {
    this.asked = asked;
    this.#route = route;
    this.#tool = tool;
    this.#definition = definition;
  }

  /** The server may have the call. */
  get isSent(): boolean {
    return this.#admitted !== undefined;
  }

  /** The call was refused before any work was done. */
  get isRefused(): boolean {
    return !this.hasBegun && (this.#isTurnedAway || NOT_RUN.includes(plain(this.reply?.error?.code ?? null)));
  }

  /**
   * This is the only place where a `tools/call` is sent. It throws if no last word comes. A task's handle says only that
   * work has begun, so it goes to `onTask` and the action waits for the end.
   */
  async send(
    run: RunChannel,
    args: Json,
    idempotencyKey: string,
    onTask: (handle: JsonObject) => void,
  ): Promise<RpcReply> {
    if (this.asked.signal.aborted) throw new ToolRefusal("the client cancelled the call before it was sent");
    const { server, rounds, gone } = this.#route;
    const lease = run.agent.profile.lease_ms;
    this.#admitted = { run, action: idempotencyKey };
    // What is sent, in every round, is what was judged: for an approved call, the spelling that the person saw.
    const judged = spelledAs(args, this.asked.params.arguments);
    let reply = await this.#ask(judged, idempotencyKey);
    while (reply.result?.resultType === "input_required") {
      const questions = reply.result;
      this.hasBegun = true;
      this.asked = await within(lease, [gone], (until) => rounds.next(this.asked, questions, until));
      // A person may have taken minutes to answer, and the round to come is the one that acts.
      await this.checkAuthority();
      reply = await this.#ask(judged, idempotencyKey);
    }
    const task = reply.result && Task.of(server, this.asked.params, reply.result);
    if (!task || !reply.result) return (this.reply = reply);
    this.hasBegun = true;
    this.task = task;
    onTask(reply.result);
    return (this.reply = await within(lease, [], (until) => task.ending(until, gone)));
  }

  /** Throws unless the call may go on after a pause. A call that is stopped once is stopped for good. */
  async checkAuthority(): Promise<void> {
    const halt = (await this.#admitted?.run.recheck(this.#admitted.action))?.halt;
    if (halt) this.halt ??= new ShadowgateError(halt.code, `The call to ${this.#tool} was refused.`);
    if (!this.halt) return;
    this.task?.cancel(this.halt);
    throw this.halt;
  }

  async #ask(args: Json, idempotencyKey: string): Promise<RpcReply> {
    const { id, params, signal } = this.asked;
    const keyed = withMeta({ ...params, arguments: args }, "shadowgate/idempotency_key", idempotencyKey);
    const onRefused = (): void => void (this.#isTurnedAway = true);
    const options = { signal, during: id, inputSchema: this.#definition.inputSchema, onRefused };
    try {
      return await this.#route.server.ask(CALL, keyed, options);
    } catch (error) {
      if (this.isRefused) return errorReply(error);
      throw error;
    }
  }
}
