import type { Json, JsonObject } from "../../base/json.ts";
import type { ActionState, ChatMessage, Digests, Erasure, MessageInput, Origin, Tokens } from "../../base/records.ts";
import type { VerdictCode, VerdictStatus } from "../../base/verdict.ts";
import type { Effect, Handler, Mode, Ruling } from "../../base/words.ts";
import type { Charge } from "../../rollout/limits.ts";
import type { Counters } from "../../rollout/tripwires/check.ts";
import type { Tombstone } from "../log/tombstone.ts";

// The stored form of a run. Ledgers hold these for good: a field may be added, and none may change its meaning.
// `action` is an action's number within the run, and `attempt` is the position of a `started` event.

export interface Opened {
  readonly type: "opened";
  readonly agent: string;
  readonly release: string;
  readonly case: string;
  readonly mode: Mode;
  readonly criteria: string;
  /** Live runs only. */
  readonly terms?: { readonly step: number; readonly bucket: number; readonly lease: number };
  readonly imported?: { readonly at?: number };
}

/** One `runCase`: a new turn, a resume, or a redelivery. */
export interface Started {
  readonly type: "started";
  readonly turn: string;
  readonly payload?: { readonly context?: JsonObject; readonly input?: JsonObject };
}

/** A live action's place in the one order of its agent's claims. */
export interface Claim {
  readonly ordinal: number;
  /** Never earlier than the claim before it, even if the clock steps back. */
  readonly at: number;
  readonly epoch: number;
  /** For `once_per: target`, the digest that no other case may claim. */
  readonly target?: string;
  /** The same for the arguments as the model sent them, where a schema added to those. */
  readonly sentTarget?: string;
  readonly tally: Counters;
}

export interface Ending {
  readonly state: Exclude<ActionState, "running">;
  readonly refused?: boolean;
  readonly unrecorded?: boolean;
}

export interface EndingPayload {
  readonly result?: Json;
  readonly error?: string;
}

export interface Called {
  readonly type: "called";
  readonly attempt: number;
  /** A remote caller's number for the request, by which a resend is recognised. */
  readonly request?: number;
  readonly tool: string;
  readonly effect: Effect;
  readonly verdict: VerdictStatus;
  readonly code?: VerdictCode;
  readonly rule?: string;
  readonly audits?: readonly string[];
  readonly exposure?: number;
  readonly needsApproval?: boolean;
  readonly diverged?: boolean;
  readonly origin?: Origin;
  /** On a pending call: how long the request, and then the approval, lasts. */
  readonly approvalExpiry?: number;
  /** The pending call whose approval this action uses up. */
  readonly uses?: number;
  /** Open requests for approval, or a proposal that was held for review, that it takes the place of. */
  readonly supersedes?: readonly number[];
  readonly claim?: Claim;
  /** What it counts for against limits. */
  readonly charges?: readonly Charge[];
  /** The limits that a person is asked to let it exceed. */
  readonly overLimits?: readonly string[];
  /** Set when the end was known at once, as for a fixed simulation or an imported call. */
  readonly ending?: Ending;
  readonly payload?: EndingPayload & {
    readonly args: Json;
    readonly digests?: Digests;
    readonly facts?: JsonObject;
    readonly givenFacts?: readonly string[];
    readonly factsDigest?: string;
    readonly summary?: string;
    readonly reason?: string;
    readonly callId?: string;
    readonly step?: string;
    /** Digests of the call, and of what it acts on. Where they cover a redacted value, they are keyed. */
    readonly callKey?: string;
    readonly repeatKey?: string;
    /** The `repeatKey` of the arguments as the model sent them, where that is another. */
    readonly sentKey?: string;
  };
}

/** Messages of the conversation, said after the run's actions so far. */
export interface Said {
  readonly type: "said";
  readonly attempt: number;
  /** How many messages the attempt has sent, these included. */
  readonly heard: number;
  readonly payload?: { readonly messages: readonly MessageInput[] };
}

export interface Finished {
  readonly type: "finished";
  readonly attempt: number;
  readonly errored?: boolean;
  /** A kill ended it between calls. */
  readonly stopped?: boolean;
  /** The agent's framework is waiting for an answer, which the ledger may know nothing of. */
  readonly paused?: boolean;
  readonly cost?: number;
  readonly tokens?: Tokens;
  readonly durationMs?: number;
  readonly payload?: { readonly error: string };
}

/** A whole run that happened elsewhere, as the first event of its stream. It stands for the events in `eventsIn`. */
export interface Imported
  extends Pick<Opened, "agent" | "release" | "case" | "criteria">,
    Pick<Finished, "errored" | "cost" | "durationMs"> {
  readonly type: "imported";
  /** When it happened, if the file said. */
  readonly at?: number;
  readonly calls: readonly Omit<Called, "type" | "attempt" | "payload">[];
  readonly payload?: {
    readonly context?: JsonObject;
    readonly error?: string;
    /** The payload of each call. */
    readonly calls: readonly Called["payload"][];
    readonly turns?: readonly ImportedTurn[];
  };
}

export interface ImportedTurn {
  readonly input?: JsonObject;
  /** How many of the run's calls came before it. */
  readonly after: number;
  readonly messages: readonly Omit<ChatMessage, "turn">[];
}

export function eventsIn(event: Imported): RunEvent[] {
  const { agent, release, criteria, at, errored, cost, durationMs } = event;
  const { context, error, calls = [] } = event.payload ?? {};
  const attempt = 1;
  return [
    { type: "opened", agent, release, case: event.case, mode: "shadow", criteria, imported: { at } },
    { type: "started", turn: "", payload: context && { context } },
    ...event.calls.map((call, index): Called => ({ type: "called", attempt, payload: calls[index], ...call })),
    { type: "finished", attempt, errored, cost, durationMs, payload: error === undefined ? undefined : { error } },
  ];
}

interface ByPerson {
  readonly by: string;
  readonly payload?: { readonly note: string };
}

export type RunEvent =
  | Opened
  | Started
  | Called
  | Said
  | Finished
  | Imported
  | { readonly type: "assigned"; readonly handler: Handler }
  /** A call came again, and was answered from an earlier action. */
  | { readonly type: "recalled"; readonly attempt: number; readonly request?: number; readonly action: number }
  | { readonly type: "settled"; readonly action: number; readonly ending: Ending; readonly payload?: EndingPayload }
  | { readonly type: "handed_back"; readonly cause: string; readonly blocked?: number }
  /** A live handoff has succeeded. The agent's work is complete, and the case is people's. */
  | { readonly type: "handed_off" }
  | ({ readonly type: "acknowledged" } & ByPerson)
  | ({ readonly type: "answered"; readonly action: number; readonly approved: boolean } & ByPerson)
  | ({ readonly type: "resolved"; readonly action: number; readonly state: "succeeded" | "failed" } & ByPerson)
  | ({ readonly type: "undo"; readonly action: number; readonly state: ActionState } & ByPerson)
  | ({ readonly type: "reviewed"; readonly ruling: Ruling } & ByPerson)
  | ({ readonly type: "erased"; readonly by: string } & Erasure)
  | Tombstone;
