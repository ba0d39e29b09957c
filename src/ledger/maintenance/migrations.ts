import { ShadowgateError } from "../../base/errors.ts";
import { neverSample, PRIVATE_COLUMNS } from "../stores/postgres/statistics.ts";
import { type Store, select, sql, type Work, write } from "../stores/store.ts";

type Migration = (dialect: Store["dialect"]) => readonly string[];

/** Format N is the result of the first N migrations. A released migration is never edited: add another. */
const MIGRATIONS: readonly Migration[] = [
  (dialect) => {
    const clustered = dialect === "sqlite" ? "WITHOUT ROWID" : "";
    // Keys sort by their bytes in both stores, whatever the database's locale.
    const key = dialect === "sqlite" ? "TEXT" : 'TEXT COLLATE "C"';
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
  },
];

export const FORMAT = MIGRATIONS.length;

export interface Header {
  readonly id: string;
  readonly format: number;
}

const TABLE_NAMES = {
  sqlite: "SELECT name FROM sqlite_master WHERE type = 'table'",
  postgres: "SELECT tablename AS name FROM pg_tables WHERE schemaname = current_setting('shadowgate.schema')",
};

/** The ledger's id and format, or nothing if the store is empty. */
export function* readHeader(dialect: Store["dialect"], location: string): Work<Header | undefined> {
  const tables = yield* select<{ name: string }>(sql(TABLE_NAMES[dialect]));
  if (tables.length === 0) return undefined;
  const isLedger = ["ledger", "streams"].every((table) => tables.some(({ name }) => name === table));
  if (!isLedger) throw new ShadowgateError("invalid_input", `${location} is a database, but not a Shadowgate ledger`);
  const [header, extra] = yield* select<Header>(sql("SELECT id, format FROM ledger"));
  if (!header || extra || !(header.format >= 1)) {
    throw new ShadowgateError("ledger_corrupt", `the ledger ${location} has no valid header`);
  }
  if (header.format > FORMAT) {
    throw new ShadowgateError("ledger_too_new", `the ledger ${location} has format ${header.format}`, {
      help: `this version of Shadowgate reads formats up to ${FORMAT}: upgrade it`,
    });
  }
  return header;
}

/** Brings a store to the current format. An empty one becomes a ledger with the given id. */
export function* migrate(dialect: Store["dialect"], location: string, newId: string): Work<Header> {
  const header = yield* readHeader(dialect, location);
  if (!header && dialect === "postgres") yield* createSchema();
  for (const migration of MIGRATIONS.slice(header?.format ?? 0)) {
    for (const statement of migration(dialect)) yield* write(sql(statement));
  }
  if (!header && dialect === "postgres") for (const column of PRIVATE_COLUMNS) yield* write(neverSample(column));
  yield* write(
    header ? sql("UPDATE ledger SET format = ?", FORMAT) : sql("INSERT INTO ledger VALUES (?, ?)", newId, FORMAT),
  );
  return { id: header?.id ?? newId, format: FORMAT };
}

/** `IF NOT EXISTS` would still need the right to create schemas, which a role that was given one may lack. */
function* createSchema(): Work<void> {
  const missing = yield* select<{ name: string }>(
    sql(`SELECT quote_ident(name) AS name FROM current_setting('shadowgate.schema') name
         WHERE NOT EXISTS (SELECT 1 FROM pg_namespace WHERE nspname = name)`),
  );
  for (const { name } of missing) yield* write(sql(`CREATE SCHEMA ${name}`));
}
