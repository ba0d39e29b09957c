import { canonical } from "../base/digest.ts";
import type { Intent, Reply } from "./facts.ts";

/** What tells one try at a write from another. */
export interface Attempt {
  /** From `askOf`. */
  readonly ask: string;
  /** A digest of the body and the `Idempotency-Key`. */
  readonly fingerprint: string;
  /** Absent while it is under way. */
  readonly reply?: Reply;
}

/** The same for two requests that ask for the same changes. */
export function askOf({ expected }: Intent): string {
  return canonical(expected.map(({ table, change, key, values }) => [table, change, key, values]));
}

/** The same for two requests about one record, whose latest write alone can be retried. Inserts make their own. */
export function subjectOf(intent: Intent): string {
  const [first] = intent.expected;
  return first && first.change !== "insert" && first.key.length > 0
    ? canonical([first.table, first.key])
    : askOf(intent);
}

/**
 * Whether a write tries again what an earlier one tried. Without word of success, asking for the same changes is a
 * retry even under a new key, which is just how a payment is made twice. After it, only the very same request is.
 */
export function isRetry(earlier: Attempt, later: Attempt): boolean {
  if (earlier.ask !== later.ask) return false;
  return earlier.fingerprint === later.fingerprint || earlier.reply === "unknown";
}

/** One success is the episode's, and it was refused only if every try was. */
export function replyOfAll(replies: readonly Reply[]): Reply {
  if (replies.includes("accepted")) return "accepted";
  return replies.includes("unknown") ? "unknown" : "refused";
}
