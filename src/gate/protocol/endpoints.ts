import { z } from "zod";
import { NoInput } from "../../base/schemas.ts";
import {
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
  WouldActReply,
  WouldActRequest,
} from "./messages.ts";

const ATTEMPT = "From opening the run. Needed once the run has several turns";
const InBody = { attempt: z.int().optional().describe(ATTEMPT) };
const InQuery = { attempt: z.coerce.number().int().optional().describe(ATTEMPT) };
const Call = CallRequest.extend(InBody);

/**
 * How each message travels over HTTP, under `/v1/agents/{agent}`. The server's routes and the remote transport are both
 * made from this. A server keeps nothing between requests, so each names its release, or its run and attempt.
 */
export const ENDPOINTS = {
  connect: {
    name: "connect",
    method: "post",
    path: "/connect",
    summary: "Make the agent known to the ledger, and learn what a client needs of its config",
    input: NoInput,
    output: AgentProfile,
  },
  open: {
    name: "openRun",
    method: "post",
    path: "/runs",
    summary: "Open a run of a case, or continue it",
    input: OpenRequest.extend(ReleaseRequest.shape),
    output: OpenReply,
  },
  ask: {
    name: "askAboutAction",
    method: "post",
    path: "/runs/{run}/ask",
    summary: "Ask whether a call must wait for a person. It claims nothing",
    input: Call,
    output: AskReply,
  },
  admit: {
    name: "requestAction",
    method: "post",
    path: "/runs/{run}/actions",
    summary: "Ask for the verdict on a call. `allowed` is a claim, and is given once",
    input: Call,
    output: AdmitReply,
  },
  settle: {
    name: "settleAction",
    method: "post",
    path: "/actions/{action}/settle",
    summary: "Say how an allowed action ended. Only the first report counts",
    input: SettleRequest,
    // The server shows the whole action. A client needs only to know that it was heard.
    output: z.object({ id: z.string() }),
  },
  overrule: {
    name: "overruleProposal",
    method: "post",
    path: "/runs/{run}/overruled",
    summary: "Record a proposal that the framework's own review step edited or rejected",
    input: Call,
    output: OverruleReply,
  },
  recheck: {
    name: "recheckAction",
    method: "get",
    path: "/actions/{action}/recheck",
    summary: "Ask whether an action that has paused may go on",
    input: NoInput,
    output: RecheckReply,
  },
  calls: {
    name: "listCalls",
    method: "get",
    path: "/runs/{run}/calls",
    summary: "List a run's recorded calls, oldest first",
    input: CallsRequest.extend(InQuery),
    output: CallsReply,
  },
  summary: {
    name: "summariseRun",
    method: "get",
    path: "/runs/{run}/summary",
    summary: "Learn how an attempt would end, were it finished now",
    input: z.strictObject(InQuery),
    output: SummaryReply,
  },
  finish: {
    name: "finishRun",
    method: "post",
    path: "/runs/{run}/finish",
    summary: "End an attempt, and learn who has the case",
    input: FinishRequest.extend(InBody),
    output: SummaryReply,
  },
  signal: {
    name: "readSignal",
    method: "get",
    path: "/signal",
    summary: "Learn whether the agent is killed or off",
    input: NoInput,
    output: SignalReply,
  },
  wouldAct: {
    name: "wouldAct",
    method: "post",
    path: "/would-act",
    summary: "Ask whether a release would get a case live. It assigns nothing",
    input: WouldActRequest.extend(ReleaseRequest.shape),
    output: WouldActReply,
  },
  describeCase: {
    name: "describeCase",
    method: "get",
    path: "/cases/{case}",
    summary: "Learn who has a case",
    input: NoInput,
    output: CaseReply,
  },
  recordDecision: {
    name: "recordDecision",
    method: "put",
    path: "/cases/{case}/decision",
    summary: "Record what people did on a case",
    input: DecisionRequest,
    output: DecisionReply,
  },
} as const;
