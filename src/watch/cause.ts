import { messageOf } from "../base/errors.ts";
import { withoutCredentials } from "../base/redact.ts";

/** An error as a reason may quote it. */
export function causeOf(error: unknown): string {
  return withoutCredentials(messageOf(error)).slice(0, 300);
}
