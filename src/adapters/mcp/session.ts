import { randomUUID } from "node:crypto";
import type { ServerResponse } from "node:http";
import { ShadowgateError } from "../../base/errors.ts";
import type { Json, JsonObject } from "../../base/json.ts";
import { EventStream } from "./event-stream.ts";
import {
  CANCELLED,
  type Id,
  isId,
  isRequest,
  type Message,
  type Notification,
  objectAt,
  RESERVED,
  type Response,
  type RpcRequest,
  withMeta,
} from "./messages.ts";
import { McpRelay, type ProxyOptions } from "./relay.ts";

/** A posted request that has not been answered, with the id and progress token that its client gave it. */
interface Posted {
  readonly stream: EventStream;
  readonly request: RpcRequest;
  readonly token: Json | undefined;
}

const IDLE_MS = 30 * 60_000;
const UNSENT = 100;
const SUBSCRIPTION = `${RESERVED}subscriptionId`;

/**
 * One connection to the server, for clients that come over HTTP. Up to protocol 2025-11-25 each client has its own.
 * Later ones have no sessions and share one, so each of their requests is renamed on the way in, and back on the way out.
 */
export class McpSession {
  readonly #relay: McpRelay;
  readonly #isShared: boolean;
  readonly #posted = new Map<Id, Posted>();
  readonly #idle: NodeJS.Timeout;
  readonly #onEnd: () => void;
  #listening: EventStream | undefined;
  #unsent: Message[] = [];

  /** `onEnd` asks for the session to be closed. */
  constructor(options: ProxyOptions, isShared: boolean, onEnd: () => void) {
    const onFailure = (error: Error): void => {
      options.warn(error.message);
      onEnd();
    };
    this.#relay = new McpRelay(options, {
      send: (message, during) => this.#send(message, during),
      onFailure,
      isShared,
    });
    this.#isShared = isShared;
    this.#onEnd = onEnd;
    this.#idle = setInterval(() => this.isIdle && onEnd(), IDLE_MS).unref();
  }

  /** No client has a stream open on it, and it follows no task. */
  get isIdle(): boolean {
    return this.#posted.size === 0 && !this.#listening && !this.#relay.isBusy;
  }

  post(message: Message, response: ServerResponse): void {
    this.#idle.refresh();
    if (isRequest(message)) return this.#request(message, response);
    this.#relay.receive(message);
    const id = message.method === CANCELLED ? message.params?.requestId : undefined;
    if (isId(id)) this.#finish(id);
    response.writeHead(202).end();
  }

  /** Opens the stream for messages that belong to no request. */
  listen(response: ServerResponse): void {
    this.#listening?.end();
    const stream: EventStream = new EventStream(response, () => {
      if (this.#listening === stream) this.#listening = undefined;
    });
    this.#listening = stream;
    for (const message of this.#unsent.splice(0)) stream.send(message);
  }

  async close(): Promise<void> {
    clearInterval(this.#idle);
    await this.#relay.drain();
    await this.#relay.close();
    for (const { stream } of this.#posted.values()) stream.end();
    this.#listening?.end();
  }

  #request(request: RpcRequest, response: ServerResponse): void {
    const id = this.#isShared ? randomUUID() : request.id;
    if (this.#posted.has(id)) throw new ShadowgateError("invalid_input", "a request with that id is still open");
    // Streams are not resumed, so a client that hangs up could never learn how its request ended.
    const stream: EventStream = new EventStream(response, () => {
      if (this.#posted.get(id)?.stream !== stream) return;
      this.#finish(id);
      this.#relay.receive({ method: CANCELLED, params: { requestId: id } });
    });
    const token = objectAt(request.params, "_meta").progressToken;
    this.#posted.set(id, { stream, request, token });
    const isRenamed = this.#isShared && token !== undefined;
    const params = isRenamed ? withMeta(request.params ?? {}, "progressToken", id) : request.params;
    this.#relay.receive({ ...request, id, params });
  }

  #send(message: Message, during: Id | undefined): void {
    if (message.method === undefined) this.#answer(message);
    else if (this.#isShared) this.#sendShared(message, during);
    else this.#sendOwn(message, during);
  }

  #answer(response: Response): void {
    const posted = response.id === null ? undefined : this.#posted.get(response.id);
    if (!posted || response.id === null) return;
    const { id, method } = posted.request;
    posted.stream.send(response.result ? { id, result: named(response.result, id) } : { ...response, id });
    this.#finish(response.id);
    if (method === "initialize" && response.error) this.#onEnd();
  }

  #sendOwn(message: RpcRequest | Notification, during: Id | undefined): void {
    const posted = [...this.#posted.values()];
    const token = message.params?.progressToken;
    const about = posted.find((open) => open.request.id === during || (token !== undefined && open.token === token));
    const stream = about?.stream ?? this.#listening ?? posted.at(-1)?.stream;
    if (stream) stream.send(message);
    else this.#unsent = [...this.#unsent, message].slice(-UNSENT);
  }

  /** A message that names no request could be anyone's, so it goes to nobody. */
  #sendShared(message: RpcRequest | Notification, during: Id | undefined): void {
    const { params = {} } = message;
    const id = during ?? params.progressToken ?? objectAt(params, "_meta")[SUBSCRIPTION];
    const posted = isId(id) ? this.#posted.get(id) : undefined;
    if (!posted) return;
    const token: JsonObject = params.progressToken === undefined ? {} : { progressToken: posted.token ?? null };
    posted.stream.send({ ...message, params: { ...named(params, posted.request.id), ...token } });
  }

  #finish(id: Id): void {
    this.#posted.get(id)?.stream.end();
    this.#posted.delete(id);
    this.#idle.refresh();
  }
}

/** A subscription is known by the id of the request that opened it. */
function named(parent: JsonObject, id: Id): JsonObject {
  return SUBSCRIPTION in objectAt(parent, "_meta") ? withMeta(parent, SUBSCRIPTION, id) : parent;
}
