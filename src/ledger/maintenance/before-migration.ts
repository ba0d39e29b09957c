import { type EventRow, type Head, seal } from "../log/chain.ts";
import { insertInto } from "../log/projections.ts";
import type { AnyStream } from "../log/stream.ts";
import { now, select, sql, type Work, write } from "../stores/store.ts";
import { notice } from "../streams/notice.ts";

// All that is done with a ledger of format 1: enough to see whether it is signed, to check a token, and to kill. A
// migration waits for every open transaction and needs the right to alter tables, so a kill must not depend on one.
// The reads use only `events`, which is the same in every format, so a migration may commit in the midst of them.

const AGENT = "agent/";

export function* agentsInEvents(): Work<string[]> {
  const query = "SELECT DISTINCT stream FROM events WHERE stream > ? AND stream < ? ORDER BY stream";
  const rows = yield* select<{ stream: string }>(sql(query, AGENT, "agent0"));
  return rows.map(({ stream }) => stream.slice(AGENT.length));
}

export function* loadFromEvents(stream: AnyStream): Work<void> {
  const rows = yield* select<EventRow>(sql("SELECT * FROM events WHERE stream = ? ORDER BY seq", stream.name));
  stream.rebuild(rows, rows.at(-1));
}

/** The caller holds the agent's lock, which a migration needs, so the answer holds until its transaction ends. */
export function* isFormat1(): Work<boolean> {
  return (yield* select(sql("SELECT 1 FROM ledger WHERE format = 1"))).length > 0;
}

export function* headInFormat1(agent: string): Work<Head | undefined> {
  return (yield* select<Head>(sql("SELECT seq, hash FROM streams WHERE name = ?", AGENT + agent)))[0];
}

/** Appends a kill after `head`, with its notice, and gives the new head. */
export function* killInFormat1(
  ledger: string,
  agent: string,
  head: Head,
  { by, reason }: { readonly by: string; readonly reason?: string },
): Work<Head> {
  const killed = { type: "killed", by, reason };
  const event = seal(AGENT + agent, head, yield* now(), killed);
  const { stream, seq, at, hash } = event;
  const { row } = notice("killed", agent, { ledger, stream, seq, at, previous: head.hash }, { by, reason });
  yield* write(sql(insertInto("events", Object.keys(event)), ...Object.values(event)));
  yield* write(sql("UPDATE streams SET seq = ?, hash = ? WHERE name = ?", seq, hash, stream));
  yield* write(sql(insertInto("notices", Object.keys(row)), ...Object.values(row)));
  return { seq, hash };
}
