import { randomUUID } from "node:crypto";
import pg from "pg";
import { afterAll, beforeAll, inject, onTestFinished } from "vitest";
import { createDatabase, POSTGRES_BIN, query, startCluster, withPort } from "../../bench/support/cluster.mjs";
import { program } from "./needs.ts";

export { freePort, query, withPort } from "../../bench/support/cluster.mjs";

declare module "vitest" {
  interface ProvidedContext {
    ports: { postgres: number; pooler: number };
    unitOnly?: true;
  }
}

export const hasPostgres = !inject("unitOnly") && program("initdb", POSTGRES_BIN ? [POSTGRES_BIN] : []) !== undefined;
export const hasPooler = hasPostgres && program("pgbouncer", ["/usr/sbin"]) !== undefined;

const made: URL[] = [];
// A whole run's databases would fill gigabytes, so each file drops its own.
afterAll(async () => {
  for (const url of made)
    await query(new URL("/postgres", url).href, `DROP DATABASE ${url.pathname.slice(1)} WITH (FORCE)`);
});

/** The URL of a new, empty database on the server that all tests share. */
export async function newDatabase(): Promise<string> {
  const url = await createDatabase(inject("ports").postgres);
  made.push(new URL(url));
  return url;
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

/** A connection of the test's own, which ends with it. */
export async function connectTo(url: string) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

/** The URL of a database for a new role, which has no special rights. `attributes` are those of CREATE ROLE. */
export async function asNewRole(url: string, attributes = "") {
  const username = `role_${randomUUID().replaceAll("-", "")}`;
  const database = new URL(url).pathname.slice(1);
  await query(url, `CREATE ROLE ${username} LOGIN ${attributes}; GRANT CREATE ON DATABASE ${database} TO ${username}`);
  return Object.assign(new URL(url), { username }).href;
}
