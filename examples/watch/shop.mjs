// An invented shop over SQLite. The header `X-Fault` makes it go wrong in one of the ways below, while it still
// answers 201. By itself: `node shop.mjs` listens on 127.0.0.1:8080.
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import Database from "better-sqlite3";

const SCHEMA = `
  PRAGMA journal_mode = WAL;
  CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, status TEXT NOT NULL DEFAULT 'paid', address TEXT);
  CREATE TABLE IF NOT EXISTS refunds (id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL, amount REAL NOT NULL);
  CREATE TABLE IF NOT EXISTS visits (at TEXT);
  WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 100)
  INSERT OR IGNORE INTO orders (id, address) SELECT id, id || ' Example Street' FROM n`;

export async function startShop(file, port) {
  const db = new Database(file).exec(SCHEMA);
  const refund = (order, amount) => {
    db.prepare("INSERT INTO refunds (order_id, amount) VALUES (?, ?)").run(order, amount);
    db.prepare("UPDATE orders SET status = 'refunded' WHERE id = ?").run(order);
  };
  const faults = {
    none: refund,
    wrong_value: (order, amount) => refund(order, amount * 100),
    wrong_record: (order, amount) => refund(order + 50, amount),
    duplicate(order, amount) {
      refund(order, amount);
      refund(order, amount);
    },
    side_write(order, amount) {
      refund(order, amount);
      db.prepare("UPDATE orders SET address = NULL WHERE id = ?").run(order + 50);
    },
    fake_success() {},
    lost_reply: refund,
  };

  const server = createServer(async (request, response) => {
    db.prepare("INSERT INTO visits VALUES (datetime())").run();
    const order = Number(/^\/orders\/(\d+)\/refunds(\?|$)/.exec(request.url)?.[1]);
    const fault = request.headers["x-fault"] ?? "none";
    const body = await json(request).catch(() => null);
    if (request.method !== "POST" || !order) return response.writeHead(404).end();
    if (!(body?.amount > 0) || !Object.hasOwn(faults, fault)) return response.writeHead(422).end();
    db.transaction(faults[fault])(order, Number(body.amount));
    return fault === "lost_reply" ? response.destroy() : response.writeHead(201).end("refunded\n");
  });
  server.on("close", () => db.close());
  await once(server.listen(port, "127.0.0.1"), "listening");
  return server;
}

if (process.argv[1] === import.meta.filename) {
  await startShop(join(import.meta.dirname, "shop.db"), 8080);
  console.log("the shop is on http://127.0.0.1:8080");
}
