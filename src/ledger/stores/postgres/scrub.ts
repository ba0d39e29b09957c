import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../base/errors.ts";
import { type Access, DEFAULT_PATIENCE, type Store, sql } from "../store.ts";
import type { PostgresConnection } from "./connection.ts";
import type { Pool } from "./pool.ts";
import { dropStatistics, PRIVATE_COLUMNS } from "./statistics.ts";

/** Every step queues behind a change of a table, so the change must not wait long itself. */
const ALTERING: Access = { locks: [{ name: "sampling" }], durable: true, patience: 1_000 };
const SNAPSHOT_PATIENCE = 2_000;
const VACUUM_PATIENCE = 30 * 60_000;
/** A VACUUM that may not touch a table skips it with this code, and succeeds. */
const WARNING = "01000";

/** Whatever may still need the rows that were current before a given transaction. */
const OLDER_READERS = `
  SELECT 1 FROM (
    SELECT unnest(ARRAY[backend_xmin, backend_xid]) AS id FROM pg_stat_activity
      WHERE pid <> pg_backend_pid() AND usesysid IS NOT NULL AND coalesce(datname = current_database(), true)
    UNION ALL SELECT xmin FROM pg_replication_slots
    UNION ALL SELECT transaction FROM pg_prepared_xacts WHERE database = current_database()) readers
  WHERE age(id) > age(?::text::xid) LIMIT 1`;

/** Clears erased values from the planner's statistics and from dead rows, and says what it could not. */
export async function scrub(store: Store, pool: Pool, schema: string): Promise<string[]> {
  const left: string[] = [];
  for (const wanted of PRIVATE_COLUMNS) {
    await store
      .transact(ALTERING, () => dropStatistics(wanted))
      .catch((error: Error) => {
        left.push(
          `pg_stats may still quote the data, because the statistics of ${schema}.${wanted.table} could not be dropped (${messageOf(error.cause ?? error)}). Erase the case again as the table's owner, when no long reader is open.`,
        );
      });
  }
  const tables = PRIVATE_COLUMNS.map(({ table }) => `"${schema}".${table}`).join(", ");
  const obstacle = await vacuum(pool, tables).catch((error: unknown) => `VACUUM failed (${messageOf(error)})`);
  if (obstacle) {
    left.push(
      `The server's files still hold the data in dead rows, because ${obstacle}. They go at a later \`VACUUM ${tables}\` by the tables' owner, or by autovacuum.`,
    );
  }
  return left;
}

/** Gives the reason that dead rows remain, if they do. */
async function vacuum(pool: Pool, tables: string): Promise<string | undefined> {
  const connection = await pool.acquire({ locks: [] });
  let skipped: string | undefined;
  const onNotice = ({ code, message }: { code?: string; message?: string }): void => {
    if (code === WARNING) skipped ??= `VACUUM was refused (${message})`;
  };
  connection.client.on("notice", onNotice);
  try {
    const isPinned = !(await outwaitOlderReaders(connection));
    await connection.send([sql(`VACUUM ${tables}`)], VACUUM_PATIENCE);
    return skipped ?? (isPinned ? "an older transaction, replica or replication slot can still see them" : undefined);
  } finally {
    connection.client.off("notice", onNotice);
    pool.release(connection);
  }
}

async function outwaitOlderReaders(connection: PostgresConnection): Promise<boolean> {
  const deadline = performance.now() + SNAPSHOT_PATIENCE;
  const [[present] = []] = await connection.send([sql("SELECT txid_current() % 4294967296 AS id")], DEFAULT_PATIENCE);
  do {
    const [readers] = await connection.send([sql(OLDER_READERS, present?.id ?? null)], DEFAULT_PATIENCE);
    if (readers?.length === 0) return true;
    await sleep(50);
  } while (performance.now() < deadline);
  return false;
}
