import type { Syntax } from "./syntax.ts";

/** The tables of imports in progress, by their key columns. No event restates their rows. */
export const IMPORT_TABLE_KEYS = {
  imports: ["id"],
  import_batches: ["agent", "import_id", "number"],
  import_displaced: ["import_id", "case_id"],
} as const;

export function importTables({ key, clustered }: Syntax): string[] {
  return [
    // An import has a row until it is published or cleared away. `batches` is null once it can no longer be published.
    `CREATE TABLE imports (id ${key} PRIMARY KEY, agent TEXT NOT NULL, batches INTEGER, seen_at BIGINT NOT NULL) ${clustered}`,
    // The cases that each transaction of an import wrote to, as a JSON list.
    `CREATE TABLE import_batches (
         agent TEXT NOT NULL, import_id ${key} NOT NULL, number INTEGER NOT NULL, cases TEXT NOT NULL,
         PRIMARY KEY (agent, import_id, number))`,
    // The cases whose staged records another writer removed, and which the import must therefore stage again.
    `CREATE TABLE import_displaced (
         import_id ${key} NOT NULL, case_id ${key} NOT NULL, PRIMARY KEY (import_id, case_id)) ${clustered}`,
  ];
}
