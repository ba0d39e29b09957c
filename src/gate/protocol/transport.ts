import type { ReleaseInput } from "../../config/release.ts";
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
  SettleRequest,
  SignalReply,
  SummaryReply,
  ToolDefinitions,
  ToolProfile,
  WouldActReply,
  WouldActRequest,
} from "./messages.ts";

// The protocol, as the library and the adapters use it. `local.ts` answers from a ledger, and `remote.ts` sends the same
// messages to a server, which gives them to `local.ts`. Nothing on the client's side of these interfaces decides anything.

export interface GateTransport {
  /** Makes the agent known to the ledger, so that it can be killed. */
  connect(agent: string, release: ReleaseInput): Promise<AgentChannel>;
  close(): Promise<void>;
}

/** Speaks for one release of one agent. */
export interface AgentChannel {
  readonly profile: AgentProfile;
  /** The profile's tools, by name. */
  readonly tools: ReadonlyMap<string, ToolProfile>;
  /** The release's fingerprint. */
  readonly release: string;
  /** The channel of the release that has these definitions too. */
  withDefinitions(definitions: ToolDefinitions): AgentChannel;
  /** Opens a run of a case, or continues it. */
  open(request: OpenRequest): Promise<RunChannel>;
  wouldAct(request: WouldActRequest): Promise<WouldActReply>;
  describeCase(id: string): Promise<CaseReply>;
  recordDecision(id: string, request: DecisionRequest): Promise<DecisionReply>;
  /** Whether the kill switch is on. */
  signal(): Promise<SignalReply>;
}

/** Speaks for one attempt at a run. Its steps are taken in the order that they were asked for. */
export interface RunChannel {
  readonly agent: AgentChannel;
  readonly opened: OpenReply;
  /** Asks whether a call must wait for a person, and if so records the request. It claims nothing. */
  ask(request: CallRequest): Promise<AskReply>;
  /**
   * Gets the verdict on a call. A live write is `allowed` once. When it comes again and there is no result to replay,
   * this throws `in_progress`, `unknown_outcome` or `result_unavailable`.
   */
  admit(request: CallRequest): Promise<AdmitReply>;
  /** Says how an admitted action ended. Only the first report counts. */
  settle(action: string, request: SettleRequest): Promise<void>;
  /** Records a proposal that the framework's own review step edited or rejected. */
  overrule(request: CallRequest): Promise<OverruleReply>;
  /** Asks whether an action that has paused may go on. */
  recheck(action: string): Promise<RecheckReply>;
  /** The run's recorded calls, from all of its attempts. */
  calls(request: CallsRequest): Promise<CallsReply>;
  /** How the run would end, were it finished now with no error. */
  summary(): Promise<SummaryReply>;
  finish(request: FinishRequest): Promise<SummaryReply>;
}
