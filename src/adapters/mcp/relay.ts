import { setMaxListeners } from "node:events";
import { messageOf, ShadowgateError } from "../../base/errors.ts";
import type { AgentSpec } from "../../base/spec.ts";
import type { Gate } from "../../gate/gate.ts";
import { checkArgumentPaths } from "../../gate/schema/argument-paths.ts";
import { mayResumeTask, refused, resemblesCall, taskOf, toolOf } from "./call-params.ts";
import { type CaseOptions, Cases } from "./cases.ts";
import { GatedCall, type McpConnection } from "./gated-call.ts";
import {
  CALL,
  CANCELLED,
  errorReply,
  type Id,
  isId,
  isRequest,
  type Message,
  type Notification,
  type Response,
  type RpcRequest,
} from "./messages.ts";
import { OwnTasks } from "./own-tasks.ts";
import { Pauses } from "./pauses.ts";
import { type ClientRequest, Rounds } from "./rounds.ts";
import { type Connect, Server } from "./server.ts";
import { ListedReleases } from "./tool-list.ts";

export interface ProxyOptions extends CaseOptions {
  readonly gate: Gate;
  readonly spec: AgentSpec;
  readonly connect: Connect;
  /** How long a call is held for a person's approval. */
  readonly wait: number;
  readonly warn: (problem: string) => void;
}

/** The client's side of a connection. */
export interface Client {
  /** `during` is the client's request that the message belongs to, if that is known. */
  readonly send: (message: Message, during?: Id) => void;
  readonly onFailure: (error: ShadowgateError) => void;
  /** Several clients use it, and cannot be told apart. */
  readonly isShared?: boolean;
}

const OPEN_REQUESTS = 1_000;
const DRAIN_MS = 5_000;

/** One connection between a client and a server. Every message passes as it is, unless it starts a call or wakes one. */
export class McpRelay {
  readonly #spec: AgentSpec;
  readonly #client: Client;
  readonly #connection: McpConnection;
  readonly #cases: Cases;
  readonly #releases: ListedReleases;
  readonly #gone = new AbortController();
  /** The client's open requests. The server numbers its own apart, and they need no keeping. */
  readonly #open = new Map<Id, { readonly request: RpcRequest; readonly cancel: AbortController }>();
  readonly #calls = new Set<Promise<void>>();
  #onQuiet: () => void = () => undefined;

  constructor(options: ProxyOptions, client: Client) {
    const { gate, spec, connect, wait, warn } = options;
    const server = new Server(connect, {
      onMessage: (message, during) => this.#fromServer(message, during),
      onNoise: warn,
      onFailure: client.onFailure,
    });
    setMaxListeners(0, this.#gone.signal);
    this.#spec = spec;
    this.#client = client;
    const [rounds, pauses, ownTasks] = [new Rounds(), new Pauses(), new OwnTasks()];
    this.#connection = { server, wait, warn, rounds, pauses, ownTasks, gone: this.#gone.signal };
    this.#cases = new Cases(options, client.isShared ?? false);
    this.#releases = new ListedReleases(gate, spec.name, server);
  }

  /** A call is in flight, though perhaps as a task that no request is waiting on. */
  get isBusy(): boolean {
    return this.#calls.size > 0;
  }

  /** Takes a message from the client. */
  receive(message: Message): void {
    if (isRequest(message)) this.#request(message);
    else if (message.method === undefined) this.#track(this.#answer(message));
    else this.#notification(message);
  }

  /** The client will ask for nothing more. Gives what it has asked for a few seconds to be answered. */
  async drain(): Promise<void> {
    this.#gone.abort();
    for (const [id, { request }] of this.#open) if (request.method === "subscriptions/listen") this.#end(id)?.abort();
    if (this.#isQuiet()) return;
    await new Promise<void>((resolve) => {
      this.#onQuiet = resolve;
      setTimeout(resolve, DRAIN_MS).unref();
    });
  }

  /** Ends the connection now, and resolves once the ledger has every call's ending. */
  async close(): Promise<void> {
    this.#gone.abort();
    await Promise.all([this.#connection.server.close(), ...this.#calls]);
  }

  #fromServer(message: RpcRequest | Notification, during: Id | undefined): void {
    const { method, params = {} } = message;
    const { pauses } = this.#connection;
    if (method === "notifications/tools/list_changed") this.#releases.forget();
    if (isRequest(message))
      pauses.noteQuestion(message, during === undefined ? during : this.#open.get(during)?.request);
    else void pauses.overhear(method, params.taskId, { result: params });
    this.#client.send(message, during);
  }

  async #answer(response: Response): Promise<void> {
    const { server, pauses, warn } = this.#connection;
    const vetted = await pauses.vet(response, warn);
    if (vetted) server.tell(vetted);
  }

  #notification(notification: Notification): void {
    const { method, params } = notification;
    const { server, warn } = this.#connection;
    if (resemblesCall(method)) warn(refused("it has no id, and so could not be answered").message);
    else if (mayResumeTask(notification)) warn(`${JSON.stringify(method)} was not sent, because it has no id`);
    else if (method !== CANCELLED) server.tell(notification);
    else if (isId(params?.requestId)) this.#end(params.requestId)?.abort(params.reason);
  }

  #request(request: RpcRequest): void {
    const { id, method, params = {} } = request;
    const problem = this.#problemWith(request);
    if (problem) return this.#client.send({ id, ...errorReply(problem) });

    const cancel = new AbortController();
    this.#open.set(id, { request, cancel });
    const { signal } = cancel;
    const answer: ClientRequest["answer"] = (reply) => {
      if (this.#open.get(id)?.cancel !== cancel) return;
      this.#client.send({ id, ...reply });
      this.#end(id);
    };
    const asked = { id, params, signal, answer };
    if (method === CALL) return this.#track(this.#call(asked));
    const own = this.#connection.ownTasks.answer(request);
    if (own) answer(own);
    else if (mayResumeTask(request)) this.#track(this.#resumeTask(request, asked));
    else this.#pass(request, asked);
  }

  #pass(request: RpcRequest, { id, params, signal, answer }: ClientRequest): void {
    const { server, pauses } = this.#connection;
    server.pass(request, { signal, during: id }, (outcome) => {
      if (request.method === "tools/list") this.#releases.forget();
      const reply = outcome instanceof Error ? errorReply(outcome) : outcome;
      // A client that knows how a task ended may call again at once, and the ledger must know it by then.
      const recorded = pauses.overhear(request.method, params.taskId, reply);
      if (recorded) void recorded.then(() => answer(reply));
      else answer(reply);
    });
  }

  async #resumeTask(request: RpcRequest, asked: ClientRequest): Promise<void> {
    try {
      await this.#connection.pauses.checkTask(taskOf(asked.params));
      this.#pass(request, asked);
    } catch (error) {
      this.#connection.warn(`${JSON.stringify(request.method)} was not sent: ${messageOf(error)}`);
      asked.answer(errorReply(error));
    }
  }

  #problemWith({ id, method }: RpcRequest): ShadowgateError | undefined {
    if (method !== CALL && resemblesCall(method)) return refused(`its method is spelled ${JSON.stringify(method)}`);
    if (this.#open.has(id)) return new ShadowgateError("invalid_input", "a request with that id is still open");
    if (this.#open.size < OPEN_REQUESTS) return undefined;
    return new ShadowgateError("limit_exceeded", `a connection may have ${OPEN_REQUESTS} requests open`);
  }

  async #call(asked: ClientRequest): Promise<void> {
    try {
      const tool = toolOf(asked.params);
      if (this.#connection.rounds.resume(asked)) return;
      const call = await this.#make(tool, asked);
      // It starts over after a wait, since the tool list may have changed in that time.
      const last = (await call?.isAnsweredInTime()) ? await this.#make(tool, asked) : call;
      last?.answer();
    } catch (error) {
      this.#connection.warn(messageOf(error));
      asked.answer(errorReply(error));
    }
  }

  /** Takes a call through the gate, unless the client cancels it first. */
  async #make(tool: string, asked: ClientRequest): Promise<GatedCall | undefined> {
    const spec = this.#spec.tools.get(tool);
    const input = this.#cases.of(asked.params, spec?.effect === "read");
    const listing = await this.#releases.for(tool, asked.params);
    if (asked.signal.aborted) return undefined;
    const schema = listing.tools.get(tool)?.inputSchema;
    const profile = listing.agent.tools.get(tool);
    if (profile && schema) checkArgumentPaths(profile, schema);
    const call = new GatedCall(this.#connection, listing, tool, asked, input);
    await call.make();
    return call;
  }

  #track(call: Promise<void>): void {
    this.#calls.add(call);
    void call.then(() => {
      this.#calls.delete(call);
      if (this.#isQuiet()) this.#onQuiet();
    });
  }

  #isQuiet(): boolean {
    return this.#open.size === 0 && !this.isBusy;
  }

  #end(id: Id): AbortController | undefined {
    const cancel = this.#open.get(id)?.cancel;
    this.#open.delete(id);
    if (this.#isQuiet()) this.#onQuiet();
    return cancel;
  }
}
