import type { Reading } from "../../evidence/review-queue.ts";
import type { AssessmentRow } from "../../evidence/stored/row.ts";
import { type PlacedRow, type SumRow, Sums, WHOLE } from "../../evidence/stored/sums.ts";
import { put, select, selectAll, sql, type TableSpec, type Work, write } from "../stores/store.ts";

/** One release's assessments under one digest of the settings. */
export interface AssessmentSet {
  readonly id: number;
  readonly agent: string;
  readonly release: string;
  readonly digest: string;
  /** Each run up to this id has a row or is stale. It is `null` once the set is retired, and its rows are being removed. */
  readonly filled_to: string | null;
  readonly size: number;
  /** It rises with every change, so that a reader can tell that what it has read is out of date. */
  readonly revision: number;
}

/** It sorts after every run's id. */
export const FILLED = "~";

/** So many sets of one release are kept, so that going back to an earlier config costs little. */
const SETS_KEPT = 3;
const REMOVED_AT_ONCE = 1_000;

const SETS: TableSpec = { name: "assessment_sets", key: ["id"] };
const SUMS: TableSpec = {
  name: "assessment_sums",
  key: ["set_id", "span", "cohort", "block"],
  changing: ["first_at", "last_at", "counts"],
};
const ASSESSMENTS: TableSpec = {
  name: "assessments",
  key: ["set_id", "run"],
  changing: [
    "seq",
    "is_left_out",
    "is_running",
    "deadline",
    "is_late",
    "queue",
    "rank",
    "reading",
    "draw",
    "exposed_at",
    "exposures",
    "counts",
  ],
};

export function setsOf(agent: string): Work<AssessmentSet[]> {
  const columns = "id, agent, release, digest, filled_to, size, revision";
  return select<AssessmentSet>(sql(`SELECT ${columns} FROM assessment_sets WHERE agent = ? ORDER BY id`, agent));
}

export type SetKey = Pick<AssessmentSet, "agent" | "release" | "digest">;

export function findSet(sets: readonly AssessmentSet[], { release, digest }: SetKey): AssessmentSet | undefined {
  return sets.find((set) => set.release === release && set.digest === digest && set.filled_to !== null);
}

/** Adds an empty set unless there is one, and retires the release's oldest to make room. */
export function* addSet(key: SetKey, settings: string): Work<void> {
  const sets = yield* setsOf(key.agent);
  if (findSet(sets, key)) return;
  const others = sets.filter(({ release, filled_to }) => release === key.release && filled_to !== null);
  for (const set of others.slice(0, 1 - SETS_KEPT)) yield* reviseSet({ ...set, filled_to: null });
  const [newest] = yield* select<{ id: number | null }>(sql("SELECT max(id) AS id FROM assessment_sets"));
  const row = { id: (newest?.id ?? 0) + 1, ...key, settings, filled_to: "", size: 0, revision: 0 };
  yield* put(SETS, row);
}

export function reviseSet({ id, filled_to, size }: AssessmentSet): Work<void> {
  const update = "UPDATE assessment_sets SET filled_to = ?, size = ?, revision = revision + 1 WHERE id = ?";
  return write(sql(update, filled_to, size, id));
}

/** Removes some of a retired set's rows, or the set itself once it has none. */
export function* shrinkSet({ id }: AssessmentSet): Work<void> {
  for (const table of ["assessments", "stale_assessments"]) {
    const query = `SELECT run FROM ${table} WHERE set_id = ? ORDER BY run LIMIT ?`;
    const last = (yield* select<{ run: string }>(sql(query, id, REMOVED_AT_ONCE))).at(-1);
    if (last) return yield* write(sql(`DELETE FROM ${table} WHERE set_id = ? AND run <= ?`, id, last.run));
  }
  yield* write(sql("DELETE FROM assessment_sums WHERE set_id = ?", id));
  yield* write(sql("DELETE FROM assessment_sets WHERE id = ?", id));
}

export function* rowsOfRuns({ id }: AssessmentSet, runs: readonly string[]): Work<PlacedRow[]> {
  if (runs.length === 0) return [];
  return yield* select<PlacedRow>(sql("SELECT * FROM assessments WHERE set_id = ? AND run IN (?)", id, runs));
}

/** What storing some rows changes. It is worked out from a snapshot, so that the writing takes little time. */
export interface SetChange {
  readonly set: AssessmentSet;
  readonly rows: readonly PlacedRow[];
  readonly sums: readonly SumRow[];
}

export function* planChange(set: AssessmentSet, fresh: readonly AssessmentRow[]): Work<SetChange> {
  const runs = fresh.map(({ run }) => run);
  const replaced = new Map((yield* rowsOfRuns(set, runs)).map((row) => [row.run, row]));
  let { size } = set;
  const rows = fresh.map((row) => ({ ...row, place: replaced.get(row.run)?.place ?? size++ }));
  const sums = new Sums();
  for (const row of replaced.values()) sums.addRow(row, -1);
  for (const row of rows) sums.addRow(row);
  const query = "SELECT * FROM assessment_sums WHERE set_id = ? AND span = ? AND cohort = ? AND block = ?";
  const stored = yield* selectAll<SumRow>(
    sums.keys().map(({ span, cohort, block }) => sql(query, set.id, span, cohort, block)),
  );
  for (const sum of stored.flat()) sums.addSum(sum);
  return { set: { ...set, size }, rows, sums: sums.rows() };
}

/** Stores a change, unless its set has been revised since it was planned. It gives whether it did. */
export function* applyChange({ set, rows, sums }: SetChange): Work<boolean> {
  const unrevised = sql("SELECT 1 FROM assessment_sets WHERE id = ? AND revision = ?", set.id, set.revision);
  if ((yield* select(unrevised)).length === 0) return false;
  for (const row of rows) yield* put(ASSESSMENTS, { set_id: set.id, ...row });
  for (const sum of sums) yield* put(SUMS, { set_id: set.id, ...sum });
  const runs = rows.map(({ run }) => run);
  yield* write(sql("DELETE FROM stale_assessments WHERE set_id = ? AND run IN (?)", set.id, runs));
  yield* reviseSet(set);
  return true;
}

/** The sum of each cohort. */
export function totalsOf({ id }: AssessmentSet): Work<SumRow[]> {
  return select<SumRow>(sql("SELECT * FROM assessment_sums WHERE set_id = ? AND span = ?", id, WHOLE));
}

export function blocksOf({ id }: AssessmentSet, span: number, cohorts: readonly string[]): Work<SumRow[]> {
  const query = "SELECT * FROM assessment_sums WHERE set_id = ? AND span = ? AND cohort IN (?) ORDER BY block, cohort";
  return select<SumRow>(sql(query, id, span, cohorts));
}

const OF_COHORT = "FROM assessments WHERE set_id = ? AND cohort = ? AND is_left_out = 0 ORDER BY at";

/** A cohort's earliest runs and its latest, so many of each. Runs that are left out have no part in this. */
export function* endsOfCohort(
  { id }: AssessmentSet,
  cohort: string,
  limit: number,
): Work<{ run: string; at: number }[]> {
  const queries = ["ASC", "DESC"].map((order) =>
    sql(`SELECT run, at ${OF_COHORT} ${order} LIMIT ?`, id, cohort, limit),
  );
  return (yield* selectAll<{ run: string; at: number }>(queries)).flat();
}

export function rowsOfCohort({ id }: AssessmentSet, cohort: string): Work<PlacedRow[]> {
  return select<PlacedRow>(sql(`SELECT * ${OF_COHORT}`, id, cohort));
}

export function headOfQueue(
  { id }: AssessmentSet,
  queue: string,
  limit: number,
): Work<{ run: string; rank: string }[]> {
  const query = "SELECT run, rank FROM assessments WHERE set_id = ? AND queue = ? ORDER BY rank LIMIT ?";
  return select(sql(query, id, queue, limit));
}

/** The reworded runs of one cohort and reading that have the lowest draws. */
export function firstDrawn(
  { id }: AssessmentSet,
  cohort: string,
  reading: Reading,
  limit: number,
): Work<{ run: string; draw: string }[]> {
  const query =
    "SELECT run, draw FROM assessments WHERE set_id = ? AND cohort = ? AND reading = ? ORDER BY draw LIMIT ?";
  return select(sql(query, id, cohort, reading, limit));
}

export function exposuresAfter({ id }: AssessmentSet, at: number): Work<{ run: string; exposures: string }[]> {
  return select(sql("SELECT run, exposures FROM assessments WHERE set_id = ? AND exposed_at > ?", id, at));
}
