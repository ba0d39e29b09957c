import { type Row, type Statement, sql, type TableSpec } from "../stores/store.ts";

/** Tables that only restate events, so that they can be searched, by their key columns. `verify` rebuilds every row. */
export const PROJECTION_KEYS = {
  runs: ["id"],
  actions: ["agent", "at", "run", "number"],
  claims: ["agent", "ordinal"],
  charges: ["meter", "ordinal"],
  writes: ["id"],
  notices: ["id"],
  stale_marks: ["agent", "id"],
} as const;

export type ProjectionTable = keyof typeof PROJECTION_KEYS;

/** The columns that a later event can change. */
const CHANGING: Readonly<Record<ProjectionTable, readonly string[]>> = {
  runs: ["status", "handler", "due_at", "queued_at"],
  actions: ["awaits"],
  claims: ["target", "sent_target"],
  charges: ["is_released"],
  writes: ["finding", "recheck", "found_at"],
  notices: ["body"],
  stale_marks: [],
};

/** A row as it stands after an event. Every row of one table has the same columns, in the same order. */
export interface Projection {
  readonly table: ProjectionTable;
  readonly row: Row;
}

/** The last state of each row. */
export function latest(projections: readonly Projection[]): readonly Projection[] {
  if (projections.length < 2) return projections;
  const identity = ({ table, row }: Projection): string =>
    `${table}/${PROJECTION_KEYS[table].map((key) => row[key]).join("/")}`;
  return [...new Map(projections.map((projection) => [identity(projection), projection])).values()];
}

const TABLES = new Map<ProjectionTable, TableSpec>();

export function tableOf({ table: name }: Projection): TableSpec {
  const table = TABLES.get(name) ?? { name, key: PROJECTION_KEYS[name], changing: CHANGING[name] };
  TABLES.set(name, table);
  return table;
}

export function insertInto(table: string, columns: readonly string[]): string {
  return `INSERT INTO ${table} (${columns.join(", ")}) VALUES (${columns.map(() => "?").join(", ")})`;
}

/** Finds the stored row that a projection should equal. */
export function lookUp({ table, row }: Projection): Statement {
  const keys = PROJECTION_KEYS[table];
  const where = keys.map((key) => `${key} = ?`).join(" AND ");
  return sql(`SELECT * FROM ${table} WHERE ${where}`, ...keys.map((key) => row[key] ?? null));
}
