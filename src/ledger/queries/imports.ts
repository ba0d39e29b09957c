import { randomInt } from "node:crypto";
import { select, sql, type Work, write } from "../stores/store.ts";

// An import writes its runs and decisions where they will stay. They are *staged*, and hidden from every reader, for as
// long as the import has a row in `imports`. A decision names its import, and a run's id begins with its import's id.

export const IMPORT_ID_LENGTH = 15;
/** The tenth character of an import's id. `newId` never puts it there, so no other run has such a beginning. */
const MARK = "z";

export function newImportId(at: number): string {
  return base36(at, 9) + MARK + base36(randomInt(36 ** 5), 5);
}

/** The runs of an import sort in the order of their numbers. */
export function importedRunId(importId: string, number: number): string {
  return importId + base36(number, 6);
}

function base36(value: number, digits: number): string {
  return value.toString(36).padStart(digits, "0");
}

/** The id of the import that a run came from, if one staged it. */
export function importOfRun(runId: string): string | undefined {
  return runId[9] === MARK ? runId.slice(0, IMPORT_ID_LENGTH) : undefined;
}

/** A query for the `id` of every import that has a run in the ledger. */
export const IMPORTS_WITH_RUNS = sql(
  `SELECT DISTINCT substr(id, 1, ${IMPORT_ID_LENGTH}) AS id FROM runs WHERE substr(id, 10, 1) = '${MARK}'`,
);

/**
 * SQL for whether the run whose id is in a column may be seen. PostgreSQL would turn `NOT EXISTS` into a join, and then
 * read a whole table to give one page of it.
 */
export function isPublished(column: string): string {
  return `(substr(${column}, 1, ${IMPORT_ID_LENGTH}) NOT IN (SELECT imports.id FROM imports))`;
}

/** The ids of the imports that are not published, of every agent. */
export function* unpublishedImports(): Work<Set<string>> {
  return new Set((yield* select<{ id: string }>(sql("SELECT id FROM imports"))).map(({ id }) => id));
}

export interface ImportedCases {
  readonly cases: string[];
  /** Takes the batch off the list. */
  done(): Work<void>;
}

/** One batch of the cases that published imports have changed, and whose assessments have yet to follow. */
export function* nextImportedCases(agent: string): Work<ImportedCases | undefined> {
  const query = `SELECT import_id, number, cases FROM import_batches WHERE agent = ? AND ${isPublished("import_id")}
    ORDER BY import_id, number LIMIT 1`;
  const [batch] = yield* select<{ import_id: string; number: number; cases: string }>(sql(query, agent));
  return batch && { cases: JSON.parse(batch.cases), done: () => removeBatch(agent, batch.import_id, batch.number) };
}

export function removeBatch(agent: string, importId: string, number: number): Work<void> {
  return write(
    sql("DELETE FROM import_batches WHERE agent = ? AND import_id = ? AND number = ?", agent, importId, number),
  );
}
