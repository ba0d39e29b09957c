import { ShadowgateError } from "./errors.ts";
import { kindOf } from "./json.ts";
import { LIMITS } from "./limits.ts";

/** Checks a name that the ledger will keep as a key, such as a case id. Ids are exact: none is trimmed or folded. */
export function checkId(value: unknown, what: string): string {
  if (typeof value !== "string" || value === "") {
    throw new ShadowgateError(
      "invalid_input",
      `${what} must be text, but is ${value === "" ? "empty" : kindOf(value)}`,
    );
  }
  if (value.length > LIMITS.idLength) {
    throw new ShadowgateError("limit_exceeded", `${what} is longer than ${LIMITS.idLength} characters`);
  }
  if (/[\p{Cc}\p{Cs}]/u.test(value)) {
    throw new ShadowgateError("invalid_input", `${what} ${JSON.stringify(value)} has a control character`);
  }
  return value;
}

/** Any text made safe to keep as a key. For names that a model chose, which are recorded and never refused. */
export function asId(text: string): string {
  return text.slice(0, LIMITS.idLength).replace(/[\p{Cc}\p{Cs}]/gu, "\uFFFD");
}
