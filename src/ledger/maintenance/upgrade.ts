import { setTimeout as sleep } from "node:timers/promises";
import { ShadowgateError } from "../../base/errors.ts";
import { agentLock } from "../access.ts";
import { Stream } from "../log/stream.ts";
import { precedenceOver } from "../stores/postgres/locks.ts";
import { type Access, lock, type Store, sql, type Work, write } from "../stores/store.ts";
import { Outage } from "../stores/unavailable.ts";
import { CONTROL } from "../streams/control.ts";
import { agentsInEvents, loadFromEvents } from "./before-migration.ts";
import { FORMAT, type Header, migrate, readHeader } from "./migrations.ts";

/**
 * Running processes queue behind an attempt, so it is short. It outlasts PostgreSQL's `deadlock_timeout` of a second,
 * which is when the server moves an autovacuum out of the way.
 */
const ATTEMPT_MS = 2_000;
const PAUSE_MS = 500;

export interface Upgrade {
  readonly location: string;
  /** The id that an empty store is given. */
  readonly id: string;
  /** Whether someone has chosen to stop the processes of the older version. */
  readonly isDeliberate: boolean;
  /** How long to keep trying while the ledger is busy, in milliseconds. */
  readonly patience: number;
}

/** Brings a store that may be in use to the current format, in one transaction: all of it happens, or none. */
export async function upgrade(store: Store, wanted: Upgrade): Promise<Header> {
  const { dialect } = store;
  const deadline = performance.now() + wanted.patience;
  const access: Access = {
    locks: [{ name: "migration" }],
    durable: true,
    patience: ATTEMPT_MS,
    // SQLite has no queue, so busy writers could keep it out. On PostgreSQL `holdAgents` gives the same precedence.
    urgent: dialect === "sqlite",
  };
  for (;;) {
    try {
      // A session, since its statements have no time limit.
      return await store.session(access, (run) => run(attempt(dialect, wanted)));
    } catch (error) {
      if (!(error instanceof ShadowgateError) || error.code !== "ledger_unavailable") throw error;
      if (!(error instanceof Outage) || performance.now() + PAUSE_MS > deadline) throw notMigrated(error);
      await sleep(PAUSE_MS);
    }
  }
}

function* attempt(dialect: Store["dialect"], { location, id, isDeliberate }: Upgrade): Work<Header> {
  const header = yield* readHeader(dialect, location);
  if (header?.format === FORMAT) return header;
  if (header && dialect === "postgres") {
    // Looked at before the locks, so that a refusal holds nobody up, and again under them, for a sign-off in between.
    if (!isDeliberate) yield* refuseIfSigned(header, location);
    yield* holdAgents();
    if (!isDeliberate) yield* refuseIfSigned(header, location);
  }
  return yield* migrate(dialect, header, id);
}

/** Lets the steps that are under way end, and keeps new ones out. They take tables in another order than a migration. */
function* holdAgents(): Work<void> {
  // A process that froze here would otherwise keep the locks that a kill needs.
  yield* write(sql("SET LOCAL idle_in_transaction_session_timeout = '10s'"));
  for (const agent of yield* agentsInEvents()) {
    yield* lock(precedenceOver(agentLock(agent)));
    yield* lock(agentLock(agent));
  }
}

/** A migration stops every process of the older version. One laptop with a newer one must not do that to a live fleet. */
function* refuseIfSigned({ id }: Header, location: string): Work<void> {
  for (const agent of yield* agentsInEvents()) {
    const control = new Stream(id, CONTROL, agent);
    try {
      yield* loadFromEvents(control);
    } catch (error) {
      // A damaged stream may hold a sign-off that running processes have read.
      throw error instanceof ShadowgateError ? tooOld(location) : error;
    }
    if (control.state.grants.size > 0) throw tooOld(location);
  }
}

export function tooOld(location: string): ShadowgateError {
  const problem = `the ledger ${location} has a signed release, and must be migrated before this version can use it`;
  return new ShadowgateError("ledger_too_old", problem, {
    help: "run `shadowgate ledger migrate`, which stops every process of the older version from acting. `shadowgate kill` works without it",
  });
}

function notMigrated(cause: ShadowgateError): ShadowgateError {
  const help =
    cause instanceof Outage
      ? "its tables could not be set up. They wait for open transactions, such as an import or a backup: try again once those end"
      : "its tables could not be set up. That takes the right to write a SQLite file, or a role that owns the PostgreSQL schema";
  return new ShadowgateError(cause.code, cause.problem, { help, cause });
}
