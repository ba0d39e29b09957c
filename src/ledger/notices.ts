import { now, select, sql, type Work, write } from "./store.ts";

// `attempts` and `send_at` say how delivery is going. They restate no event, and `verify` leaves them alone.

export interface Notice {
  readonly id: string;
  readonly body: string;
}

const BATCH = 50;
/** Older notices are not sent, so that a webhook added today is not flooded with history. */
const MAX_AGE_MS = 24 * 3_600_000;
/** Longer than one delivery may take, so that two processes do not send the same notice at once. */
const FIRST_PAUSE_MS = 10_000;
const LONGEST_PAUSE_MS = 15 * 60_000;

function* dueNotices(agent: string, limit: number): Work<(Notice & { attempts: number })[]> {
  const at = yield* now();
  const query = `SELECT id, body, attempts FROM notices
    WHERE agent = ? AND at > ? AND send_at IS NOT NULL AND send_at <= ? ORDER BY at LIMIT ?`;
  return yield* select(sql(query, agent, at - MAX_AGE_MS, at, limit));
}

export function* hasUnsentNotices(agent: string): Work<boolean> {
  return (yield* dueNotices(agent, 1)).length > 0;
}

/** Takes notices to send, and books each one's next try beforehand, in case this process dies. */
export function* takeNotices(agent: string): Work<Notice[]> {
  const notices = yield* dueNotices(agent, BATCH);
  for (const { id, attempts } of notices) {
    const sendAt = (yield* now()) + Math.min(FIRST_PAUSE_MS * 2 ** attempts, LONGEST_PAUSE_MS);
    yield* write(sql("UPDATE notices SET attempts = attempts + 1, send_at = ? WHERE id = ?", sendAt, id));
  }
  return notices;
}

export function markSent(ids: readonly string[]): Work<void> {
  return write(sql("UPDATE notices SET send_at = NULL WHERE id IN (?)", ids));
}
