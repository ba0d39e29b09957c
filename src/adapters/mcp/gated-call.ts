import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, ShadowgateError, ToolRefusal } from "../../base/errors.ts";
import { type JsonObject, toJson } from "../../base/json.ts";
import { redactResult, secretsIn } from "../../base/redact.ts";
import { isHalt, type Verdict } from "../../base/verdict.ts";
import type { Agent } from "../../gate/agent.ts";
import type { RunChannel } from "../../gate/protocol/transport.ts";
import type { ActiveRun } from "../../gate/run/active-run.ts";
import { evaluate } from "../../policy/evaluate.ts";
import type { CallCase } from "./cases.ts";
import { Delivery, type McpRoute } from "./delivery.ts";
import { errorReply, objectAt, type RpcReply, versionOf, withMeta } from "./messages.ts";
import { plain, plainArguments } from "./numbers.ts";
import type { OwnTasks } from "./own-tasks.ts";
import type { Pauses } from "./pauses.ts";
import { respelled, withSpellings } from "./recorded-result.ts";
import { refusalResult, simulatedResult } from "./results.ts";
import type { ClientRequest } from "./rounds.ts";
import type { Listing } from "./tool-list.ts";
import { within } from "./within.ts";

/** What a call needs of its connection. */
export interface McpConnection extends McpRoute {
  readonly pauses: Pauses;
  readonly ownTasks: OwnTasks;
  /** How long a call is held for a person's approval. */
  readonly wait: number;
  readonly warn: (problem: string) => void;
}

const APPROVAL_POLL_MS = 500;

/** One `tools/call` on its way through the gate. A connection has no natural end, so each call is a short `runCase`. */
export class GatedCall {
  readonly #connection: McpConnection;
  readonly #agent: Agent;
  readonly #tool: string;
  readonly #args: JsonObject;
  readonly #definition: JsonObject;
  readonly #case: CallCase;
  readonly #delivery: Delivery;
  #run: ActiveRun | undefined;
  #verdict: Partial<Pick<Verdict, "status" | "code" | "action">> = {};
  /** The answer, unless the server gave one. */
  #ownReply: RpcReply | undefined;

  constructor(
    connection: McpConnection,
    { agent, tools }: Listing,
    tool: string,
    asked: ClientRequest,
    input: CallCase,
  ) {
    this.#connection = connection;
    this.#agent = agent;
    this.#tool = tool;
    const context = (input.context ?? {}) as JsonObject;
    this.#args = plainArguments(objectAt(asked.params, "arguments"), (args) => {
      const result = evaluate(agent.spec.tools.get(tool), { agent: agent.name, tool, args, context });
      // The case's history is not known here, so what rests on it has no answer yet.
      return result.answer === "deny" && result.code === "expression_failed" ? undefined : result.answer;
    });
    this.#definition = tools.get(tool) ?? {};
    this.#case = input;
    this.#delivery = new Delivery(connection, asked, tool, this.#definition);
  }

  /** Resolves once the ledger has the whole of the call. */
  make(): Promise<void> {
    const recorded = this.#runCase().catch((error: unknown) => {
      this.#connection.warn(`${this.#tool}: ${messageOf(error)}`);
      this.#ownReply = errorReply(error);
    });
    return this.#connection.pauses.during(this.#delivery, recorded, this.#isWrite());
  }

  /** Holds a call that is pending, and says whether a person has answered it. */
  async isAnsweredInTime(): Promise<boolean> {
    const { wait, gone } = this.#connection;
    const { status, action } = this.#verdict;
    const run = this.#run?.channel;
    if (wait === 0 || status !== "pending" || !action || !run) return false;
    return within(wait, [gone, this.#delivery.asked.signal], (signal) => untilAnswered(run, action, signal));
  }

  answer(): void {
    this.#delivery.asked.answer(this.#reply());
  }

  async #runCase(): Promise<void> {
    await this.#agent.runCase(this.#case, async () => {
      const run = this.#agent.activeRun as ActiveRun;
      this.#run = run;
      // This stands for a call that is answered from the record. Any other has a verdict of its own by its end.
      this.#verdict = { status: run.context.mode === "live" ? "allowed" : "simulated" };
      try {
        this.#ownReply = { result: await this.#invoke(run.channel) };
      } catch (error) {
        this.#note(error);
        // The model can go on from any answer. With none, nobody knows what was done, so a live case goes back.
        const { isSent, reply } = this.#delivery;
        if (isSent && !reply && this.#isWrite()) throw error;
      }
      if (this.#delivery.halt && this.#isWrite()) throw this.#delivery.halt;
    });
  }

  #isWrite(): boolean {
    return this.#agent.tools.get(this.#tool)?.effect !== "read";
  }

  async #invoke(run: RunChannel): Promise<JsonObject> {
    const [tool, args] = [this.#tool, this.#args];
    const result = await this.#agent.invoke<JsonObject, JsonObject>({
      tool,
      args,
      callId: this.#case.callId,
      simulate: (_args: JsonObject, { idempotencyKey: action }) => {
        this.#verdict = { status: "simulated", action };
        return simulatedResult(tool, this.#agent.tools.get(tool)?.simulate, this.#definition.outputSchema);
      },
      body: async (judged, { idempotencyKey: action }) => {
        this.#verdict = { status: "allowed", action };
        return this.#resultOf(await this.#delivery.send(run, judged, action, (handle) => this.#onTask(handle)));
      },
      // A server turns whatever its tool throws into an error, a timeout included, so an error does not mean undone.
      // Nor does a result mean done, when the answer that the tool was waiting for has been withheld.
      isError: () => Boolean(this.#delivery.reply?.result?.isError) || this.#delivery.halt !== undefined,
    });
    if (this.#delivery.isSent) return result;
    if (this.#case.unlessSent) throw this.#case.unlessSent;
    // The tool list changed under a live case, and this release only shadows it. Its agent must not think it acted.
    if (run.opened.mode === "shadow" && !this.#case.observe && (await run.agent.describeCase(this.#case.id)).was_live) {
      this.#verdict = { ...this.#verdict, status: "blocked", code: "handed_back" };
      return refusalResult(new ShadowgateError("handed_back", `The call to ${tool} was refused.`));
    }
    return respelled(result);
  }

  #onTask(handle: JsonObject): void {
    this.#connection.pauses.noteTask(this.#delivery);
    this.#delivery.asked.answer({ result: this.#withVerdict(handle) });
  }

  #resultOf({ result: served, error }: RpcReply): JsonObject {
    const redact = this.#agent.tools.get(this.#tool)?.redact ?? [];
    if (error) {
      const { code, message, data } = plain(error);
      // No path of `redact` leads into an error's data.
      const details = data === undefined || redact.length > 0 ? "" : ` ${JSON.stringify(data)}`;
      const said = `error ${JSON.stringify(code)}: ${typeof message === "string" ? message : "no message"}${details}`;
      throw this.#delivery.isRefused ? new ToolRefusal(said) : new Error(said);
    }
    const { resultType = "complete", ...result } = served;
    if (resultType !== "complete")
      throw new Error(`the server's result is of type ${JSON.stringify(plain(resultType))}`);
    // Only a write with a call id is ever answered from the record.
    if (this.#case.callId === undefined || !this.#isWrite()) return plain(result);
    return withSpellings(result, (whole) => redactResult(whole, redact, secretsIn(this.#args, redact)));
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

  #reply(): RpcReply {
    const { reply: served, asked } = this.#delivery;
    const reply = served ?? this.#ownReply ?? errorReply(new Error("the call ended without an answer"));
    if (reply.error) return reply;
    const result = this.#withVerdict(reply.result);
    if (served) return { result };
    if (versionOf(asked.params) !== undefined) return { result: { ...result, resultType: "complete" } };
    return { result: asked.params.task === undefined ? result : this.#connection.ownTasks.add(result) };
  }

  #withVerdict(result: JsonObject): JsonObject {
    const { mode, handled_by } = this.#run?.finished ?? this.#run?.channel.opened ?? {};
    return withMeta(result, "shadowgate/verdict", toJson({ ...this.#verdict, mode, handled_by }, "verdict"));
  }
}

/** Waits until a pending call is answered or its run is halted, and says false if the signal aborts first. */
async function untilAnswered(run: RunChannel, action: string, signal: AbortSignal): Promise<boolean> {
  while (await sleep(APPROVAL_POLL_MS, true, { signal }).catch(() => false)) {
    const { waiting, halt } = await run.recheck(action);
    if (!waiting || halt) return true;
  }
  return false;
}
