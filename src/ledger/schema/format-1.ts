import type { Syntax } from "./syntax.ts";

export function format1({ key, clustered }: Syntax): string[] {
  return [
    "CREATE TABLE ledger (id TEXT NOT NULL, format INTEGER NOT NULL)",
    `CREATE TABLE streams (name ${key} PRIMARY KEY, seq INTEGER NOT NULL, hash TEXT NOT NULL) ${clustered}`,
    `CREATE TABLE events (
         stream ${key} NOT NULL, seq INTEGER NOT NULL, at BIGINT NOT NULL, body TEXT NOT NULL, digest TEXT,
         hash TEXT NOT NULL, payload TEXT, PRIMARY KEY (stream, seq))`,

    `CREATE TABLE runs (
         id ${key} PRIMARY KEY, agent TEXT NOT NULL, release TEXT NOT NULL, case_id TEXT NOT NULL, mode TEXT NOT NULL,
         at BIGINT NOT NULL, status TEXT NOT NULL, handler TEXT, due_at BIGINT, queued_at BIGINT) ${clustered}`,
    "CREATE UNIQUE INDEX runs_by_case ON runs (agent, case_id, release)",
    "CREATE INDEX runs_by_release ON runs (agent, release, id)",
    "CREATE INDEX runs_due ON runs (agent, due_at) WHERE due_at IS NOT NULL",
    "CREATE INDEX runs_queued ON runs (agent, queued_at) WHERE queued_at IS NOT NULL",

    `CREATE TABLE actions (
         agent TEXT NOT NULL, at BIGINT NOT NULL, run ${key} NOT NULL, number INTEGER NOT NULL, tool TEXT NOT NULL,
         verdict TEXT NOT NULL, awaits TEXT, PRIMARY KEY (agent, at, run, number)) ${clustered}`,
    "CREATE INDEX actions_by_tool ON actions (agent, tool, at, run, number, verdict)",
    `CREATE INDEX actions_stopped ON actions (agent, verdict, at, run, number, tool)
         WHERE verdict = 'blocked' OR verdict = 'pending'`,
    "CREATE INDEX actions_awaiting ON actions (agent, awaits, at, run, number) WHERE awaits IS NOT NULL",

    `CREATE TABLE claims (
         agent TEXT NOT NULL, ordinal BIGINT NOT NULL, action TEXT NOT NULL, tool TEXT NOT NULL, at BIGINT NOT NULL,
         epoch INTEGER NOT NULL, target TEXT, tally TEXT NOT NULL, PRIMARY KEY (agent, ordinal)) ${clustered}`,
    "CREATE INDEX claims_by_time ON claims (agent, at, ordinal)",
    "CREATE INDEX claims_by_target ON claims (agent, target, action) WHERE target IS NOT NULL",

    `CREATE TABLE writes (
         id ${key} PRIMARY KEY, agent TEXT NOT NULL, at BIGINT NOT NULL, run TEXT, action TEXT, finding TEXT NOT NULL,
         recheck TEXT, found_at BIGINT) ${clustered}`,
    "CREATE INDEX writes_by_run ON writes (agent, run, at)",
    "CREATE INDEX writes_by_time ON writes (agent, at, id)",
    "CREATE INDEX writes_refuted ON writes (agent, found_at) WHERE finding = 'REFUTED'",

    `CREATE TABLE notices (
         id ${key} PRIMARY KEY, agent TEXT NOT NULL, at BIGINT NOT NULL, body TEXT NOT NULL,
         attempts INTEGER NOT NULL DEFAULT 0, send_at BIGINT DEFAULT 0) ${clustered}`,
    "CREATE INDEX notices_unsent ON notices (agent, at) WHERE send_at IS NOT NULL",
  ];
}
