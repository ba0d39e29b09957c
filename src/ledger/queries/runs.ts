import { ShadowgateError } from "../../base/errors.ts";
import type { RunStatus } from "../../base/records.ts";
import type { Handler, Mode } from "../../base/words.ts";
import type { Ledger } from "../ledger.ts";
import { parseId } from "../log/ids.ts";
import { loadAll } from "../log/stream.ts";
import { readingAssignment } from "../log/witness.ts";
import { count, select, sql, type Work } from "../stores/store.ts";
import { type RunStream, runStream } from "../streams/run.ts";
import type { RecordedAction, RunState } from "../streams/run-state.ts";
import { importOfRun, isPublished, unpublishedImports } from "./imports.ts";

/** A run as the `runs` table has it. */
export interface RunRow {
  readonly id: string;
  readonly release: string;
  readonly case_id: string;
  readonly mode: Mode;
  readonly status: RunStatus;
  readonly at: number;
  /** Set on the one run of a case that assigned it. */
  readonly handler: Handler | null;
}

const COLUMNS = "id, release, case_id, mode, status, handler, at";
const PUBLISHED = isPublished("runs.id");
/** For queries that no imported run can answer. */
const RUN_ROWS = `SELECT ${COLUMNS} FROM runs`;
const PUBLISHED_ROWS = `${RUN_ROWS} WHERE ${PUBLISHED}`;

/**
 * While the table is new, PostgreSQL would answer a plain `case_id = ?` from `runs_by_release`, reading all of the
 * agent's runs. Only `runs_by_case` can give a range in this order.
 */
const OF_CASE = "case_id BETWEEN ? AND ? ORDER BY case_id";

/** Every release's run of a case. */
export function* runsOfCase(agent: string, caseId: string): Work<RunRow[]> {
  return (yield* runsAndStagedOfCase(agent, caseId)).runs;
}

/** Also the releases of which an import has staged a run. `displaceCase` must remove that before they run the case. */
export function* runsAndStagedOfCase(agent: string, caseId: string): Work<{ runs: RunRow[]; staged: string[] }> {
  const query = `SELECT ${COLUMNS}, CASE WHEN ${PUBLISHED} THEN 0 ELSE 1 END AS staged FROM runs
    WHERE agent = ? AND ${OF_CASE}`;
  const rows = yield* select<RunRow & { staged: number }>(readingAssignment(sql(query, agent, caseId, caseId)));
  return {
    runs: rows.filter(({ staged }) => !staged),
    staged: rows.filter(({ staged }) => staged).map(({ release }) => release),
  };
}

export interface StagedRun {
  readonly id: string;
  readonly at: number;
}

export function* stagedRunsOfCases(agent: string, caseIds: readonly string[]): Work<StagedRun[]> {
  const query = `SELECT id, at FROM runs WHERE NOT ${PUBLISHED} AND agent = ?`;
  const [first = ""] = caseIds;
  // A step of the gate asks of one case, and must not depend on the planner's statistics.
  return yield* select<StagedRun>(
    caseIds.length === 1
      ? sql(`${query} AND ${OF_CASE}`, agent, first, first)
      : sql(`${query} AND case_id IN (?)`, agent, caseIds),
  );
}

export function* runsOfCases(agent: string, caseIds: readonly string[]): Work<RunRow[]> {
  return yield* select<RunRow>(sql(`${PUBLISHED_ROWS} AND agent = ? AND case_id IN (?)`, agent, caseIds));
}

export type BriefRunRow = Pick<RunRow, "id" | "release" | "handler" | "status">;

/** The runs of each of these cases that has any. */
export function* runsByCase(agent: string, caseIds: readonly string[]): Work<Map<string, BriefRunRow[]>> {
  const query = `SELECT case_id, id, release, handler, status FROM runs WHERE agent = ? AND case_id IN (?) AND ${PUBLISHED}`;
  const runs = new Map<string, BriefRunRow[]>();
  for (const row of yield* select<BriefRunRow & Pick<RunRow, "case_id">>(sql(query, agent, caseIds)))
    runs.set(row.case_id, [...(runs.get(row.case_id) ?? []), row]);
  return runs;
}

/** A page of the cases of which any release has a shadow run. */
export function* casesWithRuns(agent: string, afterId: string, limit: number): Work<string[]> {
  const query = `SELECT DISTINCT case_id FROM runs WHERE agent = ? AND case_id > ? AND mode = 'shadow' AND ${PUBLISHED}
    ORDER BY case_id LIMIT ?`;
  return (yield* select<Pick<RunRow, "case_id">>(sql(query, agent, afterId, limit))).map((row) => row.case_id);
}

/** A page of a release's runs, oldest first. */
export function* runsOfRelease(agent: string, release: string, afterId: string, limit: number): Work<RunRow[]> {
  const query = `${PUBLISHED_ROWS} AND agent = ? AND release = ? AND id > ? ORDER BY id LIMIT ?`;
  return yield* select<RunRow>(sql(query, agent, release, afterId, limit));
}

/** Who has a case now, given all its runs. Nobody has, if it was only observed or imported. */
export function handlerOf(runs: readonly Pick<RunRow, "handler" | "status">[]): Handler | undefined {
  const assigning = runs.find(({ handler }) => handler);
  return assigning?.status === "handed_back" ? "people" : (assigning?.handler ?? undefined);
}

export function* loadRuns(ledger: Ledger, ids: readonly string[]): Work<RunStream[]> {
  const streams = ids.map((id) => runStream(ledger, id));
  yield* loadAll(streams);
  return streams;
}

/** The run that a run's or an action's id names. Another agent's run is not found. */
export function* findRun(ledger: Ledger, agent: string, id: string): Work<RunStream> {
  const run = parseId(id)?.run;
  const [stream] = yield* loadRuns(ledger, run === undefined ? [] : [run]);
  const importId = importOfRun(id);
  const isStaged = importId !== undefined && (yield* unpublishedImports()).has(importId);
  if (stream?.state.agent === agent && !isStaged) return stream;
  throw new ShadowgateError("not_found", `\`${agent}\` has no run or action with the id \`${id}\``, {
    help:
      run === undefined
        ? "a case's id will not do: `shadowgate actions --case ID` lists the ids of its actions"
        : undefined,
  });
}

export function findAction(run: RunState, id: string): RecordedAction {
  const action = run.actions[(parseId(id)?.number ?? 0) - 1];
  if (action?.id === id) return action;
  throw new ShadowgateError("not_found", `there is no action with the id \`${id}\``, {
    help: "an action's id ends in its number, such as `.2`",
  });
}

export interface RunCount {
  readonly release: string;
  readonly runs: number;
}

export function* countRuns(agent: string): Work<RunCount[]> {
  return yield* select<RunCount>(
    sql(`SELECT release, count(*) AS runs FROM runs WHERE agent = ? AND ${PUBLISHED} GROUP BY release`, agent),
  );
}

/** When a release's newest run was recorded or, if it was imported, happened. */
export function* lastRunAt(agent: string, release: string): Work<number | undefined> {
  const query = `SELECT at FROM runs WHERE agent = ? AND release = ? AND ${PUBLISHED} ORDER BY id DESC LIMIT 1`;
  return (yield* select<{ at: number }>(sql(query, agent, release)))[0]?.at;
}

/** Live runs that have outlived their lease or their approval. */
export function* overdueRuns(agent: string, at: number, limit: number): Work<RunRow[]> {
  return yield* select<RunRow>(
    sql(`${RUN_ROWS} WHERE agent = ? AND due_at <= ? ORDER BY due_at LIMIT ?`, agent, at, limit),
  );
}

/** Hand-backs that nobody has acknowledged, oldest first. */
export function* queuedRuns(agent: string, limit: number): Work<RunRow[]> {
  const query = `${RUN_ROWS} WHERE agent = ? AND queued_at IS NOT NULL ORDER BY queued_at LIMIT ?`;
  return yield* select<RunRow>(sql(query, agent, limit));
}

export function countQueued(agent: string): Work<number> {
  return count("runs WHERE agent = ? AND queued_at IS NOT NULL", agent);
}
