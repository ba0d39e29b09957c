import { afterAll, beforeAll, inject } from "vitest";
import { createDatabase, POSTGRES_BIN, startCluster, withPort } from "../../bench/support/cluster.mjs";
import { program } from "./needs.ts";

export { freePort, query, withPort } from "../../bench/support/cluster.mjs";

declare module "vitest" {
  interface ProvidedContext {
    ports: { postgres: number; pooler: number };
  }
}

export const hasPostgres = program("initdb", POSTGRES_BIN ? [POSTGRES_BIN] : []) !== undefined;
export const hasPooler = hasPostgres && program("pgbouncer", ["/usr/sbin"]) !== undefined;

/** The URL of a new, empty database on the server that all tests share. */
export function newDatabase(): Promise<string> {
  return createDatabase(inject("ports").postgres);
}

/** The way to a database of the shared server through pgbouncer, in transaction mode. */
export function pooled(url: string) {
  return withPort(url, inject("ports").pooler);
}

/** The way to a database that passes the shared pooler by. */
export function direct(url: string) {
  const { postgres, pooler } = inject("ports");
  return new URL(url).port === String(pooler) ? withPort(url, postgres) : url;
}

/**
 * PostgreSQL for the enclosing suite. With server `settings`, such as `wal_level`, it is a cluster of the suite's own, and
 * only such a one can be stopped.
 */
export function usePostgres(settings?: Record<string, string>) {
  let cluster: Awaited<ReturnType<typeof startCluster>> | undefined;
  beforeAll(async () => {
    if (hasPostgres && settings) cluster = await startCluster(settings);
  });
  afterAll(() => cluster?.remove());
  return {
    database: (): Promise<string> => (cluster ? cluster.database() : newDatabase()),
    start: () => cluster!.start(),
    stop: () => cluster!.stop(),
  };
}
