import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import pg from "pg";

const DEBIAN = "/usr/lib/postgresql";

/** The folder of PostgreSQL's programs, if they are installed. */
export const POSTGRES_BIN = [
  ...(existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : []),
  ...(process.env.PATH ?? "").split(delimiter),
].find((folder) => existsSync(join(folder, "initdb")));

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Starts a throwaway PostgreSQL on loopback. `settings` are server settings, such as `wal_level`. */
export async function startCluster(settings = {}, parent = tmpdir()) {
  if (!POSTGRES_BIN) throw new Error("PostgreSQL's `initdb` is not installed");
  const dir = mkdtempSync(join(parent, "shadowgate-postgres-"));
  chmodSync(dir, 0o777);
  const port = await freePort();
  const urlOf = (name) => `postgres://postgres@127.0.0.1:${port}/${name}`;

  // PostgreSQL refuses to run as root.
  const id = (flag) => Number(execFileSync("id", [flag, "postgres"], { encoding: "utf8" }));
  const user = process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : {};
  const run = (name, ...args) =>
    execFileSync(join(POSTGRES_BIN, name), ["-D", join(dir, "data"), ...args], { cwd: dir, stdio: "pipe", ...user });

  const pidFile = join(dir, "data/postmaster.pid");
  const cluster = {
    user,
    pidFile,
    start() {
      const all = { port, listen_addresses: "127.0.0.1", unix_socket_directories: dir, ...settings };
      const options = Object.entries(all).map(([name, value]) => `-c ${name}=${value}`);
      run("pg_ctl", "-w", "-l", join(dir, "log"), "-o", options.join(" "), "start");
    },
    /** Stops as a crash would: the next start recovers from the write-ahead log. */
    stop() {
      run("pg_ctl", "-w", "-m", "immediate", "stop");
    },
    /** The URL of a new, empty database. */
    async database() {
      const name = `scratch_${randomUUID().replaceAll("-", "")}`;
      await query(urlOf("postgres"), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    remove() {
      if (existsSync(pidFile)) cluster.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
  run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C");
  cluster.start();
  return cluster;
}

/** Runs one statement on a connection of its own. */
export async function query(url, sql, values = []) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(sql, values)).rows;
  } finally {
    await client.end();
  }
}
