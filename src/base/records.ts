import type { Json, JsonObject } from "./json.ts";
import type { VerdictCode, VerdictStatus } from "./verdict.ts";
import type { Effect, Finding, Handler, Mode, Outcome, Recheck, Ruling } from "./words.ts";

// What the ledger knows, as the layers above read it. Times are milliseconds since 1970, by the ledger's clock.
// Values that may hold personal data (arguments, results, reasons, notes) are absent once a case is erased.

/** `stopped` is a shadow run that met a kill. `errored` is a shadow run's end; a live one is handed back. */
export type RunStatus = "running" | "completed" | "errored" | "stopped" | "awaiting_approval" | "handed_back";

/** One release's attempt at a case. */
export interface Run {
  readonly id: string;
  readonly agent: string;
  readonly release: string;
  readonly case: string;
  readonly mode: Mode;
  readonly imported: boolean;
  /** The criteria digest that it was recorded under. */
  readonly criteria: string;
  /** For a live run, the ramp step that it belongs to: `Authority.step` when it opened. */
  readonly step?: number;
  /** Imported from a file that gave no time, so `at` is that of the import. */
  readonly undated?: boolean;
  /** When the work began: for an imported run, the time that the file gave. */
  readonly at: number;
  readonly status: RunStatus;
  /** When an unfinished live run is handed back, unless it moves on. */
  readonly dueAt?: number;
  readonly context?: JsonObject;
  /** What the agent was first given. */
  readonly input?: JsonObject;
  readonly error?: string;
  /** Absent, not zero, when nothing was reported. */
  readonly cost?: number;
  readonly tokens?: Tokens;
  readonly durationMs?: number;
  readonly actions: readonly Action[];
  /** Each turn, in the order that they began. */
  readonly conversation: readonly Turn[];
  /** In the order that they were said. */
  readonly messages: readonly ChatMessage[];
  readonly handBack?: HandBack;
  /** The newest ruling. */
  readonly review?: Review;
  readonly erased?: Erasure;
}

/** One step of a conversation, as it was first delivered. */
export interface Turn {
  /** Empty where the caller named none. */
  readonly name: string;
  readonly input?: JsonObject;
  readonly context?: JsonObject;
  /** How many of the run's actions and messages came before it. */
  readonly start: { readonly actions: number; readonly messages: number };
}

export const MESSAGE_ROLES = ["user", "assistant", "system"] as const;

/** Something that was said in a conversation. */
export interface MessageInput {
  readonly role: (typeof MESSAGE_ROLES)[number];
  readonly content: string;
  /** @internal The ids of calls that it came before, where a framework tells of it only after they have been made. */
  readonly precedes?: readonly string[];
}

export interface ChatMessage extends Omit<MessageInput, "precedes"> {
  readonly turn: string;
  /** How many of the run's actions came before it. */
  readonly after: number;
}

/** What is kept of a run once its case is erased. */
export interface Erasure {
  /** The outcome that it then had against each source. */
  readonly outcomes: Readonly<Record<string, Outcome>>;
  /** They were judged under other criteria or effects than the run was recorded with. */
  readonly rejudged?: boolean;
  /** The sources whose prose it had worded otherwise. */
  readonly reworded?: readonly string[];
}

export interface Tokens {
  readonly input: number;
  readonly output: number;
}

/** How an admitted action ended. `running` past its `dueAt` is treated as `unknown`. */
export type ActionState = "running" | "succeeded" | "failed" | "unknown";

/** A keyed digest of each redacted value in some arguments, by its dotted path. */
export type Digests = Readonly<Record<string, string>>;

/**
 * How a call differs from one that the model proposed and made at its first try. `overruled`: the framework's own review
 * step held it back. `edited`: a reviewer wrote it there. `redelivered`: its turn had already completed.
 */
export type Origin = "overruled" | "edited" | "redelivered";

export interface Action {
  /** Also the idempotency key that the tool is given. */
  readonly id: string;
  readonly at: number;
  readonly turn: string;
  /** What rules saw as `context`. Each `runCase` gives its own. */
  readonly context?: JsonObject;
  readonly tool: string;
  /** The effect it was treated as. An unlisted tool counts as a write. */
  readonly effect: Effect;
  /** An object, except on a call that was blocked for its arguments. */
  readonly args?: Json;
  readonly digests?: Digests;
  /** Values from outside the arguments that it was judged on. */
  readonly facts?: JsonObject;
  /** The names of those that code or an import gave. The config worked the others out. */
  readonly givenFacts?: readonly string[];
  /** The tool's `summary` of it. */
  readonly summary?: string;
  readonly origin?: Origin;
  /** A later action stands for this request or proposal. */
  readonly isReplaced?: boolean;
  readonly verdict: VerdictStatus;
  readonly code?: VerdictCode;
  readonly rule?: string;
  readonly reason?: string;
  readonly audits: readonly string[];
  readonly exposure?: number;
  /** A simulated call that would have waited for a person. */
  readonly needsApproval?: boolean;
  /** A shadow read, with no overlay, after a simulated write: it showed a world in which that write never happened. */
  readonly diverged?: boolean;
  /** Absent on a blocked or pending call. */
  readonly state?: ActionState;
  readonly dueAt?: number;
  /** It failed because the tool said so outright (a `ToolRefusal`), not by the `failed` expression. */
  readonly refused?: boolean;
  readonly result?: Json;
  /** The result was too large or not JSON, and was not kept. */
  readonly unrecorded?: boolean;
  readonly error?: string;
  /** On a pending call. */
  readonly approval?: Approval;
  /** On an action that ran by an approval: who gave it. */
  readonly approvedBy?: string;
  /** Who said how an `unknown` action ended. */
  readonly resolvedBy?: string;
  /** The state of its compensation, if one was begun. */
  readonly undo?: ActionState;
}

export interface Approval {
  readonly status: "waiting" | "approved" | "rejected" | "used" | "superseded";
  readonly expiresAt: number;
  readonly by?: string;
}

export interface HandBack {
  readonly at: number;
  /** A halt code, or `errored`, `lease_expired`, `approval_expired`, `handoff` or `handoff_unknown`. */
  readonly cause: string;
  /** The number of the blocked action that ended the run, where that is known. */
  readonly blocked?: number;
  readonly acknowledgedBy?: string;
}

export interface Review {
  readonly at: number;
  readonly by: string;
  readonly ruling: Ruling;
  readonly note?: string;
}

/** A tool and its arguments, as a person used them. */
export interface DecidedAction {
  readonly tool: string;
  readonly args: JsonObject;
  readonly digests?: Digests;
  readonly facts?: JsonObject;
}

/** What one source did on a case. */
export interface Decision {
  readonly source: string;
  readonly at: number;
  /** Absent once the case is erased. */
  readonly actions?: readonly DecidedAction[];
  /** How many older decisions from this source it replaced. */
  readonly replaced: number;
}

/** What the system of record said of one write that `watch` saw. A write not yet judged is `UNCERTAIN`. */
export interface WriteFinding {
  readonly id: string;
  readonly at: number;
  /** The action whose id the write carried as its `Idempotency-Key`. */
  readonly action?: string;
  readonly finding: Finding;
  readonly recheck?: Recheck;
}

/** A run with all that is needed to judge it. */
export interface RunEvidence {
  readonly run: Run;
  /** Who was assigned the case. Nobody was, if it has only been observed or imported. */
  readonly handler?: Handler;
  /** The newest from each source. */
  readonly decisions: readonly Decision[];
  /** The findings that join this run's actions. */
  readonly findings: readonly WriteFinding[];
}

/** The result of an `eval` or a `rehearse`, as recorded for a release. */
export interface Trial {
  readonly kind: "eval" | "rehearsal";
  readonly release: string;
  readonly criteria: string;
  readonly at: number;
  readonly passed: boolean;
  readonly summary: JsonObject;
}
