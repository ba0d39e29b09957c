// What `watch` costs the agent: how long a write is held, and how fast reads pass. It needs nginx and wrk.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import Database from "better-sqlite3";
import pg from "pg";
import { freePort } from "../support/cluster.mjs";
import { atLeast, atMost, CLI, formatTime, interleave, median, timed } from "../support/measure.mjs";

const WRITES = 200;
const ROUNDS = 3;
const TABLE = "CREATE TABLE refunds (id integer PRIMARY KEY, customer text, amount integer)";
const fill = (rows) => `WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < ${rows})
  INSERT INTO refunds SELECT id, 'customer ' || id, id % 500 FROM n`;
const CONTRACT = {
  write: "POST /refunds",
  table: "refunds",
  change: "insert",
  key: { id: "body.id" },
  values: { amount: "body.amount" },
};

export default async function watch({ dir, database, size }) {
  return [
    ...(await holds("SQLite", dir, size, async () => sqlite(dir))),
    ...(await holds("PostgreSQL", dir, size, async () => postgres(await database()))),
    ...(await reads(dir)),
  ];
}

function sqlite(dir) {
  const system = join(mkdtempSync(join(dir, "store-")), "app.db");
  const db = new Database(system).exec("PRAGMA journal_mode = WAL");
  const readAll = () => db.prepare("SELECT * FROM refunds").all();
  return { system, run: (sql) => db.exec(sql), readAll, close: () => db.close() };
}

async function postgres(system) {
  const client = new pg.Client(system);
  await client.connect();
  const run = (sql) => client.query(sql);
  return { system, run, readAll: () => run("SELECT * FROM refunds"), close: () => client.end() };
}

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

/** Starts a Node process that prints its address. */
async function startProxy(args, cwd) {
  const child = spawn(process.execPath, args, { cwd, stdio: ["ignore", "pipe", "ignore"] });
  const closed = once(child, "close");
  const [line] = await Promise.race([once(child.stdout, "data"), closed]);
  const url = /http:\S+/.exec(line)?.[0];
  if (!url) throw new Error(`node ${args.join(" ")} did not start`);
  return { url, stop: () => (child.kill(), closed) };
}

async function startWatch(dir, upstream, system) {
  const cwd = mkdtempSync(join(dir, "watch-"));
  const watch = { upstream, mode: "sql", system, recheck: "0s", contracts: [CONTRACT] };
  writeFileSync(join(cwd, "shadowgate.yaml"), JSON.stringify({ agents: { bench: { watch } } }));
  const proxy = await startProxy([CLI, "watch", "--listen", "127.0.0.1:0", "--out", ".", "--ledger", "ledger.db"], cwd);
  return { ...proxy, report: () => JSON.parse(readFileSync(join(cwd, "report.json"), "utf8")) };
}

/** Two stores take the same writes in turn, so that the large one's checks weigh on both alike. */
async function holds(name, dir, size, open) {
  const sides = [];
  for (const rows of [size / 100, size]) {
    const store = await open();
    for (const sql of [TABLE, fill(rows)]) await store.run(sql);
    const service = createServer(async (request, response) => {
      const { id, amount } = await json(request);
      await store.run(`INSERT INTO refunds VALUES (${Number(id)}, 'new', ${Number(amount)})`);
      response.writeHead(201).end();
    });
    sides.push({
      store,
      service,
      proxy: await startWatch(dir, `http://127.0.0.1:${await listening(service)}`, store.system),
    });
  }
  for (let write = 1; write <= WRITES; write++) {
    for (const { proxy } of write % 2 ? sides : sides.toReversed()) {
      await (
        await fetch(`${proxy.url}/refunds`, { method: "POST", body: JSON.stringify({ id: size + write, amount: 40 }) })
      ).text();
      await sleep(10);
    }
  }
  await Promise.all(sides.map(({ proxy }) => proxy.stop()));
  const readings = [];
  for (let round = 0; round < ROUNDS; round++) readings.push(await timed(1, sides[1].store.readAll));
  for (const { store, service } of sides) await Promise.all([store.close(), once(service.close(), "close")]);

  const reports = sides.map(({ proxy }) => proxy.report());
  if (reports.some(({ counts }) => counts.CONFIRMED !== WRITES))
    throw new Error(`${name}: not every write was confirmed`);
  const [small, large] = reports.map(({ held_ms }) => held_ms.median);
  const [few, many] = [size / 100, size].map((rows) => rows.toLocaleString("en"));
  return [
    atMost(
      `watch, ${name}: hold at ${many} rows over hold at ${few}`,
      large / small,
      1.5,
      `${formatTime(large)}, ${formatTime(small)}`,
    ),
    atLeast(
      `watch, ${name}: reading ${many} rows over the hold`,
      median(readings) / large,
      100,
      `${formatTime(median(readings))}, ${formatTime(large)}`,
    ),
  ];
}

async function startNginx(dir, http) {
  const port = await freePort();
  const prefix = mkdtempSync(join(dir, "nginx-"));
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${prefix};`);
  const config = `daemon off; master_process off; pid ${prefix}/pid; events {}
    http { access_log off; keepalive_requests 1000000; ${temporary.join(" ")} ${http(`listen 127.0.0.1:${port};`)} }`;
  writeFileSync(join(prefix, "nginx.conf"), config);
  const child = spawn("nginx", ["-p", prefix, "-e", "error.log", "-c", "nginx.conf"], { stdio: "inherit" });
  const [url, closed] = [`http://127.0.0.1:${port}`, once(child, "close")];
  while (!(await fetch(url).catch(() => undefined)))
    if (await Promise.race([closed, sleep(20)])) throw new Error("nginx did not start");
  return { url, stop: () => (child.kill(), closed) };
}

/** Milliseconds for each read, from 32 connections. */
async function load(url) {
  const { stdout } = await promisify(execFile)("wrk", ["-t1", "-c32", "-d2s", `${url}/orders/1`]);
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(`some reads failed:\n${stdout}`);
  return 1000 / Number(/Requests\/sec:\s*([\d.]+)/.exec(stdout)[1]);
}

async function reads(dir) {
  const store = sqlite(dir);
  store.run(TABLE);
  const upstream = await startNginx(dir, (listen) => `server { ${listen} return 200 '{"id":1,"status":"paid"}'; }`);
  const proxies = {};
  try {
    proxies.watch = await startWatch(dir, upstream.url, store.system);
    proxies["http-proxy-3"] = await startProxy([join(import.meta.dirname, "../support/peer-proxy.mjs"), upstream.url]);
    proxies.nginx = await startNginx(
      dir,
      (listen) => `upstream app { server ${new URL(upstream.url).host}; keepalive 64; keepalive_requests 1000000; }
        server { ${listen} location / { proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection ""; } }`,
    );
    const times = await interleave(
      Object.fromEntries(Object.entries(proxies).map(([name, { url }]) => [name, () => load(url)])),
      ROUNDS,
    );
    return [
      atLeast("watch: rate of reads over http-proxy-3's", times.ratio("http-proxy-3", "watch"), 3, times.summary),
      atLeast("watch: rate of reads over nginx's", times.ratio("nginx", "watch"), 0.5, times.summary),
    ];
  } finally {
    await Promise.all([upstream, ...Object.values(proxies)].map(({ stop }) => stop()));
    store.close();
  }
}
