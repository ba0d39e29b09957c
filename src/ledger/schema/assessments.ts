import type { Syntax } from "./syntax.ts";

/** All of these begin empty and hold nothing that events do not, so a ledger without their rows is whole. */
export function assessmentTables({ key, clustered }: Syntax): string[] {
  return [
    `CREATE TABLE stale_marks (
         agent TEXT NOT NULL, id ${key} NOT NULL, case_id TEXT, run ${key}, PRIMARY KEY (agent, id)) ${clustered}`,

    `CREATE TABLE assessment_sets (
         id INTEGER PRIMARY KEY, agent TEXT NOT NULL, release TEXT NOT NULL, digest TEXT NOT NULL,
         settings TEXT NOT NULL, filled_to ${key}, size BIGINT NOT NULL, revision BIGINT NOT NULL)`,

    `CREATE TABLE assessments (
         set_id INTEGER NOT NULL, run ${key} NOT NULL, seq INTEGER NOT NULL, cohort ${key} NOT NULL,
         place BIGINT NOT NULL, at BIGINT NOT NULL, is_left_out INTEGER NOT NULL, is_running INTEGER NOT NULL,
         deadline BIGINT, is_late INTEGER NOT NULL, queue ${key}, rank ${key}, reading ${key}, draw ${key},
         exposed_at BIGINT, exposures TEXT, counts TEXT NOT NULL, PRIMARY KEY (set_id, run)) ${clustered}`,
    "CREATE INDEX assessments_by_time ON assessments (set_id, cohort, at) WHERE is_left_out = 0",
    "CREATE INDEX assessments_running ON assessments (set_id, run, seq) WHERE is_running = 1",
    "CREATE INDEX assessments_due ON assessments (set_id, is_late, deadline) WHERE deadline IS NOT NULL",
    "CREATE INDEX assessments_queued ON assessments (set_id, queue, rank) WHERE queue IS NOT NULL",
    "CREATE INDEX assessments_drawn ON assessments (set_id, cohort, reading, draw) WHERE reading IS NOT NULL",
    "CREATE INDEX assessments_exposed ON assessments (set_id, exposed_at) WHERE exposed_at IS NOT NULL",

    `CREATE TABLE assessment_sums (
         set_id INTEGER NOT NULL, span INTEGER NOT NULL, cohort ${key} NOT NULL, block INTEGER NOT NULL,
         first_at BIGINT NOT NULL, last_at BIGINT NOT NULL, counts TEXT NOT NULL,
         PRIMARY KEY (set_id, span, cohort, block)) ${clustered}`,

    `CREATE TABLE stale_assessments (
         set_id INTEGER NOT NULL, run ${key} NOT NULL, PRIMARY KEY (set_id, run)) ${clustered}`,
  ];
}
