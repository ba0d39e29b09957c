import { type Row, type Statement, selectAll, sql, type Work } from "../stores/store.ts";
import type { EventRow } from "./chain.ts";

/** Something seen in the ledger that was synced to disk, so that only a rollback can take it away. */
export interface Witness {
  /** Gives a row for as long as the ledger has it. */
  readonly query: Statement;
  /** When it was written, by the ledger's clock. */
  readonly at: number;
}

/** A statement that says what it has shown of the ledger. Stores see only the statement. */
export interface Witnessing extends Statement {
  readonly witness?: (rows: readonly Row[]) => Witness | undefined;
}

/** The events of a run that are always synced. Others, such as a tool's ending, may be lost in a crash of the server. */
const SYNCED = /"type":"assigned"|"claim":\{/;

/** A query for rows of `events`. */
export function readingEvents(statement: Statement): Witnessing {
  return { ...statement, witness: (rows) => newestSynced(rows as unknown as readonly EventRow[]) };
}

/** A query for rows of `runs`, with their `id`, `handler` and `at`. */
export function readingAssignment(statement: Statement): Witnessing {
  return {
    ...statement,
    witness(rows) {
      const { id, at } = rows.find((row) => row.handler) ?? {};
      if (!id) return undefined;
      // A handoff changes who the handler is. That there is one never changes.
      return { query: sql("SELECT 1 FROM runs WHERE id = ? AND handler IS NOT NULL", id), at: Number(at) };
    },
  };
}

/** Reads an agent's newest claim and one of the newest assignments, whichever process made them. */
export function* witnessNewest(agent: string): Work<void> {
  const claim: Witnessing = {
    ...sql("SELECT ordinal, action, at FROM claims WHERE agent = ? ORDER BY ordinal DESC LIMIT 1", agent),
    witness([row]) {
      const query = "SELECT 1 FROM claims WHERE agent = ? AND ordinal = ? AND action = ? ORDER BY ordinal";
      return row && { query: sql(query, agent, row.ordinal ?? null, row.action ?? null), at: Number(row.at) };
    },
  };
  yield* selectAll([claim, readingAssignment(sql("SELECT id, handler, at FROM runs ORDER BY id DESC LIMIT 20"))]);
}

function newestSynced(events: readonly EventRow[]): Witness | undefined {
  let newest: EventRow | undefined;
  for (const event of events) {
    if (event.at >= (newest?.at ?? 0) && (event.stream.startsWith("agent/") || SYNCED.test(event.body))) newest = event;
  }
  return newest && eventWitness(newest);
}

/** The hash tells an event from another that has since been written in its place. Only a tombstone leaves a gap. */
export function eventWitness({ stream, seq, hash, at }: EventRow): Witness {
  const query = `SELECT 1 FROM (SELECT seq, hash FROM events WHERE stream = ? AND seq >= ? ORDER BY seq LIMIT 1) found
    WHERE hash = ? OR seq > ?`;
  return { query: sql(query, stream, seq, hash, seq), at };
}
