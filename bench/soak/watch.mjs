import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import Database from "better-sqlite3";
import { select, sql } from "../../dist/ledger/stores/store.js";
import { recordPayment } from "../../test/support/fleet/desk.js";

const CLI = join(import.meta.dirname, "../../dist/cli/main.js");
const CONTRACT = {
  write: "POST /orders/:order/refunds",
  table: "refunds",
  change: "insert",
  key: { order_id: "params.order" },
  values: { amount: "body.amount" },
};

/** A payment service over SQLite, which takes any payment any number of times. `keys` are those that reached it. */
export async function startService(dir, payments) {
  const system = join(dir, "service.db");
  const database = new Database(system);
  database.exec("PRAGMA journal_mode = WAL; CREATE TABLE refunds (id INTEGER PRIMARY KEY, order_id TEXT, amount REAL)");
  database.exec("CREATE INDEX refunds_by_order ON refunds (order_id)");
  const insert = database.prepare("INSERT INTO refunds (order_id, amount) VALUES (?, ?)");
  const keys = [];

  const server = createServer(async (request, response) => {
    // A request that was cut off pays nothing.
    const body = await json(request).catch(() => undefined);
    if (!body) return void response.destroy();
    const [order, key] = [request.url.split("/")[2], request.headers["idempotency-key"]];
    insert.run(order, body.amount);
    recordPayment(payments, { case: order, key, order_id: order, amount: body.amount });
    keys.push(key);
    response.writeHead(201, { "content-type": "application/json" }).end("{}");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  const upstream = `http://127.0.0.1:${server.address().port}`;
  const watch = { upstream, mode: "sql", system, hold_ms: 30_000, settle: "500ms", recheck: "5s" };
  const config = join(dir, "watch.yaml");
  writeFileSync(config, JSON.stringify({ agents: { support: { watch: { ...watch, contracts: [CONTRACT] } } } }));
  return {
    config,
    keys,
    close() {
      server.close().closeAllConnections();
      database.close();
    },
  };
}

/** Runs `shadowgate watch` before the service. Its `url` is set while it listens. */
export function startProxy({ config }, ledger) {
  const args = [CLI, "watch", "--config", config, "--ledger", ledger, "--listen", "127.0.0.1:0"];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
  const ended = once(child, "close");
  const proxy = {
    pid: child.pid,
    url: undefined,
    end(signal) {
      proxy.url = undefined;
      child.kill(signal);
      return ended;
    },
    listening: new Promise((resolve, reject) => {
      createInterface(child.stdout).on("line", (line) => {
        if (line.startsWith("listening on ")) resolve((proxy.url = line.slice("listening on ".length)));
      });
      void ended.then(() => reject(new Error("`shadowgate watch` ended before it listened")));
    }),
  };
  return proxy;
}

/** Holds the writes in the ledger against those that reached the service, which did each as it was asked. */
export async function auditWrites(ledger, { keys }) {
  const writes = await ledger.read(() => select(sql("SELECT action, finding FROM writes")));
  const [noted, made] = [new Set(writes.map(({ action }) => action)), new Set(keys)];
  const found = (finding) => writes.filter((write) => write.finding === finding).map(({ action }) => action);
  return {
    counts: { watched_writes: keys.length, confirmed: found("CONFIRMED").length, uncertain: found("UNCERTAIN").length },
    broken: {
      write_unrecorded: keys.filter((key) => !noted.has(key)),
      falsely_confirmed: found("CONFIRMED").filter((key) => !made.has(key)),
      falsely_refuted: found("REFUTED").filter((key) => made.has(key)),
    },
  };
}
