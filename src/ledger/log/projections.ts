import { type Row, type Statement, sql } from "../stores/store.ts";

/** Tables that only restate events, so that they can be searched, by their key columns. `verify` rebuilds every row. */
export const PROJECTION_KEYS = {
  runs: ["id"],
  actions: ["agent", "at", "run", "number"],
  claims: ["agent", "ordinal"],
  writes: ["id"],
  notices: ["id"],
} as const;

export type ProjectionTable = keyof typeof PROJECTION_KEYS;

/** The columns that a later event can change. To set any other, even to its own value, would rewrite its indexes. */
const CHANGING: Readonly<Record<ProjectionTable, readonly string[]>> = {
  runs: ["status", "handler", "due_at", "queued_at"],
  actions: ["awaits"],
  claims: ["target"],
  writes: ["finding", "recheck", "found_at"],
  notices: ["body"],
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

const UPSERTS = new Map<ProjectionTable, string>();

export function upsert({ table, row }: Projection): Statement {
  let text = UPSERTS.get(table);
  if (text === undefined) {
    const keys = PROJECTION_KEYS[table].join(", ");
    const changes = CHANGING[table].map((column) => `${column} = excluded.${column}`).join(", ");
    text = `${insertInto(table, Object.keys(row))} ON CONFLICT (${keys}) DO UPDATE SET ${changes}`;
    UPSERTS.set(table, text);
  }
  return { sql: text, values: Object.values(row) };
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
