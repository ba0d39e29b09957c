export const VERDICTS = ["allowed", "simulated", "blocked", "pending"] as const;

export type VerdictStatus = (typeof VERDICTS)[number];

/** Codes for a call that was itself wrong. They count against `criteria.blocked`. */
export const FAULT_CODES = [
  "unlisted_tool",
  "invalid_args",
  "denied",
  "expression_failed",
  "invalid_exposure",
  "duplicate",
  "over_limit",
  "too_many_actions",
] as const;

/** Codes for an agent that lacks authority, whatever the call. They end the run. */
export const HALT_CODES = [
  "agent_off",
  "killed",
  "tripwire",
  "not_signed",
  "not_granted",
  "not_live_tool",
  "handed_back",
] as const;

export type FaultCode = (typeof FAULT_CODES)[number];
export type HaltCode = (typeof HALT_CODES)[number];

/** Why a call was blocked or is pending. */
export type VerdictCode =
  FaultCode | HaltCode | "approval_required" | "rejected" | "outside_run" | "ledger_unavailable";

/** The gate's answer to one call, with its reasons. */
export interface Verdict {
  readonly status: VerdictStatus;
  readonly agent: string;
  readonly tool: string;
  /** The model is to be told only that the call was refused; `reason` is for people. */
  readonly mute: boolean;
  readonly code?: VerdictCode;
  /** The rule or tripwire that decided. */
  readonly rule?: string;
  readonly reason?: string;
  /** The `audit` rules that marked the call. */
  readonly audits: readonly string[];
  /** A simulated call that would have waited for a person, had it been live. */
  readonly needsApproval?: boolean;
  /** The action's id in the ledger. For a pending call, this is the id to approve. */
  readonly action?: string;
}

export function isFault(code: string | undefined): code is FaultCode {
  return FAULT_CODES.some((fault) => fault === code);
}

export function isHalt(code: string | undefined): code is HaltCode {
  return HALT_CODES.some((halt) => halt === code);
}
