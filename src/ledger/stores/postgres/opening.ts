import { type Access, DEFAULT_PATIENCE, DEFAULT_SILENCE, type Statement, sql } from "../store.ts";
import { lockCall, lockKey, precedenceOver } from "./locks.ts";

/** An urgent transaction waits for a lock in turns of this length, so that a wait can be told from a dead connection. */
const URGENT_TURN_MS = 1_000;

const SETTINGS = {
  "shadowgate.schema": "?",
  search_path: "?",
  // Nothing is stricter than `remote_apply`, and only an operator can have asked for it.
  synchronous_commit: "CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE ? END",
  lock_timeout: "?",
  idle_in_transaction_session_timeout: "?",
};
/**
 * Every query of a writer is a lookup in an index. Left to its statistics, the planner would scan a table that was small
 * when it last looked, and keep that plan as the table grew. A discouraged plan counts as costly, which would wake `jit`.
 */
const BY_INDEX = {
  enable_seqscan: "'off'",
  enable_sort: "'off'",
  plan_cache_mode: "'force_generic_plan'",
  jit: "'off'",
};

const LOCK_EACH = "(SELECT count(pg_advisory_xact_lock(key)) FROM unnest(CAST(? AS bigint[])) AS key)";

const READER_SETTINGS = setting(SETTINGS);
const WRITER_SETTINGS = setting({ ...SETTINGS, ...BY_INDEX });
export const CLOCK = setting({ "shadowgate.now": "floor(extract(epoch FROM clock_timestamp()) * 1000)::text" });

/**
 * Begins a transaction. The second statement's row has the time as `now`, and a `clear` of 0 if an urgent transaction is
 * waiting. An urgent one takes its locks afterwards.
 *
 * Writers use READ COMMITTED and lock before they read. At a stricter level the snapshot would predate the lock, and so
 * miss a kill or a claim that was committed while they waited.
 */
export function opening(schema: string, access: Access, isBrief: boolean): Statement[] {
  const { durable, urgent, patience = DEFAULT_PATIENCE, silence = DEFAULT_SILENCE } = access;
  const isWriter = access.locks.length > 0;
  const locks = urgent ? [] : access.locks;
  const [first, ...others] = locks;
  // One call takes any number of further locks, so that the statement is the same for every group of steps.
  const lockCalls =
    others.some(({ shared }) => shared) || others.length < 2
      ? locks.map(lockCall)
      : [...locks.slice(0, 1).map(lockCall), LOCK_EACH];
  // A frozen process must not keep the lock that a kill needs, nor a dead attempt the one that the next attempt needs.
  const longestIdle = urgent ? silence : DEFAULT_PATIENCE;
  // Volatile calls are made from left to right, so the time is read once the locks are held.
  const calls = [isWriter ? WRITER_SETTINGS : READER_SETTINGS, ...lockCalls].join(", ");
  const keys = locks.map((lock) => lockKey(schema, lock));
  const clear = first ? "pg_try_advisory_xact_lock_shared(?)::int" : "1";
  return [
    sql(isWriter ? "BEGIN ISOLATION LEVEL READ COMMITTED" : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"),
    sql(
      `SELECT concat(${calls}), ${CLOCK} AS now, ${clear} AS clear`,
      schema,
      // Unless it is named last, a temporary table that a pooler's other client left would hide one of the ledger's.
      `"${schema}", pg_temp`,
      durable ? "on" : "off",
      urgent ? URGENT_TURN_MS : patience,
      isBrief ? longestIdle : 0,
      ...(lockCalls.includes(LOCK_EACH) ? [...keys.slice(0, 1), keys.slice(1)] : keys),
      ...(first ? [lockKey(schema, precedenceOver(first))] : []),
    ),
  ];
}

/** Calls that set each name to an SQL expression. They end with the transaction, so a pooler's next client is spared. */
function setting(values: Readonly<Record<string, string>>): string {
  return Object.entries(values)
    .map(([name, value]) => `set_config('${name}', ${value}, true)`)
    .join(", ");
}
