import { ShadowgateError } from "../../base/errors.ts";
import { format1 } from "../schema/format-1.ts";
import { format2 } from "../schema/format-2.ts";
import { syntaxOf } from "../schema/syntax.ts";
import { dropStatistics, neverSample, PRIVATE_COLUMNS } from "../stores/postgres/statistics.ts";
import { type Store, select, sql, type Work, write } from "../stores/store.ts";
import { actAsOwner, copyGrants } from "./rights.ts";

/** Format N is the result of the first N migrations. A released migration is never edited: add another. */
const MIGRATIONS = [format1, format2];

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
export function* migrate(dialect: Store["dialect"], header: Header | undefined, newId: string): Work<Header> {
  const isPostgres = dialect === "postgres";
  if (isPostgres) yield* header ? actAsOwner() : createSchema();
  const oldTables = yield* select<{ name: string }>(sql(TABLE_NAMES[dialect]));
  for (const migration of MIGRATIONS.slice(header?.format ?? 0)) {
    for (const statement of migration(syntaxOf(dialect))) yield* write(sql(statement));
  }
  for (const column of isPostgres ? PRIVATE_COLUMNS : []) {
    yield* dropStatistics(column);
    yield* write(neverSample(column));
  }
  if (isPostgres && header) yield* copyGrants(oldTables.map(({ name }) => name));
  yield* write(
    header ? sql("UPDATE ledger SET format = ?", FORMAT) : sql("INSERT INTO ledger VALUES (?, ?)", newId, FORMAT),
  );
  return { id: header?.id ?? newId, format: FORMAT };
}

/** `IF NOT EXISTS` would still need the right to create schemas, which a role that was given one may lack. */
function* createSchema(): Work<void> {
  yield* refuseSecondLedger();
  const missing = yield* select<{ name: string }>(
    sql(`SELECT quote_ident(name) AS name FROM current_setting('shadowgate.schema') name
         WHERE NOT EXISTS (SELECT 1 FROM pg_namespace WHERE nspname = name)`),
  );
  for (const { name } of missing) yield* write(sql(`CREATE SCHEMA ${name}`));
}

/** Prisma's URLs end in `?schema=public`. An empty ledger there would have no claims, and no kill would reach it. */
function* refuseSecondLedger(): Work<void> {
  const query = `SELECT 1 FROM pg_tables
    WHERE current_setting('shadowgate.schema') = 'public' AND schemaname = 'shadowgate' AND tablename = 'ledger'`;
  if ((yield* select(sql(query))).length === 0) return;
  const problem =
    "the ledger's URL has `schema=public`, and this database already has a ledger in the schema `shadowgate`";
  throw new ShadowgateError("invalid_input", problem, {
    help: "remove the parameter to use that ledger, or name another schema for a new one",
  });
}
