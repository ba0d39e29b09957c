import { type Statement, select, sql, type Work, write } from "../store.ts";

export interface Column {
  readonly table: string;
  readonly column: string;
}

/** Where a case's data may be. The planner's statistics quote a column's values, and keep them after they are erased. */
export const PRIVATE_COLUMNS: readonly Column[] = [
  { table: "events", column: "payload" },
  { table: "notices", column: "body" },
];

export function neverSample({ table, column }: Column): Statement {
  return sql(`ALTER TABLE ${table} ALTER ${column} SET STATISTICS 0`);
}

/** Drops a column's statistics, if it has any, and stops the server from gathering more. */
export function* dropStatistics(wanted: Column): Work<void> {
  const { table, column } = wanted;
  const found = yield* select(
    sql(
      "SELECT 1 FROM pg_stats WHERE schemaname = current_setting('shadowgate.schema') AND tablename = ? AND attname = ?",
      table,
      column,
    ),
  );
  if (found.length === 0) return;
  // ANALYZE leaves the old statistics of a column that it skips. Restating the type drops them, and rewrites no row.
  yield* write(sql(`ALTER TABLE ${table} ALTER ${column} TYPE TEXT`));
  yield* write(neverSample(wanted));
}
