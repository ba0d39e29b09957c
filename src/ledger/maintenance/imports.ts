import { setTimeout as sleep } from "node:timers/promises";
import { agentLock } from "../access.ts";
import type { Ledger } from "../ledger.ts";
import type { Head } from "../log/chain.ts";
import { loadAll } from "../log/stream.ts";
import {
  IMPORT_ID_LENGTH,
  IMPORTS_WITH_RUNS,
  importOfRun,
  removeBatch,
  unpublishedImports,
} from "../queries/imports.ts";
import { type StagedRun, stagedRunsOfCases } from "../queries/runs.ts";
import { type Access, now, select, selectAll, sql, together, type Work, write } from "../stores/store.ts";
import { listAgents } from "../streams/control.ts";
import { DECISIONS, type DecisionStream, loadDecisions } from "../streams/decisions.ts";
import { importStream } from "../streams/imports.ts";
import { RUN } from "../streams/run.ts";

// Removing staged records, for a writer that needs their case or because their import is dead, and checking them.

/** SQLite has no queue for its lock, and a writer that waits for it asks every few milliseconds. */
export const TURN_MS = 5;

/** Staged records are written and removed with no step of the agent under way. */
export function stagingAccess(agent: string): Access {
  return { locks: [agentLock(agent)] };
}

/**
 * Removes what is staged of a case, so that the caller can change the case, and gives whether there was anything. The
 * import then stages the case again, and so comes wholly after the caller, who must hold the case's lock.
 */
export function* displaceCase(ledger: Ledger, agent: string, caseId: string): Work<boolean> {
  const imports = yield* unstage(ledger, agent, [caseId]);
  const note = "INSERT INTO import_displaced (import_id, case_id) VALUES (?, ?) ON CONFLICT DO NOTHING";
  for (const id of imports) yield* write(sql(note, id, caseId));
  return imports.size > 0;
}

/** Removes the staged runs and decisions of cases, and gives the imports that they were of. */
export function* unstage(ledger: Ledger, agent: string, caseIds: readonly string[]): Work<Set<string>> {
  const [runs, decisions] = yield* together(stagedRunsOfCases(agent, caseIds), loadDecisions(ledger, agent, caseIds));
  yield* removeRuns(agent, runs);
  yield* removeDecisions(decisions);
  const imports = [...runs.map(({ id }) => importOfRun(id)), ...decisions.map(({ state }) => state.staged?.import)];
  return new Set(imports.filter((id) => id !== undefined));
}

function* removeRuns(agent: string, runs: readonly StagedRun[]): Work<void> {
  if (runs.length === 0) return;
  yield* removeStreams(runs.map(({ id }) => `${RUN.prefix}/${id}`));
  for (const { id, at } of runs) {
    yield* write(sql("DELETE FROM actions WHERE agent = ? AND at = ? AND run = ?", agent, at, id));
    yield* write(sql("DELETE FROM runs WHERE id = ?", id));
  }
}

/** Every other writer displaces staged events before it appends, so they are always the last of their stream. */
function* removeDecisions(streams: readonly DecisionStream[]): Work<void> {
  yield* removeStreams(streams.filter(({ state }) => state.staged?.seq === 0).map(({ name }) => name));
  for (const { name, state } of streams) {
    if (!state.staged?.seq) continue;
    const { seq, hash } = state.staged;
    yield* write(sql("DELETE FROM events WHERE stream = ? AND seq > ?", name, seq));
    yield* write(sql("UPDATE streams SET seq = ?, hash = ? WHERE stream = ?", seq, hash, name));
  }
}

function* removeStreams(names: readonly string[]): Work<void> {
  if (names.length === 0) return;
  yield* write(sql("DELETE FROM events WHERE stream IN (?)", names));
  yield* write(sql("DELETE FROM streams WHERE stream IN (?)", names));
}

export interface ClearOptions {
  /** An import that has written nothing for this many milliseconds is taken for dead. Should it wake, it is refused. */
  readonly silence?: number;
  /** The most batches to remove. The rest stay hidden until the next call. */
  readonly batches?: number;
}

/** Removes what an agent's failed or dead import staged, a batch at a time. An import that is alive is left alone. */
export async function clearAbandonedImports(
  ledger: Ledger,
  agent: string,
  { silence = 60_000, batches = Number.POSITIVE_INFINITY }: ClearOptions = {},
): Promise<void> {
  let isMore = (await ledger.read(() => abandonedImport(agent, silence))) !== undefined;
  for (let cleared = 0; isMore && cleared < batches; cleared++) {
    await sleep(TURN_MS);
    isMore = await ledger.transact(stagingAccess(agent), () => clearBatch(ledger, agent, silence));
  }
}

function* abandonedImport(agent: string, silence: number): Work<string | undefined> {
  // The distance either way, so that a clock that was set back cannot keep an import alive.
  const query = "SELECT id FROM imports WHERE agent = ? AND (batches IS NULL OR abs(seen_at - ?) > ?)";
  return (yield* select<{ id: string }>(sql(query, agent, yield* now(), silence)))[0]?.id;
}

export function abandon(importId: string): Work<void> {
  return write(sql("UPDATE imports SET batches = NULL WHERE id = ?", importId));
}

/** Gives whether there is more to clear. */
function* clearBatch(ledger: Ledger, agent: string, silence: number): Work<boolean> {
  const id = yield* abandonedImport(agent, silence);
  if (id === undefined) return false;
  const query = "SELECT number, cases FROM import_batches WHERE agent = ? AND import_id = ? ORDER BY number LIMIT 1";
  const [batch] = yield* select<{ number: number; cases: string }>(sql(query, agent, id));
  if (!batch) {
    yield* write(sql("DELETE FROM import_displaced WHERE import_id = ?", id));
    yield* write(sql("DELETE FROM imports WHERE id = ?", id));
    return false;
  }
  yield* abandon(id);
  yield* unstage(ledger, agent, JSON.parse(batch.cases));
  yield* removeBatch(agent, id, batch.number);
  return true;
}

/** How the body of an imported decision begins. The import's id follows. */
const IMPORTED_DECISION = '{"type":"decided","import":"';
const IMPORT_OF_DECISION = `CASE WHEN body LIKE '${IMPORTED_DECISION}%'
  THEN substr(body, ${IMPORTED_DECISION.length + 1}, ${IMPORT_ID_LENGTH}) END`;

/** Heads as they are without staged events, which may yet be removed. A stream that has no others is left out. */
export function* publishedHeads<H extends Head & { readonly name: string }>(heads: readonly H[]): Work<H[]> {
  const unpublished = yield* unpublishedImports();
  if (unpublished.size === 0) return [...heads];
  const query = `SELECT stream, seq, hash, ${IMPORT_OF_DECISION} AS import_id FROM events WHERE stream IN (?) ORDER BY stream, seq`;
  const cases = heads.map(({ name }) => name).filter((name) => name.startsWith(`${DECISIONS.prefix}/`));
  const events = yield* select<Head & { stream: string; import_id: string | null }>(sql(query, cases));
  const last = new Map(
    events
      .filter(({ import_id }) => !unpublished.has(import_id ?? ""))
      .map(({ stream, seq, hash }) => [stream, { seq, hash }]),
  );
  return heads.flatMap((head) => {
    const [prefix, key = ""] = head.name.split("/");
    if (prefix === RUN.prefix && unpublished.has(importOfRun(key) ?? "")) return [];
    if (prefix !== DECISIONS.prefix) return [head];
    return last.has(head.name) ? [{ ...head, ...last.get(head.name) }] : [];
  });
}

/** Holds the table of imports to the events: it may neither hide a published import, nor let another be seen. */
export function* checkImports(ledger: Ledger, report: (problem: string) => void): Work<void> {
  const streams = (yield* listAgents()).map((agent) => importStream(ledger, agent));
  yield* loadAll(streams);
  const published = new Set(streams.flatMap(({ state }) => [...state]));
  const unpublished = yield* unpublishedImports();
  for (const id of unpublished) {
    if (published.has(id)) report(`imports row ${id}: it hides an import that was published`);
  }
  const found = yield* selectAll<{ id: string | null }>([
    IMPORTS_WITH_RUNS,
    sql(`SELECT DISTINCT ${IMPORT_OF_DECISION} AS id FROM events WHERE stream > 'case/' AND stream < 'case0'`),
  ]);
  for (const { id } of found.flat()) {
    if (id !== null && !published.has(id) && !unpublished.has(id))
      report(`imports row ${id}: it is missing, so records count that were never published`);
  }
}
