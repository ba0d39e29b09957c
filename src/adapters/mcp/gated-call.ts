import { messageOf, ShadowgateError, ToolRefusal } from "../../base/errors.ts";
import { isFailure } from "../../base/failed.ts";
import { type JsonObject, toJson } from "../../base/json.ts";
import { isHalt, type Verdict } from "../../base/verdict.ts";
import type { ActiveRun } from "../../gate/active-run.ts";
import type { Agent } from "../../gate/agent.ts";
import type { Attempt } from "../../gate/attempt.ts";
import { hasBeenLive, untilAnswered } from "../../gate/held.ts";
import type { CallCase } from "./cases.ts";
import { Delivery, type Route, within } from "./delivery.ts";
import { errorReply, objectAt, plain, type Reply, versionOf, withMeta } from "./messages.ts";
import { refusalResult, simulatedResult } from "./results.ts";
import type { Asked } from "./rounds.ts";
import type { Listing } from "./tool-list.ts";

/** What a call needs of its connection. */
export interface Connection extends Route {
  /** How long a call is held for a person's approval. */
  readonly wait: number;
  readonly warn: (problem: string) => void;
}

/** Errors by which the protocol says that the tool was not run: a header, the version, or a URL to visit first. */
const NOT_RUN: readonly unknown[] = [-32_020, -32_022, -32_042];

/** One `tools/call` on its way through the gate. A connection has no natural end, so each call is a short `runCase`. */
export class GatedCall {
  readonly #connection: Connection;
  readonly #agent: Agent;
  readonly #tool: string;
  readonly #args: JsonObject;
  readonly #definition: JsonObject;
  readonly #case: CallCase;
  readonly #delivery: Delivery;
  #attempt: Attempt | undefined;
  #verdict: Partial<Pick<Verdict, "status" | "code" | "action">> = {};
  /** The answer, unless the server gave one. */
  #ownReply: Reply | undefined;

  constructor(connection: Connection, { agent, tools }: Listing, tool: string, asked: Asked, input: CallCase) {
    this.#connection = connection;
    this.#agent = agent;
    this.#tool = tool;
    this.#args = plain(objectAt(asked.params, "arguments"));
    this.#definition = tools.get(tool) ?? {};
    this.#case = input;
    this.#delivery = new Delivery(connection, asked, tool, this.#definition);
  }

  /** Resolves once the ledger has the whole of the call. */
  async make(): Promise<void> {
    try {
      await this.#runCase();
    } catch (error) {
      this.#connection.warn(`${this.#tool}: ${messageOf(error)}`);
      this.#ownReply = errorReply(error);
    }
  }

  /** Holds a call that is pending, and says whether a person has answered it. */
  async isAnsweredInTime(): Promise<boolean> {
    const { wait, gone } = this.#connection;
    const { status, action } = this.#verdict;
    const attempt = this.#attempt;
    if (wait === 0 || status !== "pending" || !action || !attempt) return false;
    return within(wait, [gone, this.#delivery.asked.signal], (signal) => untilAnswered(attempt, action, signal));
  }

  answer(): void {
    this.#delivery.asked.answer(this.#reply());
  }

  async #runCase(): Promise<void> {
    await this.#agent.runCase(this.#case, async () => {
      const { attempt } = this.#agent.activeRun as ActiveRun;
      this.#attempt = attempt;
      // This stands for a call that is answered from the record. Any other has a verdict of its own by its end.
      this.#verdict = { status: attempt.run.mode === "live" ? "allowed" : "simulated" };
      try {
        this.#ownReply = { result: await this.#invoke(attempt) };
      } catch (error) {
        this.#note(error);
        // The model can go on from any answer. With none, nobody knows what was done, so a live case goes back.
        const { isSent, reply } = this.#delivery;
        if (isSent && !reply && this.#agent.spec.tools.get(this.#tool)?.effect !== "read") throw error;
      }
    });
  }

  async #invoke(attempt: Attempt): Promise<JsonObject> {
    const [tool, args] = [this.#tool, this.#args];
    const result = await this.#agent.invoke<JsonObject, JsonObject>({
      tool,
      args,
      callId: this.#case.callId,
      simulate: (_args: JsonObject, { idempotencyKey: action }) => {
        this.#verdict = { status: "simulated", action };
        return simulatedResult(tool, this.#agent.spec.tools.get(tool)?.simulate, this.#definition.outputSchema);
      },
      body: async (_args, { idempotencyKey: action }) => {
        this.#verdict = { status: "allowed", action };
        return this.#resultOf(await this.#delivery.send(attempt, action));
      },
    });
    if (this.#delivery.isSent) return result;
    if (this.#case.unlessSent) throw this.#case.unlessSent;
    // The tool list changed under a live case, and this release only shadows it. Its agent must not think it acted.
    if (attempt.run.mode === "shadow" && !this.#case.observe && (await hasBeenLive(attempt))) {
      this.#verdict = { ...this.#verdict, status: "blocked", code: "handed_back" };
      return refusalResult(new ShadowgateError("handed_back", `The call to ${tool} was refused.`));
    }
    return result;
  }

  /** A server turns whatever its tool throws into an error, a timeout included, so an error does not mean undone. */
  #resultOf({ result: raw, error }: Reply): JsonObject {
    if (error) {
      const message = `the server answered ${JSON.stringify(plain(error))}`;
      throw NOT_RUN.includes(error.code) ? new ToolRefusal(message) : new Error(message);
    }
    const { resultType = "complete", ...result } = plain(raw);
    if (resultType !== "complete") throw new Error(`the server's result is of type ${JSON.stringify(resultType)}`);
    const { name, spec } = this.#agent;
    const scope = {
      agent: name,
      tool: this.#tool,
      args: this.#args,
      context: (this.#case.context ?? {}) as JsonObject,
    };
    if (!result.isError || isFailure(spec.tools.get(this.#tool), scope, result)) return result;
    throw new Error(`the tool reported an error: ${JSON.stringify(result.content)}`);
  }

  #note(error: unknown): void {
    if (!(error instanceof ShadowgateError) || !(error.verdict || isHalt(error.code))) {
      this.#ownReply = errorReply(error);
      if (!this.#delivery.isSent) this.#connection.warn(`${this.#tool}: ${messageOf(error)}`);
      return;
    }
    const { status = "blocked", action = this.#verdict.action, reason = error.code } = error.verdict ?? {};
    this.#verdict = { status, code: error.verdict?.code ?? (isHalt(error.code) ? error.code : undefined), action };
    this.#ownReply = { result: refusalResult(error) };
    this.#connection.warn(`${this.#tool} is ${status}${action ? ` (action ${action})` : ""}: ${reason}`);
  }

  #reply(): Reply {
    const { reply: served, asked } = this.#delivery;
    const reply = served ?? this.#ownReply ?? errorReply(new Error("the call ended without an answer"));
    if (reply.error) return reply;
    const { mode, handledBy } = this.#attempt?.summary() ?? {};
    const verdict = toJson({ ...this.#verdict, mode, handled_by: handledBy }, "verdict");
    const result = withMeta(reply.result, "shadowgate/verdict", verdict);
    if (served) return { result };
    if (versionOf(asked.params) !== undefined) return { result: { ...result, resultType: "complete" } };
    return { result: asked.params.task === undefined ? result : this.#connection.tasks.add(result) };
  }
}
