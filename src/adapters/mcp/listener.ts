import { randomUUID } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { isLoopback, listenAt, parseLoopback } from "../../base/address.ts";
import { ShadowgateError } from "../../base/errors.ts";
import { textOf } from "./lines.ts";
import { decode, encode, errorReply, isRequest, versionOf } from "./messages.ts";
import type { ProxyOptions } from "./relay.ts";
import { McpSession } from "./session.ts";

const PATH = "/mcp";
const SESSIONS = 100;
const SHARED = Symbol("the session of clients that have none");

/** Serves clients over streamable HTTP. It has no authentication, and so listens only on loopback. */
export class Listener {
  readonly #options: ProxyOptions;
  readonly #sessions = new Map<string | symbol, McpSession>();
  readonly #closing = new Set<Promise<void>>();
  readonly #http = createServer((request, response) => {
    this.#handle(request, response).catch((error: unknown) => {
      const isTooLarge = error instanceof ShadowgateError && error.code === "limit_exceeded";
      reject(response, isTooLarge ? 413 : 400, error);
    });
  });

  constructor(options: ProxyOptions) {
    this.#options = options;
  }

  /** Listens on `HOST:PORT`, and gives the URL for clients. */
  async listen(address: string): Promise<string> {
    return (await listenAt(this.#http, parseLoopback(address))) + PATH;
  }

  async close(): Promise<void> {
    this.#http.close();
    for (const key of this.#sessions.keys()) this.#end(key);
    await Promise.all(this.#closing);
    this.#http.closeAllConnections();
  }

  async #handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method, headers, url = "" } = request;
    if (!isFromLoopback(request)) return reject(response, 403, "the Host and any Origin must be a loopback address");
    if (url.split("?")[0] !== PATH) return reject(response, 404, `MCP is served at ${PATH}`);
    if (method === "POST") return this.#post(request, response);
    const key = headers["mcp-session-id"];
    if (typeof key !== "string" || (method !== "GET" && method !== "DELETE")) {
      return reject(response.setHeader("allow", "POST"), 405, "use POST, or GET and DELETE with an Mcp-Session-Id");
    }
    const session = this.#sessions.get(key);
    if (!session) return reject(response, 404, "that session has ended");
    if (method === "GET") return session.listen(response);
    this.#end(key);
    response.writeHead(200).end();
  }

  async #post(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { "content-type": type = "", "mcp-session-id": key } = request.headers;
    if (!/^application\/json\s*(;|$)/i.test(type)) return reject(response, 415, "send application/json");
    const message = decode(await textOf(request.iterator({ destroyOnReturn: false })));
    if (!this.#http.listening) return reject(response, 503, "the proxy is stopping");

    if (isRequest(message) && message.method === "initialize") {
      if (!this.#makeRoom()) return reject(response, 503, `${SESSIONS} sessions are in use already`);
      const id = randomUUID();
      return this.#open(id).post(message, response.setHeader("mcp-session-id", id));
    }
    if (typeof key === "string") {
      const session = this.#sessions.get(key);
      return session ? session.post(message, response) : reject(response, 404, "that session has ended");
    }
    if (message.method === undefined || versionOf(message.params) === undefined) {
      return reject(response, 400, "send an Mcp-Session-Id, or begin with `initialize`");
    }
    (this.#sessions.get(SHARED) ?? this.#open(SHARED)).post(message, response);
  }

  /** Many clients leave without ending their session, so at the limit the oldest idle one gives way. */
  #makeRoom(): boolean {
    if (this.#sessions.size < SESSIONS) return true;
    const [key] = [...this.#sessions].find(([key, session]) => key !== SHARED && session.isIdle) ?? [];
    if (key !== undefined) this.#end(key);
    return key !== undefined;
  }

  #open(key: string | symbol): McpSession {
    const session: McpSession = new McpSession(this.#options, key === SHARED, () => {
      if (this.#sessions.get(key) === session) this.#end(key);
    });
    this.#sessions.set(key, session);
    return session;
  }

  #end(key: string | symbol): void {
    const session = this.#sessions.get(key);
    if (!session) return;
    this.#sessions.delete(key);
    const closing: Promise<void> = session.close().then(() => void this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}

/** A web page can reach loopback too, under its own origin or by pointing its own name at this machine. */
function isFromLoopback({ headers: { host = "", origin } }: IncomingMessage): boolean {
  return [host, origin?.replace(/^https?:\/\//, "") ?? host].every((name) => isLoopback(name.replace(/:\d+$/, "")));
}

function reject(response: ServerResponse, status: number, problem: unknown): void {
  const error = typeof problem === "string" ? new ShadowgateError("invalid_input", problem) : problem;
  if (!response.headersSent) response.writeHead(status, { "content-type": "application/json", connection: "close" });
  response.end(encode({ id: null, ...errorReply(error) }));
}
