import { randomUUID } from "node:crypto";
import { canonical } from "../../base/digest.ts";
import type { JsonObject } from "../../base/json.ts";
import { refused } from "./call-params.ts";
import type { Id, RpcReply } from "./messages.ts";
import { plain } from "./numbers.ts";

/** A request that the client is waiting on. */
export interface ClientRequest {
  readonly id: Id;
  readonly params: JsonObject;
  /** Aborts when the client cancels it. */
  readonly signal: AbortSignal;
  /** Only the first answer is sent, and none after a cancellation. */
  readonly answer: (reply: RpcReply) => void;
}

interface Waiting {
  readonly call: string;
  readonly resume: (asked: ClientRequest) => void;
}

/**
 * From protocol 2026-07-28 a server may answer a call with questions, and the client then sends the call again with the
 * answers. Those requests are one action. The server's `requestState` stays here and the client gets a token in its
 * place, so no request can pose as a later round, or borrow the state of a call with other arguments.
 */
export class Rounds {
  readonly #waiting = new Map<string, Waiting>();

  /** Passes the server's questions on, and gives the client's next request as the server should see it. */
  next(asked: ClientRequest, questions: JsonObject, signal: AbortSignal): Promise<ClientRequest> {
    const token = randomUUID();
    return new Promise((resolve, reject) => {
      const giveUp = (): void => {
        this.#waiting.delete(token);
        reject(new Error("the server asked for input, and the client did not come back with it"));
      };
      if (signal.aborted) return giveUp();
      const resume = (next: ClientRequest): void => {
        this.#waiting.delete(token);
        signal.removeEventListener("abort", giveUp);
        const { requestState: _token, ...params } = next.params;
        const { requestState } = questions;
        resolve({ ...next, params: requestState === undefined ? params : { ...params, requestState } });
      };
      signal.addEventListener("abort", giveUp);
      this.#waiting.set(token, { call: callOf(asked.params), resume });
      asked.answer({ result: { ...questions, requestState: token } });
    });
  }

  /** Hands a request to the call that it continues. Says false of a first round. */
  resume(asked: ClientRequest): boolean {
    const { requestState: token, inputResponses } = asked.params;
    if (token === undefined && inputResponses === undefined) return false;
    const waiting = typeof token === "string" ? this.#waiting.get(token) : undefined;
    if (!waiting) throw refused("it continues no call that is waiting for input");
    if (waiting.call !== callOf(asked.params)) throw refused("its tool or arguments differ from its first round's");
    waiting.resume(asked);
    return true;
  }
}

function callOf({ name = null, arguments: args = null }: JsonObject): string {
  return canonical(plain([name, args]));
}
