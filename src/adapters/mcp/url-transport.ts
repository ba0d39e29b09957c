import { request as httpRequest, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import { request as httpsRequest } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { ShadowgateError } from "../../base/errors.ts";
import type { Json, JsonObject } from "../../base/json.ts";
import { eventsOf, textOf } from "./lines.ts";
import {
  CANCELLED,
  decode,
  encode,
  type Id,
  INTERNAL_ERROR,
  idKey,
  isId,
  isRequest,
  type Message,
  type RpcRequest,
  versionOf,
} from "./messages.ts";
import { routingHeaders } from "./routing-headers.ts";
import {
  asServerFailure,
  type Connect,
  decodeFromServer,
  decodeFromStream,
  serverFailed,
  type Transport,
  type TransportEvents,
} from "./server.ts";

const RECONNECT_MS = 1_000;
const NOTIFICATION_MS = 10_000;
const GOODBYE_MS = 1_000;
/**
 * Statuses that turn a request away for its address, credentials, form, size or rate. A 302 or 303 may follow work that
 * is done, a 408, 409 or 422 may come part way through it, and a gateway says 5xx of a server that is still working.
 */
const TURNED_AWAY = [
  301, 307, 308, 400, 401, 402, 403, 404, 405, 406, 407, 410, 411, 413, 414, 415, 421, 426, 429, 431,
];

/** Speaks streamable HTTP to a server. It uses `node:http` because `fetch` drops a stream that is quiet for 5 minutes. */
export function urlTransport(url: URL, headers: Readonly<Record<string, string>>): Connect {
  return (events) => new UrlTransport(url, headers, events);
}

class UrlTransport implements Transport {
  readonly #url: URL;
  readonly #events: TransportEvents;
  /** The user's headers, and those that a handshake has added. */
  readonly #headers: OutgoingHttpHeaders;
  readonly #closing = new AbortController();
  readonly #streams = new Map<Id, { readonly request: RpcRequest; readonly stop: AbortController }>();
  /** Posts can overtake each other, so a request waits for the handshake and the notifications before it. */
  #earlier: Promise<unknown> = Promise.resolve();

  constructor(url: URL, headers: Readonly<Record<string, string>>, events: TransportEvents) {
    this.#url = url;
    this.#headers = { ...headers };
    this.#events = events;
  }

  send(message: Message, inputSchema?: Json): void {
    if (isRequest(message)) {
      const stop = new AbortController();
      this.#streams.set(message.id, { request: message, stop });
      const exchange = this.#earlier
        .then(() => this.#exchange(message, inputSchema, stop.signal))
        .catch((error: unknown) => this.#events.onLost(message.id, asServerFailure(error, "could not be reached")));
      if (message.method === "initialize") this.#earlier = exchange;
    } else if (message.method === undefined) void this.#post(message);
    else if (message.method === CANCELLED) this.#cancel(message, message.params?.requestId);
    else this.#earlier = this.#earlier.then(() => this.#post(message));
  }

  async close(): Promise<void> {
    this.#closing.abort();
    for (const { stop } of this.#streams.values()) stop.abort();
    if (this.#headers["mcp-session-id"] === undefined) return;
    const response = await this.#fetch("DELETE", {}, AbortSignal.timeout(GOODBYE_MS)).catch(() => undefined);
    response?.destroy();
  }

  /** From protocol 2026-07-28, closing a request's stream is all there is to cancelling it. */
  #cancel(notification: Message, id: Json | undefined): void {
    const stream = isId(id) ? this.#streams.get(id) : undefined;
    stream?.stop.abort();
    if (stream && versionOf(stream.request.params) === undefined) void this.#post(notification);
  }

  /** Nothing waits for these, so there is nobody to tell if one is lost. The next request will meet the same fault. */
  async #post(message: Message): Promise<void> {
    const response = await this.#fetch("POST", {}, AbortSignal.timeout(NOTIFICATION_MS), message).catch(
      () => undefined,
    );
    response?.resume();
    if (message.method === "notifications/initialized") void this.#listen();
  }

  /** A request is posted once. If its stream is cut short, the rest is fetched, and the request is never sent again. */
  async #exchange(request: RpcRequest, inputSchema: Json | undefined, signal: AbortSignal): Promise<void> {
    try {
      let response = await this.#fetch("POST", routingHeaders(request, inputSchema), signal, request);
      if ((response.statusCode ?? 0) >= 300) return await this.#rejected(response, request, true);
      const session = response.headers["mcp-session-id"];
      if (request.method === "initialize" && session) this.#headers["mcp-session-id"] = session;
      const cursor: OutgoingHttpHeaders = {};
      const ifResumable = (error: unknown): false => {
        if (error instanceof ShadowgateError || cursor["last-event-id"] === undefined) throw error;
        return false;
      };
      while (!(await this.#read(response, cursor, request).catch(ifResumable))) {
        if (cursor["last-event-id"] === undefined) throw serverFailed("ended its response without an answer");
        await sleep(RECONNECT_MS, undefined, { signal });
        response = await this.#fetch("GET", cursor, signal);
        if ((response.statusCode ?? 0) >= 300) return await this.#rejected(response, request, false);
      }
    } finally {
      if (this.#streams.get(request.id)?.request === request) this.#streams.delete(request.id);
    }
  }

  /** Keeps open the stream for messages that belong to no request, if the server has one. */
  async #listen(): Promise<void> {
    const { signal } = this.#closing;
    const cursor: OutgoingHttpHeaders = {};
    while (!signal.aborted) {
      const response = await this.#fetch("GET", cursor, signal).catch(() => undefined);
      if (response && !isEventStream(response)) return void response.destroy();
      if (response) await this.#read(response, cursor).catch(() => undefined);
      await sleep(RECONNECT_MS, undefined, { signal }).catch(() => undefined);
    }
  }

  /** Passes on the messages of a response, and says whether the request's answer was among them. */
  async #read(response: IncomingMessage, cursor: OutgoingHttpHeaders, request?: RpcRequest): Promise<boolean> {
    const isStream = isEventStream(response);
    const texts = isStream ? eventsOf(response, (id) => (cursor["last-event-id"] = id)) : [await textOf(response)];
    for await (const text of texts) {
      const message = isStream ? decodeFromStream(text, this.#events) : decodeFromServer(text);
      if (!message) continue;
      const isAnswer = !!request && message.method === undefined && idKey(message.id ?? "") === idKey(request.id);
      const version = isAnswer && request?.method === "initialize" && message.result?.protocolVersion;
      if (typeof version === "string") this.#headers["mcp-protocol-version"] = version;
      this.#events.onMessage(message, request?.id);
      if (isAnswer) return true;
    }
    return false;
  }

  /** Only the status of the request's own post can show that no work was done, and not that of a resumed stream. */
  async #rejected(response: IncomingMessage, { id }: RpcRequest, isPost: boolean): Promise<void> {
    const { statusCode: status = 0 } = response;
    const isDenied = status === 401 || status === 403;
    const error = errorIn(await textOf(response).catch(() => ""));
    const isCrash = !isDenied && error?.code === INTERNAL_ERROR;
    if (isPost && TURNED_AWAY.includes(status) && !isCrash) this.#events.onRefused(id);
    if (status === 404 && this.#headers["mcp-session-id"] !== undefined) {
      return this.#events.onFailure(serverFailed("has ended the session"));
    }
    if (isDenied || !error) {
      throw serverFailed(`answered HTTP ${status}`, isDenied ? "give it a credential with --header" : "check --url");
    }
    this.#events.onMessage({ id, error });
  }

  #fetch(method: string, extra: OutgoingHttpHeaders, signal: AbortSignal, message?: Message): Promise<IncomingMessage> {
    const headers = {
      ...this.#headers,
      ...extra,
      accept: "application/json, text/event-stream",
      ...(message && { "content-type": "application/json" }),
    };
    const isSecure = this.#url.protocol === "https:";
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const request = (isSecure ? httpsRequest : httpRequest)(this.#url, { method, headers }, resolve);
      // Nothing is written before there is a connection, so a failure until then leaves the server untouched.
      let isConnected = false;
      request.once("socket", (socket) => {
        if (!socket.connecting && !socket.destroyed) isConnected = true;
        else socket.once(isSecure ? "secureConnect" : "connect", () => (isConnected = true));
      });
      request.on("error", (error) => {
        if (!isConnected && message && isRequest(message)) this.#events.onRefused(message.id);
        reject(error);
      });
      // Given the signal itself, Node raises an uncaught error if it aborts while the socket returns to the pool.
      const abort = (): void => void request.destroy();
      signal.addEventListener("abort", abort);
      request.once("close", () => signal.removeEventListener("abort", abort)).end(message && encode(message));
    });
  }
}

/** The JSON-RPC error in the body of an HTTP error, if that is what it holds. */
function errorIn(body: string): JsonObject | undefined {
  try {
    const message = decode(body);
    return message.method === undefined ? message.error : undefined;
  } catch {
    return undefined;
  }
}

function isEventStream({ statusCode, headers }: IncomingMessage): boolean {
  return statusCode === 200 && /^text\/event-stream\b/i.test(headers["content-type"] ?? "");
}
