import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";

const DEBIAN = "/usr/lib/postgresql";

/** The folder of PostgreSQL's programs, if they are installed. */
export const POSTGRES_BIN = [
  ...(existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : []),
  ...(process.env.PATH ?? "").split(delimiter),
].find((folder) => existsSync(join(folder, "initdb")));

export const PGBOUNCER = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"]
  .map((folder) => join(folder, "pgbouncer"))
  .find((path) => existsSync(path));

/** Neither PostgreSQL nor pgbouncer will run as root. */
export function serverUser() {
  const id = (flag) => Number(execFileSync("id", [flag, "postgres"], { encoding: "utf8" }));
  return process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : {};
}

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
  const user = serverUser();
  const run = (name, ...args) =>
    execFileSync(join(POSTGRES_BIN, name), ["-D", join(dir, "data"), ...args], { cwd: dir, stdio: "pipe", ...user });

  const pidFile = join(dir, "data/postmaster.pid");
  const cluster = {
    port,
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
    database: () => createDatabase(port),
    remove() {
      if (existsSync(pidFile)) cluster.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
  run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C");
  cluster.start();
  return cluster;
}

/** Makes an empty database, and gives its URL. */
export async function createDatabase(port) {
  const name = `scratch_${randomUUID().replaceAll("-", "")}`;
  await query(urlOf(port, "postgres"), `CREATE DATABASE ${name}`);
  return urlOf(port, name);
}

function urlOf(port, database) {
  return `postgres://postgres@127.0.0.1:${port}/${database}`;
}

export function withPort(url, port) {
  return Object.assign(new URL(url), { port }).href;
}

/** Starts a throwaway pgbouncer in transaction mode, before every database of the server on a loopback port. */
export async function startPooler(serverPort, settings = {}) {
  if (!PGBOUNCER) throw new Error("`pgbouncer` is not installed");
  const dir = mkdtempSync(join(tmpdir(), "shadowgate-pgbouncer-"));
  chmodSync(dir, 0o755);
  const port = await freePort();
  const listening = { listen_addr: "127.0.0.1", listen_port: port, unix_socket_dir: "", auth_type: "any" };
  const lines = Object.entries({ ...listening, pool_mode: "transaction", ...settings }).map((pair) => pair.join(" = "));
  const databases = `* = host=127.0.0.1 port=${serverPort} user=postgres`;
  writeFileSync(join(dir, "pgbouncer.ini"), ["[databases]", databases, "[pgbouncer]", ...lines, ""].join("\n"));
  const child = spawn(PGBOUNCER, ["pgbouncer.ini"], { cwd: dir, stdio: "ignore", ...serverUser() });
  const remove = () => {
    child.kill("SIGKILL");
    rmSync(dir, { recursive: true, force: true });
  };
  for (let tries = 1; ; tries += 1) {
    try {
      await query(urlOf(port, "postgres"), "SELECT 1");
      return { port, remove };
    } catch (error) {
      if (tries === 200) {
        remove();
        throw error;
      }
      await sleep(50);
    }
  }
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
