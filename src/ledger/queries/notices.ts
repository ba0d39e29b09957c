import { now, select, sql, type Work, write } from "../stores/store.ts";

// `attempts` and `send_at` say how delivery is going. They restate no event, and `verify` leaves them alone.

export interface Notice {
  readonly id: string;
  readonly body: string;
}

interface DueNotice extends Notice {
  readonly at: number;
  readonly attempts: number;
}

const BATCH = 50;
/** How much of what came before it a new webhook is told. More would flood it with history. */
const HISTORY_MS = 24 * 3_600_000;
/** Longer than one delivery may take, so that two processes do not send the same notice at once. */
const FIRST_PAUSE_MS = 10_000;
const LONGEST_PAUSE_MS = 15 * 60_000;

const DUE = "agent = ? AND send_at IS NOT NULL AND send_at <= ?";

function* dueNotices(agent: string, limit: number): Work<DueNotice[]> {
  const query = `SELECT id, body, at, attempts FROM notices WHERE ${DUE} ORDER BY at LIMIT ?`;
  return yield* select<DueNotice>(sql(query, agent, yield* now(), limit));
}

export function* hasUnsentNotices(agent: string): Work<boolean> {
  return (yield* dueNotices(agent, 1)).length > 0;
}

/** Takes notices to send, and books each one's next try beforehand, in case this process dies. */
export function* takeNotices(agent: string): Work<Notice[]> {
  const at = yield* now();
  let notices = yield* dueNotices(agent, BATCH);
  if (notices.some((notice) => notice.attempts === 0 && notice.at < at - HISTORY_MS)) {
    yield* dropHistory(agent, at - HISTORY_MS);
    notices = yield* dueNotices(agent, BATCH);
  }
  for (const { id, attempts } of notices) {
    const sendAt = at + Math.min(FIRST_PAUSE_MS * 2 ** attempts, LONGEST_PAUSE_MS);
    yield* write(sql("UPDATE notices SET attempts = attempts + 1, send_at = ? WHERE id = ?", sendAt, id));
  }
  return notices;
}

/** Gives up old notices from before the agent had a webhook, which is before the first that was ever tried. */
function* dropHistory(agent: string, before: number): Work<void> {
  const tried = sql("SELECT min(at) AS at FROM notices WHERE agent = ? AND attempts > 0", agent);
  const [first] = yield* select<{ at: number | null }>(tried);
  const query = "UPDATE notices SET send_at = NULL WHERE agent = ? AND send_at IS NOT NULL AND at < ?";
  yield* write(sql(query, agent, Math.min(before, first?.at ?? before)));
}

/** After a try in which nothing got through. Otherwise each new process would wait on a dead webhook for the backlog. */
export function* postponeNotices(agent: string): Work<void> {
  const until = (yield* now()) + FIRST_PAUSE_MS;
  yield* write(sql(`UPDATE notices SET send_at = ? WHERE ${DUE}`, until, agent, until));
}

export function markSent(ids: readonly string[]): Work<void> {
  return write(sql("UPDATE notices SET send_at = NULL WHERE id IN (?)", ids));
}
