import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { messageOf, ShadowgateError } from "../../base/errors.ts";
import type { Json, JsonObject } from "../../base/json.ts";
import { withoutCredentials } from "../../base/redact.ts";
import {
  answeredBy,
  CANCELLED,
  decode,
  type Id,
  idKey,
  type Message,
  type Notification,
  type RpcReply,
  type RpcRequest,
} from "./messages.ts";

/** A way to reach a server: a command's pipes, or a URL. */
export interface Transport {
  /** `inputSchema` comes with a call, since it says which arguments HTTP must repeat as headers. */
  readonly send: (message: Message, inputSchema?: Json) => void;
  readonly close: () => Promise<void>;
}

export interface TransportEvents {
  /** `during` is the request on whose stream the message came, where the transport has streams. */
  readonly onMessage: (message: Message, during?: Id) => void;
  /** The server will do no work for one request. Its answer, or its loss, follows. */
  readonly onRefused: (id: Id) => void;
  /** The server wrote something that is not a message, and was passed over. */
  readonly onNoise: (problem: string) => void;
  /** One request will never be answered. */
  readonly onLost: (id: Id, error: ShadowgateError) => void;
  /** No request will ever be answered. */
  readonly onFailure: (error: ShadowgateError) => void;
}

export type Connect = (events: TransportEvents) => Transport;

export interface ServerEvents {
  /** A request or notification of the server's own. `during` is the client's request that it belongs to, if known. */
  readonly onMessage: (message: RpcRequest | Notification, during?: Id) => void;
  readonly onNoise: (problem: string) => void;
  readonly onFailure: (error: ShadowgateError) => void;
}

export interface RequestOptions {
  /** Aborting cancels the request. */
  readonly signal: AbortSignal;
  /** The client's request that this one is made for. */
  readonly during?: Id;
  readonly inputSchema?: Json;
  /** Called before the ending, if it is certain that the server did no work for the request. */
  readonly onRefused?: () => void;
}

interface Open extends Pick<RequestOptions, "during" | "onRefused"> {
  readonly end: (outcome: RpcReply | Error) => void;
}

const QUOTED_LENGTH = 80;

/** One connection to an MCP server. It pairs each request with exactly one ending: a reply, or why there is none. */
export class Server {
  readonly #transport: Transport;
  readonly #open = new Map<Id, Open>();
  readonly #failed = new AbortController();
  /** Aborts when no request will ever be answered. */
  readonly failed: AbortSignal = this.#failed.signal;

  constructor(connect: Connect, { onMessage, onNoise, onFailure }: ServerEvents) {
    setMaxListeners(0, this.failed);
    const open = (id: Id): Open | undefined => this.#open.get(idKey(id));
    this.#transport = connect({
      onMessage: (message, during) => {
        if (message.method !== undefined) {
          onMessage(message, during === undefined ? undefined : open(during)?.during);
        } else if (message.id !== null) {
          open(message.id)?.end(message.error ? { error: message.error } : { result: message.result });
        }
      },
      onRefused: (id) => open(id)?.onRefused?.(),
      onNoise,
      onLost: (id, error) => open(id)?.end(error),
      onFailure: (error) => {
        if (this.#fail(error)) onFailure(error);
      },
    });
  }

  get failure(): ShadowgateError | undefined {
    return this.failed.reason as ShadowgateError | undefined;
  }

  /** Sends a notification, or the answer to one of the server's requests. */
  tell(message: Exclude<Message, RpcRequest>): void {
    if (!this.failure) this.#transport.send(message);
  }

  /** Sends a request under its own id. `onEnd` is called at once, so that the reply keeps its place among messages. */
  pass(request: RpcRequest, { signal, during, inputSchema, onRefused }: RequestOptions, onEnd: Open["end"]): void {
    if (this.failure || signal.aborted) {
      onRefused?.();
      return onEnd(this.failure ?? cancelled());
    }
    const cancel = (): void => {
      const reason: JsonObject = typeof signal.reason === "string" ? { reason: signal.reason } : {};
      this.tell({ method: CANCELLED, params: { requestId: request.id, ...reason } });
      end(cancelled());
    };
    const end: Open["end"] = (outcome) => {
      this.#open.delete(idKey(request.id));
      signal.removeEventListener("abort", cancel);
      onEnd(outcome);
    };
    signal.addEventListener("abort", cancel);
    this.#open.set(idKey(request.id), { during, onRefused, end });
    this.#transport.send(request, inputSchema);
  }

  /** Sends a request under an id that no client knows, so that no other reply can be taken for its own. */
  ask(method: string, params: JsonObject, options: RequestOptions): Promise<RpcReply> {
    return new Promise((resolve, reject) => {
      this.pass({ id: `shadowgate-${randomUUID()}`, method, params }, options, (outcome) =>
        outcome instanceof Error ? reject(outcome) : resolve(outcome),
      );
    });
  }

  close(): Promise<void> {
    this.#fail(serverFailed("did not answer before the connection was closed"));
    return this.#transport.close();
  }

  /** Ends every open request. Says whether this was the first failure. */
  #fail(error: ShadowgateError): boolean {
    if (this.failure) return false;
    this.#failed.abort(error);
    for (const { end } of this.#open.values()) end(error);
    return true;
  }
}

function cancelled(): Error {
  return new Error("the request was cancelled before the server answered");
}

export function serverFailed(problem: string, help?: string): ShadowgateError {
  return new ShadowgateError("server_failed", `the MCP server ${problem}`, { help });
}

/** An error from a socket or a pipe, said of the server. */
export function asServerFailure(error: unknown, problem: string): ShadowgateError {
  const isSaid = error instanceof ShadowgateError && error.code === "server_failed";
  return isSaid ? error : serverFailed(`${problem}: ${messageOf(error)}`);
}

/**
 * One line or event of a stream. As the official clients do, it passes over what is not a message, such as a banner
 * or a log. A broken answer ends its request, which would otherwise wait for ever.
 */
export function decodeFromStream(text: string, { onLost, onNoise }: TransportEvents): Message | undefined {
  try {
    return decodeFromServer(text);
  } catch (error) {
    const id = answeredBy(text);
    if (id !== undefined) onLost(id, asServerFailure(error, "could not be read"));
    onNoise(messageOf(error));
    return undefined;
  }
}

export function decodeFromServer(text: string): Message {
  try {
    return decode(text);
  } catch (error) {
    const start = withoutCredentials(text.slice(0, 1_000)).slice(0, QUOTED_LENGTH);
    throw serverFailed(`wrote ${JSON.stringify(start)}, which is ${messageOf(error)}`);
  }
}
