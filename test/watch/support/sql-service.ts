import { join } from "node:path";
import Database from "better-sqlite3";
import { onTestFinished } from "vitest";
import { scratch } from "../../support/scratch.ts";
import { send, serve, watching } from "./harness.ts";

export interface Sql {
  /** The file or URL that the watch reads. */
  system: string;
  run: (sql: string) => unknown;
}

export function sqliteWith(schema: string): Sql {
  const system = join(scratch(), "app.db");
  const db = new Database(system).exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; ${schema}`);
  onTestFinished(() => void db.close());
  return { system, run: (sql) => db.exec(sql) };
}

/** A watched service that answers each write by running the SQL that the test gives with it. */
export async function sqlService({ system, run }: Sql, config: object) {
  const upstream = await serve(async (req, res) => {
    await req.toArray();
    await run(decodeURIComponent(String(req.headers["x-sql"])));
    res.writeHead(Number(req.headers["x-status"] ?? 200)).end();
  });
  const watch = await watching({ upstream, mode: "sql", system, ...config });
  const write = (line: string, body: unknown, sql: string, headers = {}) => {
    const [method, path] = line.split(" ");
    return send(watch.url + path, method, body, { ...headers, "x-sql": encodeURIComponent(sql) });
  };
  return { ...watch, run, write };
}
