import { messageOf, ShadowgateError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Delivery } from "./delivery.ts";
import {
  errorReply,
  type Id,
  idKey,
  isId,
  objectAt,
  type Response,
  type RpcReply,
  type RpcRequest,
} from "./messages.ts";
import { RELATED_TASK } from "./own-tasks.ts";

/** A request of the server's that the client has not answered. */
interface Question {
  /** The calls that may be waiting for the answer. Absent if it is for a task that is not followed here. */
  readonly askers: readonly Delivery[] | undefined;
  /** What the server is told in place of an answer that is withheld. */
  readonly refusal: RpcReply;
}

const OPEN_QUESTIONS = 1_000;

/**
 * A call may pause at the server until the client says something more, and then act. This knows which calls such a
 * message could wake, so that it passes only while each of them still has its authority.
 */
export class Pauses {
  /** The calls in flight, each with the moment at which the ledger has its ending. */
  readonly #calls = new Map<Delivery, Promise<void>>();
  readonly #byTask = new Map<string, readonly Delivery[]>();
  readonly #questions = new Map<Id, Question>();
  /** The latest write that was given up without an answer. The server may still be working on it. */
  #abandoned: Delivery | undefined;

  async during(delivery: Delivery, recorded: Promise<void>, isWrite: boolean): Promise<void> {
    this.#calls.set(delivery, recorded);
    await recorded;
    this.#calls.delete(delivery);
    if (isWrite && delivery.isSent && !delivery.reply) this.#abandoned = delivery;
    const { task } = delivery;
    if (!task) return;
    const others = this.#ofTask(task.id)?.filter((other) => other !== delivery) ?? [];
    if (others.length > 0) this.#byTask.set(task.id, others);
    else this.#byTask.delete(task.id);
  }

  /** The server has made a task of a call. */
  noteTask(delivery: Delivery): void {
    const { task } = delivery;
    if (task) this.#byTask.set(task.id, [...(this.#ofTask(task.id) ?? []), delivery]);
  }

  /** Notes what the server said of a task. If it has ended, this gives the moment at which the ledger knows how. */
  overhear(method: string, taskId: Json | undefined, reply: RpcReply): Promise<unknown> | undefined {
    const calls = this.#ofTask(taskId) ?? [];
    for (const { task } of calls) task?.hear(method, reply);
    const endings = calls.flatMap((call) => (call.task?.hasEnded && this.#calls.get(call)) || []);
    return endings.length > 0 ? Promise.all(endings) : undefined;
  }

  /** Throws unless a task may be given input. Of a task that is not followed here, nothing says whose it is. */
  checkTask(taskId: Json | undefined): Promise<void> {
    return checkAuthority(this.#ofTask(taskId));
  }

  /** Notes a request of the server's. `during` is the client's request on whose stream it came, if that is known. */
  noteQuestion(question: RpcRequest, during: RpcRequest | undefined): void {
    const askers = this.#askersOf(question, during);
    for (const asker of askers ?? []) asker.hasBegun = true;
    this.#questions.set(idKey(question.id), { askers, refusal: refusalOf(question) });
    const [oldest] = this.#questions.keys();
    if (oldest !== undefined && this.#questions.size > OPEN_QUESTIONS) this.#questions.delete(oldest);
  }

  /** What the server gets of the client's answer to one of its requests, if anything. */
  async vet(answer: Response, warn: (problem: string) => void): Promise<Response | undefined> {
    const { id } = answer;
    const question = isId(id) ? this.#questions.get(idKey(id)) : undefined;
    if (!question || !isId(id)) {
      warn("an answer was not sent, because the server has no such request open");
      return undefined;
    }
    this.#questions.delete(idKey(id));
    try {
      await checkAuthority(question.askers);
      return answer;
    } catch (error) {
      warn(`an answer to the server was withheld: ${messageOf(error)}`);
      return { id, ...question.refusal };
    }
  }

  /** Over stdio a question does not say which call it is for, and so it stands for all that are in flight. */
  #askersOf({ method, params }: RpcRequest, during: RpcRequest | undefined): Question["askers"] {
    if (method === "ping") return [];
    const taskId = objectAt(objectAt(params, "_meta"), RELATED_TASK).taskId ?? during?.params?.taskId;
    if (taskId !== undefined) return this.#ofTask(taskId);
    const sent = [...this.#calls.keys()].filter(({ isSent }) => isSent);
    if (during) return sent.filter(({ asked }) => asked.id === during.id);
    return sent.length === 0 && this.#abandoned && method !== "roots/list" ? [this.#abandoned] : sent;
  }

  #ofTask(taskId: Json | undefined): readonly Delivery[] | undefined {
    return typeof taskId === "string" ? this.#byTask.get(taskId) : undefined;
  }
}

async function checkAuthority(calls: readonly Delivery[] | undefined): Promise<void> {
  if (!calls) throw new ShadowgateError("refused", "that task belongs to no call that this connection has open");
  await Promise.all(calls.map((call) => call.checkAuthority()));
}

/** Some servers take an error to mean that the client cannot ask its user, and go ahead. "Cancel" is a plain no. */
function refusalOf({ method, params }: RpcRequest): RpcReply {
  if (method === "elicitation/create" && params?.task === undefined) return { result: { action: "cancel" } };
  return errorReply(new ShadowgateError("refused", "the call that asked may not go on"));
}
