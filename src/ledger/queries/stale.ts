import { put, select, selectAll, sql, type TableSpec, type Work, write } from "../stores/store.ts";
import { RUN } from "../streams/run.ts";
import { type AssessmentSet, reviseSet } from "./assessments.ts";
import { isPublished, nextImportedCases } from "./imports.ts";

// A writer knows nothing of configs, so it only marks a case, and an import only lists its cases. The next reader passes the mark on to each set that holds a
// run of the case, and each set's own readers reassess those runs.

const MARKS_AT_ONCE = 500;
const STALE_ASSESSMENTS: TableSpec = { name: "stale_assessments", key: ["set_id", "run"], changing: [] };

export interface StaleCases {
  readonly cases: readonly string[];
  /** There may be others. */
  readonly hasMore: boolean;
  /** Removes these marks, and no later ones. */
  done(): Work<void>;
}

interface Mark {
  readonly id: string;
  readonly case_id: string;
}

function marksAfter(agent: string, id: string): Work<Mark[]> {
  const query = `SELECT id, coalesce(case_id, (SELECT case_id FROM runs WHERE runs.id = stale_marks.run)) AS case_id
    FROM stale_marks WHERE agent = ? AND id > ? ORDER BY id LIMIT ?`;
  return select<Mark>(sql(query, agent, id, MARKS_AT_ONCE));
}

/** Some of the cases that have changed, and that the agent's sets have yet to hear of. */
export function* nextStaleCases(agent: string): Work<StaleCases | undefined> {
  const imported = yield* nextImportedCases(agent);
  if (imported) return { ...imported, hasMore: true };
  const marks = yield* marksAfter(agent, "");
  if (marks.length === 0) return undefined;
  const ids = marks.map(({ id }) => id);
  return {
    cases: [...new Set(marks.map((mark) => mark.case_id))],
    hasMore: marks.length === MARKS_AT_ONCE,
    done: () => write(sql("DELETE FROM stale_marks WHERE agent = ? AND id IN (?)", agent, ids)),
  };
}

interface ImportBatch {
  readonly import_id: string;
  readonly number: number;
  readonly cases: string;
}

const BEFORE_ALL: ImportBatch = { import_id: "", number: 0, cases: "[]" };

/** All of those cases, unless there are more than `limit`. */
export function* allStaleCases(agent: string, limit: number): Work<Set<string> | undefined> {
  const cases = new Set<string>();
  for (let after: string | undefined = ""; after !== undefined && cases.size <= limit; ) {
    const marks: Mark[] = yield* marksAfter(agent, after);
    for (const mark of marks) cases.add(mark.case_id);
    after = marks[MARKS_AT_ONCE - 1]?.id;
  }
  const query = `SELECT import_id, number, cases FROM import_batches
    WHERE agent = ? AND (import_id, number) > (?, ?) AND ${isPublished("import_id")} ORDER BY import_id, number LIMIT 1`;
  for (let batch: ImportBatch | undefined = BEFORE_ALL; batch && cases.size <= limit; ) {
    [batch] = yield* select<ImportBatch>(sql(query, agent, batch.import_id, batch.number));
    for (const id of JSON.parse(batch?.cases ?? "[]") as string[]) cases.add(id);
  }
  return cases.size <= limit ? cases : undefined;
}

/** Runs that the set has yet to reach need no mark. The revision stops a reader that has already read one of them. */
export function* markRuns(set: AssessmentSet, runs: readonly string[]): Work<void> {
  if (set.filled_to === null || runs.length === 0) return;
  for (const run of runs) if (run <= set.filled_to) yield* put(STALE_ASSESSMENTS, { set_id: set.id, run });
  yield* reviseSet(set);
}

const MARKED = "SELECT run FROM stale_assessments WHERE set_id = ? ORDER BY run LIMIT ?";
const MOVED_ON = `SELECT run FROM assessments WHERE set_id = ? AND is_running = 1 AND run > ?
  AND seq < (SELECT max(seq) FROM events WHERE stream = '${RUN.prefix}/' || assessments.run) ORDER BY run LIMIT ?`;
const NOW_LATE = "SELECT run FROM assessments WHERE set_id = ? AND is_late = 0 AND deadline <= ? LIMIT ?";
const CLOCK_SET_BACK = "SELECT run FROM assessments WHERE set_id = ? AND is_late = 1 AND deadline > ? LIMIT ?";

/**
 * The runs whose rows in a set are out of date, oldest first: all of them, or else at least `limit`. Running runs up to
 * the id `watchedAfter` are not looked at.
 */
export function* staleRuns({ id }: AssessmentSet, now: number, limit: number, watchedAfter = ""): Work<string[]> {
  const found = yield* selectAll<{ run: string }>([
    sql(MARKED, id, limit),
    sql(MOVED_ON, id, watchedAfter, limit),
    sql(NOW_LATE, id, now, limit),
    sql(CLOCK_SET_BACK, id, now, limit),
  ]);
  return [...new Set(found.flat().map(({ run }) => run))].sort();
}

/** Which of these runs a set has been told are stale. */
export function* markedAmong({ id }: AssessmentSet, runs: readonly string[]): Work<Set<string>> {
  const query = sql("SELECT run FROM stale_assessments WHERE set_id = ? AND run IN (?)", id, runs);
  return new Set((yield* select<{ run: string }>(query)).map(({ run }) => run));
}
