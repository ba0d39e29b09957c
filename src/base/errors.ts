import type { Verdict, VerdictCode } from "./verdict.ts";

/** Stable codes. Each has a row in docs/errors.md. */
export type ErrorCode =
  | VerdictCode
  // The same call came again, and its first attempt has no result to give.
  | "in_progress"
  | "unknown_outcome"
  | "result_unavailable"
  // What the user gave cannot be used.
  | "invalid_config"
  | "invalid_input"
  | "limit_exceeded"
  | "not_found"
  | "missing_dependency"
  // The request is well formed, and the answer is no.
  | "refused"
  // The server does not know the token, or the token may not do this.
  | "unauthenticated"
  | "forbidden"
  // An MCP server crashed, could not be reached or wrote something else than MCP.
  | "server_failed"
  // The ledger cannot be trusted or understood.
  | "ledger_corrupt"
  | "ledger_too_new"
  | "ledger_too_old";

export interface ErrorDetails {
  /** Where the cause is, such as `shadowgate.yaml:14:16`. */
  readonly place?: string;
  /** What to do about it. */
  readonly help?: string;
  readonly verdict?: Verdict;
  readonly cause?: unknown;
}

/** Every error that Shadowgate raises on purpose. Branch on `code`; messages may be reworded. */
export class ShadowgateError extends Error {
  override readonly name = "ShadowgateError";
  readonly code: ErrorCode;
  /** The message without its place and help. */
  readonly problem: string;
  readonly place: string | undefined;
  readonly help: string | undefined;
  /** Set when a tool call was blocked or is pending. */
  readonly verdict: Verdict | undefined;

  constructor(code: ErrorCode, problem: string, { place, help, verdict, cause }: ErrorDetails = {}) {
    super(`${place ? `${place}  ` : ""}${problem}${help ? `\nhelp: ${help}` : ""}`, cause ? { cause } : undefined);
    this.code = code;
    this.problem = problem;
    this.place = place;
    this.help = help;
    this.verdict = verdict;
  }
}

/**
 * Throw this from a tool to say "refused, and nothing was done", so that the action may be tried again.
 * Any other error leaves a live action `unknown`: a timeout may still have paid.
 *
 * @example
 * if (order.refunded) throw new ToolRefusal("this order is already refunded");
 */
export class ToolRefusal extends Error {
  override readonly name = "ToolRefusal";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || error.name : String(error);
}

/** Runs `read`, and gives its error a place if it has none. */
export function at<Value>(place: string, read: () => Value): Value {
  try {
    return read();
  } catch (error) {
    throw placed(place, error);
  }
}

export function placed(place: string, error: unknown): unknown {
  if (!(error instanceof ShadowgateError) || error.place) return error;
  return new ShadowgateError(error.code, error.problem, { place, help: error.help });
}
