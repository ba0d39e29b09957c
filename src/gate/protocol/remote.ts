import { ShadowgateError } from "../../base/errors.ts";
import { checkId } from "../../base/id.ts";
import { toJson } from "../../base/json.ts";
import { extendRelease, type ReleaseInput, releaseId } from "../../config/release.ts";
import { isRepeatError, verdictFrom } from "../call/refusal.ts";
import { type EndpointName, type Envelope, HttpClient, type ReplyTo, ServerError } from "./http.ts";
import type {
  AdmitReply,
  AgentProfile,
  AskReply,
  CallRequest,
  CallsReply,
  CallsRequest,
  CaseReply,
  DecisionReply,
  DecisionRequest,
  FinishRequest,
  OpenReply,
  OpenRequest,
  OverruleReply,
  RecheckReply,
  ReleaseRequest,
  SettleRequest,
  SignalReply,
  SummaryReply,
  ToolDefinitions,
  ToolProfile,
  WouldActReply,
  WouldActRequest,
} from "./messages.ts";
import { toolsByName } from "./profile.ts";
import { withClientParts, withDefinitionParts } from "./release.ts";
import type { AgentChannel, GateTransport, RunChannel } from "./transport.ts";

/** The gate of a `shadowgate serve`. This process has neither its config nor its ledger. */
export class RemoteTransport implements GateTransport {
  readonly #client: HttpClient;

  constructor(url: unknown, token: unknown) {
    this.#client = new HttpClient(url, token);
  }

  async connect(agent: string, input: ReleaseInput): Promise<AgentChannel> {
    const release = releaseRequest(input);
    return new RemoteAgent(this.#client, await this.#client.send({ to: "connect", agent, body: {} }), release);
  }

  async close(): Promise<void> {
    this.#client.close();
  }
}

/** Files are read here, from the working directory, and only their digests are sent. */
function releaseRequest(input: ReleaseInput): ReleaseRequest {
  const parts = Object.entries(extendRelease({}, input, process.cwd()));
  const files = parts.flatMap(([name, digest]) => (name.startsWith("files/") ? [[name.slice(6), digest]] : []));
  const fields = Object.entries(input).filter(([name, value]) => name !== "files" && value !== undefined);
  return {
    release: Object.fromEntries(fields.map(([name, value]) => [name, toJson(value, `release.${name}`)])),
    release_files: Object.fromEntries(files) as Record<string, string>,
  };
}

/** `JSON.stringify` would silently change what the local transport refuses, such as NaN or a Map. */
function checkedObject(value: object | undefined, name: string): object | undefined {
  return value === undefined ? undefined : (toJson(value, name) as object);
}

class RemoteAgent implements AgentChannel {
  readonly profile: AgentProfile;
  readonly tools: ReadonlyMap<string, ToolProfile>;
  /** Worked out here until a run is opened. From then on it is the server's word. */
  release: string;
  readonly #client: HttpClient;
  readonly #request: ReleaseRequest;

  constructor(client: HttpClient, profile: AgentProfile, request: ReleaseRequest) {
    this.profile = profile;
    this.tools = toolsByName(profile);
    this.release = releaseId(withDefinitionParts(withClientParts(profile.release_parts, request), request, new Set()));
    this.#client = client;
    this.#request = request;
  }

  withDefinitions(definitions: ToolDefinitions): AgentChannel {
    return new RemoteAgent(this.#client, this.profile, { ...this.#request, ...definitions });
  }

  async open({ context, input, turn, ...request }: OpenRequest): Promise<RunChannel> {
    const body = {
      ...request,
      ...this.#request,
      context: checkedObject(context, "context"),
      input: checkedObject(input, "input"),
      turn: typeof turn === "number" ? String(turn) : turn,
    };
    const opened = await this.#client.send({ to: "open", agent: this.profile.agent, body });
    this.release = opened.release;
    return new RemoteRun(this.#client, this, opened);
  }

  wouldAct(request: WouldActRequest): Promise<WouldActReply> {
    return this.#client.send({ to: "wouldAct", agent: this.profile.agent, body: { ...request, ...this.#request } });
  }

  describeCase(id: string): Promise<CaseReply> {
    return this.#client.send({ to: "describeCase", agent: this.profile.agent, id, body: {} });
  }

  async recordDecision(id: string, { actions, source }: DecisionRequest): Promise<DecisionReply> {
    checkId(id, "a decision's case");
    const checked = Array.isArray(actions)
      ? actions.map((action) => ({
          tool: action?.tool,
          args: checkedObject(action?.args ?? {}, "args"),
          facts: checkedObject(action?.facts, "facts"),
        }))
      : actions;
    const body = { actions: checked, source };
    return this.#client.send({ to: "recordDecision", agent: this.profile.agent, id, body });
  }

  signal(): Promise<SignalReply> {
    return this.#client.send({ to: "signal", agent: this.profile.agent, body: {} });
  }
}

class RemoteRun implements RunChannel {
  readonly agent: AgentChannel;
  readonly opened: OpenReply;
  readonly #client: HttpClient;
  #lastStep: Promise<unknown> = Promise.resolve();
  #lastRequest = 0;
  /** The latest failure to reach the server or its ledger. */
  #outage: ShadowgateError | undefined;

  constructor(client: HttpClient, agent: AgentChannel, opened: OpenReply) {
    this.agent = agent;
    this.opened = opened;
    this.#client = client;
  }

  ask(request: CallRequest): Promise<AskReply> {
    return this.#step("ask", this.#numbered(request));
  }

  admit(request: CallRequest): Promise<AdmitReply> {
    return this.#step("admit", this.#numbered(request)).catch((error: unknown) => {
      if (!(error instanceof ServerError && isRepeatError(error))) throw error;
      // The claim that the resend found may be its own, which nobody is acting on. So the work has not been done.
      if (error.wasResent && error.code === "in_progress")
        throw new ShadowgateError("ledger_unavailable", `the answer about action ${error.action} was lost`);
      const status = this.opened.mode === "live" ? "allowed" : "simulated";
      const verdict = verdictFrom(this.agent.profile.agent, request.tool, { verdict: status, id: error.action });
      throw new ShadowgateError(error.code, error.message, { verdict });
    });
  }

  async settle(action: string, request: SettleRequest): Promise<void> {
    await this.#step("settle", request, action);
  }

  overrule(request: CallRequest): Promise<OverruleReply> {
    return this.#step("overrule", this.#numbered(request));
  }

  recheck(action: string): Promise<RecheckReply> {
    return this.#step("recheck", {}, action);
  }

  calls(request: CallsRequest): Promise<CallsReply> {
    return this.#step("calls", { ...request, attempt: this.opened.attempt });
  }

  summary(): Promise<SummaryReply> {
    return this.#step("summary", { attempt: this.opened.attempt });
  }

  finish(request: FinishRequest): Promise<SummaryReply> {
    return this.#step("finish", { ...request, attempt: this.opened.attempt });
  }

  /** The number lets any server tell a resend from a second, equal call. */
  #numbered(call: CallRequest): Envelope<"admit">["body"] {
    return { ...call, attempt: this.opened.attempt, request: ++this.#lastRequest };
  }

  #step<Name extends EndpointName>(
    to: Name,
    body: Envelope<Name>["body"],
    id = this.opened.id,
  ): Promise<ReplyTo<Name>> {
    const earlierOutage = this.#outage;
    const reply = this.#lastStep.then(() => {
      // Otherwise each of many parallel calls would wait its turn to time out. An ending is always worth a try.
      if (to === "admit" && this.#outage !== earlierOutage) throw this.#outage;
      return this.#client.send({ to, agent: this.agent.profile.agent, id, body });
    });
    this.#lastStep = reply.catch((error: unknown) => {
      if (error instanceof ShadowgateError && error.code === "ledger_unavailable") this.#outage = error;
    });
    return reply;
  }
}
