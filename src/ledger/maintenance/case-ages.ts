import type { RunStatus } from "../../base/records.ts";
import type { Ledger } from "../ledger.ts";
import { select, selectAll, sql, type Work } from "../stores/store.ts";
import { DECISIONS } from "../streams/decisions.ts";
import { RUN } from "../streams/run.ts";
import { IS_ERASURE, WRITE } from "../streams/writes.ts";

// What retention needs to know of cases. It folds no stream, so a preview costs little beside the work itself.

const PAGE = 200;

/** What keeps a case open. */
export type OpenReason = "running" | "awaiting_approval" | "unknown_ending" | "unacknowledged";

/** A stream as retention sees it. */
export interface StreamActivity {
  /** The time of its last event, other than an erasure or a tombstone. */
  readonly lastAt: number;
  readonly events: number;
  readonly isErased: boolean;
  readonly isPruned: boolean;
}

/** A case's runs, decisions and watched writes together. */
export interface CaseAge extends StreamActivity {
  readonly id: string;
  readonly runs: readonly string[];
  readonly writes: number;
  readonly open?: OpenReason;
}

interface CaseRun {
  readonly id: string;
  readonly case_id: string;
  readonly status: RunStatus;
  readonly queued_at: number | null;
}

/** Every case of an agent, once, a page to a transaction: those with runs, and then those that have only decisions. */
export async function* pagesOfCases(ledger: Ledger, agent: string): AsyncGenerator<CaseAge[]> {
  const withRuns = "SELECT DISTINCT case_id AS key FROM runs WHERE agent = ? AND case_id > ? ORDER BY case_id LIMIT ?";
  for await (const ids of pagesOfKeys(ledger, "", (after) => select(sql(withRuns, agent, after, PAGE))))
    yield await ledger.read(() => caseAges(agent, ids));

  const prefix = `${DECISIONS.prefix}/${agent}/`;
  // `0` is the character after `/`.
  const end = `${DECISIONS.prefix}/${agent}0`;
  const decided = "SELECT stream AS key FROM streams WHERE stream > ? AND stream < ? ORDER BY stream LIMIT ?";
  for await (const names of pagesOfKeys(ledger, prefix, (after) => select(sql(decided, after, end, PAGE)))) {
    const ids = new Set(names.map((name) => name.slice(prefix.length)));
    yield await ledger.read(function* () {
      for (const run of yield* runsOf(agent, [...ids])) ids.delete(run.case_id);
      return yield* caseAges(agent, [...ids]);
    });
  }
}

/** The ids of an agent's watched writes that joined no action, and so belong to no case. */
export function pagesOfUnjoinedWrites(ledger: Ledger, agent: string): AsyncGenerator<string[]> {
  const query = "SELECT id AS key FROM writes WHERE id > ? AND agent = ? AND run IS NULL ORDER BY id LIMIT ?";
  return pagesOfKeys(ledger, "", (after) => select(sql(query, after, agent, PAGE)));
}

async function* pagesOfKeys(
  ledger: Ledger,
  start: string,
  pageAfter: (key: string) => Work<{ key: string }[]>,
): AsyncGenerator<string[]> {
  for (let after: string | undefined = start; after !== undefined; ) {
    const from: string = after;
    const keys: string[] = (await ledger.read(() => pageAfter(from))).map(({ key }) => key);
    if (keys.length > 0) yield keys;
    after = keys[PAGE - 1];
  }
}

function runsOf(agent: string, ids: readonly string[]): Work<CaseRun[]> {
  const query = "SELECT id, case_id, status, queued_at FROM runs WHERE agent = ? AND case_id IN (?)";
  return select<CaseRun>(sql(query, agent, ids));
}

export function* caseAges(agent: string, ids: readonly string[]): Work<CaseAge[]> {
  if (ids.length === 0) return [];
  const runs = yield* runsOf(agent, ids);
  const runIds = runs.map(({ id }) => id);
  const [writes = [], unsettled = []] = yield* selectAll<{ id: string; run: string }>([
    sql("SELECT id, run FROM writes WHERE agent = ? AND run IN (?)", agent, runIds),
    sql("SELECT run FROM actions WHERE agent = ? AND awaits = 'ending' AND run IN (?)", agent, runIds),
  ]);
  const runsByCase = grouped(runs, (run) => run.case_id);
  const writesByRun = grouped(writes, (write) => write.run);
  const unsettledRuns = new Set(unsettled.map(({ run }) => run));

  const cases = ids.map((id) => {
    const own = runsByCase.get(id) ?? [];
    const runStreams = own.map((run) => `${RUN.prefix}/${run.id}`);
    const writeStreams = own
      .flatMap((run) => writesByRun.get(run.id) ?? [])
      .map((write) => `${WRITE.prefix}/${write.id}`);
    const decisions = `${DECISIONS.prefix}/${agent}/${id}`;
    return {
      id,
      own,
      runStreams,
      decisions,
      writes: writeStreams.length,
      streams: [decisions, ...runStreams, ...writeStreams],
    };
  });
  const activity = yield* activityOf(cases.flatMap(({ streams }) => streams));
  return cases.map((each) => {
    const found = each.streams.flatMap((name) => activity.get(name) ?? []);
    const isErased = activity.get(each.decisions)?.isErased ?? false;
    return {
      id: each.id,
      runs: each.own.map(({ id }) => id),
      writes: each.writes,
      open: each.own.map((run) => openReason(run, unsettledRuns)).find(Boolean),
      lastAt: found.reduce((latest, { lastAt }) => Math.max(latest, lastAt), 0),
      events: found.reduce((sum, { events }) => sum + events, 0),
      isErased,
      isPruned: isErased && each.runStreams.every((name) => activity.get(name)?.isPruned),
    };
  });
}

function openReason({ id, status, queued_at }: CaseRun, unsettled: ReadonlySet<string>): OpenReason | undefined {
  if (status === "running" || status === "awaiting_approval") return status;
  if (unsettled.has(id)) return "unknown_ending";
  return queued_at === null ? undefined : "unacknowledged";
}

const IS_TOMBSTONE = `body LIKE '{"type":"pruned"%'`;

export function* activityOf(streams: readonly string[]): Work<Map<string, StreamActivity>> {
  const query = `SELECT stream, count(*) AS events, max(at) FILTER (WHERE NOT (${IS_ERASURE} OR ${IS_TOMBSTONE})) AS at,
      count(*) FILTER (WHERE ${IS_ERASURE}) AS erasures, count(*) FILTER (WHERE ${IS_TOMBSTONE}) AS tombstones
    FROM events WHERE stream IN (?) GROUP BY stream`;
  type Found = { stream: string; events: number; at: number | null; erasures: number; tombstones: number };
  return new Map(
    (yield* select<Found>(sql(query, streams))).map(({ stream, events, at, erasures, tombstones }) => [
      stream,
      { lastAt: at ?? 0, events, isErased: erasures > 0, isPruned: tombstones > 0 },
    ]),
  );
}

function grouped<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}
