import { afterAll, beforeAll } from "vitest";
import { POSTGRES_BIN, startCluster } from "../../bench/support/cluster.mjs";
import { program } from "./needs.ts";

export { freePort, query } from "../../bench/support/cluster.mjs";

export const hasPostgres = program("initdb", POSTGRES_BIN ? [POSTGRES_BIN] : []) !== undefined;

/** A throwaway cluster on loopback for the enclosing suite. `settings` are server settings, such as `wal_level`. */
export function usePostgres(settings: Record<string, string> = {}) {
  let cluster: Awaited<ReturnType<typeof startCluster>> | undefined;
  beforeAll(async () => {
    if (hasPostgres) cluster = await startCluster(settings);
  });
  afterAll(() => cluster?.remove());
  return {
    database: (): Promise<string> => cluster!.database(),
    start: () => cluster!.start(),
    stop: () => cluster!.stop(),
  };
}
