import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startCluster, startPooler, withPort } from "../support/cluster.mjs";

/** Each makes a ledger's store in a folder. `writers` says which processes write to its files. */
export const STORES = {
  async sqlite(dir) {
    const nothing = () => undefined;
    return { url: join(dir, "ledger.db"), writers: (pids) => ({ pids }), recover: nothing, stop: nothing };
  },

  async postgres(dir) {
    const cluster = await startCluster({ max_wal_size: "256MB" }, dir);
    return {
      url: await cluster.database(),
      writers() {
        const [server] = readFileSync(cluster.pidFile, "utf8").split("\n");
        const children = spawnSync("pgrep", ["-P", server], { encoding: "utf8" }).stdout.trim().split("\n");
        return { pids: [server, ...children], user: cluster.user };
      },
      /** A server that cannot write its log stops. Whether or not it did, it now recovers as from a crash. */
      recover() {
        try {
          cluster.stop();
        } catch {
          // It had stopped. If it has not, starting it fails.
        }
        cluster.start();
      },
      stop: () => cluster.remove(),
    };
  },

  async pgbouncer(dir) {
    const server = await STORES.postgres(dir);
    // By default the pooler would refuse every client for 15 seconds after each crash of the server.
    const pooler = await startPooler(new URL(server.url).port, { server_login_retry: 1 });
    const stop = () => {
      pooler.remove();
      server.stop();
    };
    return { ...server, url: withPort(server.url, pooler.port), stop };
  },
};
