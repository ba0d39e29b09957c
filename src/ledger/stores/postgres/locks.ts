import { hash } from "node:crypto";
import { type Lock, type Statement, sql } from "../store.ts";

/** Processes of different versions share a ledger, so a name's key must never change. */
export function lockKey(schema: string, { name }: Lock): string {
  return String(BigInt(`0x${hash("sha256", `${schema}:${name}`).slice(0, 16)}`) >> 1n);
}

export function lockCall({ shared }: Lock): string {
  return shared ? "pg_advisory_xact_lock_shared(?)" : "pg_advisory_xact_lock(?)";
}

/**
 * The server grants a lock in the order of asking. To go first, an urgent transaction takes this second lock before the
 * real one. Any other looks at it once it has the real one, and lets go if it is held or waited for.
 */
export function precedenceOver({ name }: Lock): Lock {
  return { name: `urgent/${name}` };
}

/** Its one row says whether the lock was free, and so is now held. */
export function tryLock(key: string): Statement {
  return sql("SELECT pg_try_advisory_xact_lock(?)::int AS held", key);
}

/** Queues for a lock until `lock_timeout`, and leaves the transaction sound if that runs out. */
export function queueFor(key: string): Statement {
  return sql(`DO $$ BEGIN PERFORM pg_advisory_xact_lock(${key}); EXCEPTION WHEN lock_not_available THEN END $$`);
}
