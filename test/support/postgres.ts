import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import pg from "pg";
import { afterAll, beforeAll } from "vitest";
import { program } from "./needs.ts";

const DEBIAN = "/usr/lib/postgresql";
const initdb = program("initdb", existsSync(DEBIAN) ? readdirSync(DEBIAN).map((v) => join(DEBIAN, v, "bin")) : []);

export const hasPostgres = initdb !== undefined;

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** A throwaway cluster on loopback for the enclosing suite. `settings` are server settings, such as `wal_level`. */
export function usePostgres(settings: Record<string, string> = {}) {
  let dir = "";
  let port = 0;

  // PostgreSQL refuses to run as root.
  const id = (flag) => Number(execFileSync("id", [flag, "postgres"], { encoding: "utf8" }));
  const run = (name, ...args) => {
    const user = process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : {};
    execFileSync(join(dirname(initdb!), name), ["-D", join(dir, "data"), ...args], {
      cwd: dir,
      stdio: "pipe",
      ...user,
    });
  };
  const start = () => {
    const all = { port, listen_addresses: "127.0.0.1", unix_socket_directories: dir, ...settings };
    const options = Object.entries(all).map(([name, value]) => `-c ${name}=${value}`);
    run("pg_ctl", "-w", "-l", join(dir, "log"), "-o", options.join(" "), "start");
  };
  /** Stops as a crash would: the next start recovers from the write-ahead log. */
  const stop = () => run("pg_ctl", "-w", "-m", "immediate", "stop");

  beforeAll(async () => {
    if (!hasPostgres) return;
    dir = mkdtempSync(join(tmpdir(), "shadowgate-postgres-"));
    chmodSync(dir, 0o777);
    port = await freePort();
    run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C");
    start();
  });
  afterAll(() => {
    if (!dir) return;
    if (existsSync(join(dir, "data/postmaster.pid"))) stop();
    rmSync(dir, { recursive: true, force: true });
  });

  /** The URL of a new, empty database. */
  async function database() {
    const name = `test_${randomUUID().replaceAll("-", "")}`;
    await query(`postgres://postgres@127.0.0.1:${port}/postgres`, `CREATE DATABASE ${name}`);
    return `postgres://postgres@127.0.0.1:${port}/${name}`;
  }

  return { database, start, stop };
}

/** Runs one statement on a connection of its own. */
export async function query(url: string, sql: string, values: unknown[] = []) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(sql, values)).rows;
  } finally {
    await client.end();
  }
}
