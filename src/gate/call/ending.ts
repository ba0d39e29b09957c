import { messageOf, ToolRefusal } from "../../base/errors.ts";
import { isFailure } from "../../base/failed.ts";
import { type Json, toJson } from "../../base/json.ts";
import { redactResult, withoutCredentials, withoutSecrets } from "../../base/redact.ts";
import type { CallScope, ToolSpec } from "../../base/spec.ts";
import type { Ending, EndingPayload } from "../../ledger/streams/run-events.ts";

const ERROR_LENGTH = 2_000;

/** How a tool's body ended, in the words of whoever ran it. */
export type ToolOutcome =
  | { readonly kind: "returned"; readonly result?: Json; readonly unrecorded?: boolean; readonly isError?: boolean }
  /** The tool said that it did nothing. */
  | { readonly kind: "refused"; readonly error?: string; readonly result?: Json }
  | { readonly kind: "threw"; readonly error?: string };

/** A result as it is kept: as it is if it is plain JSON, or else as `JSON.stringify` would have it. */
export function returned(value: unknown): ToolOutcome {
  if (value === undefined) return { kind: "returned" };
  for (const form of [() => value, () => JSON.parse(JSON.stringify(value)) as unknown]) {
    try {
      return { kind: "returned", result: toJson(form(), "result") };
    } catch {
      // The action has happened. A result that cannot be kept must not turn it into an error.
    }
  }
  return { kind: "returned", unrecorded: true };
}

/** An error in the form of a result. Like a throw, it does not say whether anything was done. */
export function returnedError(value: unknown): ToolOutcome {
  return { ...returned(value), kind: "returned", isError: true };
}

export function thrown(error: unknown): ToolOutcome {
  return { kind: error instanceof ToolRefusal ? "refused" : "threw", error: messageOf(error) };
}

/** The redacted values that a text may quote. `unknown`: there are some, and another process was given them. */
export type Secrets = readonly string[] | "unknown";

/** An error's message as the ledger keeps it. */
export function errorText(message: string, secrets: Secrets = []): string {
  if (secrets === "unknown") return "the message is not kept, since it may quote a redacted value";
  return withoutCredentials(withoutSecrets(message, secrets).slice(0, ERROR_LENGTH)).toWellFormed();
}

/** Only a refusal or the `failed` expression means failed. Any other error is `unknown`: a timeout may have paid. */
export function endingOf(
  tool: ToolSpec | undefined,
  scope: CallScope,
  report: ToolOutcome,
  secrets: Secrets,
): { readonly ending: Ending; readonly payload: EndingPayload } {
  const raw = report.kind === "threw" ? undefined : report.result;
  const result =
    raw === undefined || secrets === "unknown" ? undefined : redactResult(raw, tool?.redact ?? [], secrets);
  if (report.kind === "returned") {
    const otherwise = report.isError ? "unknown" : "succeeded";
    const state = isFailure(tool, scope, raw) ? "failed" : otherwise;
    return {
      ending: { state, unrecorded: report.unrecorded || (raw !== undefined && result === undefined) || undefined },
      payload: { result },
    };
  }
  const ending: Ending = report.kind === "refused" ? { state: "failed", refused: true } : { state: "unknown" };
  return { ending, payload: { result, error: report.error && errorText(report.error, secrets) } };
}
