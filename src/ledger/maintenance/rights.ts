import { select, sql, type Work, write } from "../stores/store.ts";

// On PostgreSQL, whoever could use a ledger before a migration must be able to use the tables that it adds.

/** An administrator who migrates would otherwise own the new tables, and the agents' role could not touch them. */
export function* actAsOwner(): Work<void> {
  yield* select(
    sql("SELECT set_config('role', pg_get_userbyid(relowner), true) FROM pg_class WHERE oid = 'events'::regclass"),
  );
}

/** Gives every table but the old ones the grants that `events` has. */
export function* copyGrants(oldTables: readonly string[]): Work<void> {
  const query = `SELECT format('GRANT %s ON %I TO %s', privilege_type, tablename,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END) AS text
      FROM pg_class, aclexplode(relacl), pg_tables
      WHERE pg_class.oid = 'events'::regclass AND grantee <> relowner
        AND schemaname = current_setting('shadowgate.schema') AND NOT (tablename::text IN (?))`;
  for (const { text } of yield* select<{ text: string }>(sql(query, oldTables))) yield* write(sql(text));
}
