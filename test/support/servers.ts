import { PGBOUNCER, POSTGRES_BIN, startCluster, startPooler } from "../../bench/support/cluster.mjs";

/** Starts the one PostgreSQL, and the one pgbouncer before it, that all test files share. */
export default async function setup({ provide }) {
  if (!POSTGRES_BIN) return undefined;
  // Tests that crash a server have their own, so this one need not sync.
  const cluster = await startCluster({ fsync: "off", max_connections: 300 });
  // Each test has its own database, so the pooler must let go of the sessions of those that have ended.
  const pooler = PGBOUNCER && (await startPooler(cluster.port, { server_idle_timeout: 5, max_client_conn: 300 }));
  provide("ports", { postgres: cluster.port, pooler: pooler?.port });
  const remove = () => {
    process.off("exit", remove);
    pooler?.remove();
    cluster.remove();
  };
  // An interrupted run exits without its teardown.
  process.on("exit", remove);
  return remove;
}
