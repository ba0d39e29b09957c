import type { EarlierCall } from "../../base/history.ts";
import type { JsonObject } from "../../base/json.ts";
import type { Action, ChatMessage, Run, Turn } from "../../base/records.ts";
import type { Handler } from "../../base/words.ts";
import type { Charge } from "../../rollout/limits.ts";
import type { Claim, Opened } from "./run-events.ts";

type Mutable<T> = { -readonly [Key in keyof T]: T[Key] };

export interface RecordedAction extends Mutable<Action> {
  readonly number: number;
  readonly attempt: number;
  readonly callId?: string;
  readonly step?: string;
  readonly claim?: Claim;
  readonly charges?: readonly Charge[];
  readonly overLimits?: readonly string[];
  readonly factsDigest?: string;
  readonly approvalExpiry?: number;
  /** The process that ran it has reported how it ended. */
  isSettled: boolean;
}

export interface AttemptState {
  readonly number: number;
  readonly turn: string;
  readonly context: JsonObject;
  isOpen: boolean;
  messagesHeard: number;
  /** How often each message was said in this attempt, and in any delivery of its turn. */
  readonly said: { readonly now: Map<string, number>; readonly ever: Map<string, number> };
  /** The actions that this attempt has made or been answered from. */
  readonly seen: Set<number>;
  /** By `idOf`, the last of those that had an id or a step, and was not a read. */
  readonly lastById: Map<string, number>;
  /** The actions that answered each numbered request. */
  readonly byRequest: Map<number, RecordedAction[]>;
  /** It did or asked for something other than a read, and so is more than a redelivery. */
  isNewWork: boolean;
  /** It found one of its calls in progress elsewhere, so how the run ends is not its to say. */
  isOutrun: boolean;
  isHalted: boolean;
  /** One of its calls had to wait for an approval, or its framework paused. */
  wasPaused: boolean;
}

/** The cause that a run is given when its own handoff has made the case people's. */
export const HANDOFF = "handoff";

/** A run's events, added up. */
export interface RunState extends Mutable<Run> {
  readonly actions: RecordedAction[];
  readonly conversation: Turn[];
  readonly messages: ChatMessage[];
  /** In the order that they ended. */
  readonly history: EarlierCall[];
  /** By name, the latest of `conversation`, and how often each message was said in it. */
  readonly latestTurns: Map<string, { readonly turn: Turn; readonly said: Map<string, number> }>;
  handler?: Handler;
  terms?: Opened["terms"];
  readonly attempts: Map<number, AttemptState>;
  /** Every turn begun, and whether it has completed. */
  readonly turns: Map<string, boolean>;
  /** Turns with work that no attempt has ended. While there is one, the run is running and its lease holds. */
  readonly openTurns: Set<string>;
  /** Turns that have completed, even if another delivery has since opened them again. */
  readonly completedTurns: Set<string>;
  /** Turns of which some attempt had to wait. */
  readonly pausedTurns: Set<string>;
  /** Actions other than reads that were not blocked, by their exact call and by what they act on. */
  readonly byCall: Map<string, RecordedAction[]>;
  readonly byRepeat: Map<string, RecordedAction[]>;
  /** Some of those were recorded in format 1, whose keys are made otherwise. */
  hasFormat1Keys: boolean;
  readonly approvals: RecordedAction[];
  readonly simulated: RecordedAction[];
  /** Proposals that a framework's own review step held back. */
  readonly overruled: RecordedAction[];
  /** Live handoffs that were admitted. */
  readonly handoffs: RecordedAction[];
}

/** The state of a run that has no events. Its `agent` is empty, which no real one is. */
export function emptyRun(id: string): RunState {
  return {
    id,
    agent: "",
    release: "",
    case: "",
    mode: "shadow",
    imported: false,
    criteria: "",
    at: 0,
    status: "running",
    actions: [],
    conversation: [],
    messages: [],
    history: [],
    latestTurns: new Map(),
    attempts: new Map(),
    turns: new Map(),
    openTurns: new Set(),
    completedTurns: new Set(),
    pausedTurns: new Set(),
    byCall: new Map(),
    byRepeat: new Map(),
    hasFormat1Keys: false,
    approvals: [],
    simulated: [],
    overruled: [],
    handoffs: [],
  };
}

/** A call's id together with its step, which tells apart the uses of one id. */
export function idOf({ callId, step }: RecordedAction): string {
  return `${callId ?? ""}\n${step ?? ""}`;
}

/** Whether an attempt only goes over a completed turn again. Whatever befalls it, the case has had its handler. */
export function isRedelivery(run: RunState, attempt: AttemptState): boolean {
  return run.turns.get(attempt.turn) === true && !attempt.isNewWork;
}

/** When the first approval that is still open runs out. */
export function approvalDeadline(run: RunState): number | undefined {
  const deadlines = run.approvals.flatMap(({ approval }) =>
    approval?.status === "waiting" || approval?.status === "approved" ? [approval.expiresAt] : [],
  );
  return deadlines.length > 0 ? Math.min(...deadlines) : undefined;
}
