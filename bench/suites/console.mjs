import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { loadConfig } from "../../dist/config/load.js";
import { importDecisions, importRuns } from "../../dist/gate/record/import.js";
import { issueToken } from "../../dist/operations/tokens.js";
import { atMost, CLI, formatTime, interleave, median, timed } from "../support/measure.mjs";
import { CONFIG, openRefunds } from "../support/refunds.mjs";

const CALLS_PER_RUN = 5;
const APPROVALS = 20;
const KILLS = 100;

const refund = (n, amount) => ({ tool: "issue_refund", args: { order_id: `A${n}`, amount } });
const denials = (n) =>
  Array.from({ length: CALLS_PER_RUN - 1 }, (_, item) => ({
    tool: "deny_request",
    args: { order_id: `A${n}/${item}` },
  }));

/** A ledger of `size` actions. One run in ten disagrees and one in twenty has a blocked call; the inbox is the same at any size. */
async function fill(dir, size) {
  const cwd = join(dir, `console-${size}`);
  mkdirSync(cwd);
  writeFileSync(join(cwd, "shadowgate.yaml"), JSON.stringify(CONFIG));
  const config = loadConfig(join(cwd, "shadowgate.yaml"));
  const spec = config.agents.get("support");
  const { ledger, close } = await openRefunds(config.ledger, true);
  async function* cases(fields) {
    for (let n = 0; n < size / CALLS_PER_RUN; n++) yield { place: "bench", case: `T-${n}`, ...fields(n) };
  }
  const amountOf = (n) => (n % 10 ? 40 : n % 20 ? 50 : -1);
  await importRuns(
    ledger,
    spec,
    cases((n) => ({ cost: 0.01, calls: [...denials(n), refund(n, amountOf(n))] })),
  );
  await importDecisions(
    ledger,
    spec,
    cases((n) => ({ source: "people", actions: [...denials(n), refund(n, 40)] })),
  );
  const operator = await issueToken(ledger, { name: "operator", role: "operator", by: "bench" });
  const agent = await issueToken(ledger, { name: "agent", role: "agent", agent: "support", by: "bench" });
  await close();
  return { cwd, operator, agent };
}

function start(cwd, ...args) {
  const child = spawn(process.execPath, [CLI, ...args], { cwd, stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(child, "close");
  return { child, stop: () => (child.kill(), exited) };
}

async function serve(site, running) {
  const server = start(site.cwd, "serve", "--listen", "127.0.0.1:0");
  running.push(server);
  const [url] = /http\S+/.exec(await once(server.child.stdout, "data"));
  /** Gives nothing while the release's first reading is under way. */
  return async (path, body, token = site.operator) => {
    const request = {
      headers: { authorization: `Bearer ${token}` },
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    };
    const response = await fetch(new URL(path, `${url}/v1/agents/support/`), request);
    const answer = await response.json();
    assert(response.ok || answer.error.code === "in_progress", answer.error?.message);
    return response.ok ? answer : undefined;
  };
}

async function firstReading(ask) {
  while (!(await ask("trends")));
}

/** Starts a server with a full inbox, and gives the time of its first reading of every run. */
async function prepare(site, size, running) {
  const ask = await serve(site, running);
  for (let n = 0; n < APPROVALS; n++) {
    const { id } = await ask("runs", { case: `L-${n}` }, site.agent);
    await ask(`runs/${id}/actions`, refund(`L${n}`, 400), site.agent);
    await ask(`runs/${id}/finish`, {}, site.agent);
  }
  const reading = await timed(1, () => firstReading(ask));
  assert.equal((await ask("review")).waiting, size / CALLS_PER_RUN / 10);
  assert.equal((await ask("inbox")).approvals.length, APPROVALS);
  return { ask, reading };
}

const PAGES = {
  overview: (ask) => Promise.all([ask("/v1/agents"), ask("releases"), ask("check")]),
  review: async (ask) => ask(`runs/${(await ask("review")).runs[0].id}`),
  inbox: (ask) => ask("inbox"),
  trends: (ask) => ask("trends"),
  actions: (ask) => ask("actions"),
  "actions of a tool": (ask) => ask("actions?tool=issue_refund"),
  "actions of a case": (ask) => ask("actions?case=T-7"),
  "blocked actions": (ask) => ask("actions?verdict=blocked"),
};

async function timeKills(ask, goesOn) {
  const times = [];
  while (times.length < KILLS && goesOn()) {
    times.push(await timed(1, () => ask("kill", {})));
    await sleep(20);
  }
  return times;
}

/** Kills through a new server: idle, and then while it reads every run and another process writes the report. */
async function killRow(site, running) {
  const ask = await serve(site, running);
  const idle = await timeKills(ask, () => true);
  const report = start(site.cwd, "report", "--out", ".");
  running.push(report);
  let isReading = true;
  const reading = firstReading(ask).then(() => (isReading = false));
  const busy = await timeKills(ask, () => isReading && report.child.exitCode === null);
  await reading;
  const detail = `${formatTime(median(busy))}, idle ${formatTime(median(idle))}; slowest of ${busy.length}, ${formatTime(Math.max(...busy))}`;
  return atMost(
    "a kill through the server while a report is built, over one when idle",
    median(busy) / median(idle),
    5,
    detail,
  );
}

/** Each console page's requests on a ledger of `size` actions, over one a tenth as large. Both are SQLite. */
export default async function pages({ dir, size }) {
  const small = size / 10;
  const running = [];
  const stopAll = () => Promise.all(running.splice(0).map(({ stop }) => stop()));
  const [few, many] = [await fill(dir, small), await fill(dir, size)];
  const sizes = `${size.toLocaleString("en-US")} actions, over ${small.toLocaleString("en-US")}`;
  try {
    const [a, b] = [await prepare(few, small, running), await prepare(many, size, running)];
    const readings = `${formatTime(b.reading)}, ${formatTime(a.reading)}`;
    const rows = [atMost(`the console's first reading of a release: ${sizes}`, b.reading / a.reading, 12, readings)];
    for (const [name, load] of Object.entries(PAGES)) {
      const times = await interleave(
        { large: () => timed(1, () => load(b.ask)), small: () => timed(1, () => load(a.ask)) },
        41,
      );
      rows.push(atMost(`console, ${name}: ${sizes}`, times.ratio("large", "small"), 2, times.summary));
    }
    await stopAll();
    return [...rows, await killRow(many, running)];
  } finally {
    await stopAll();
    for (const { cwd } of [few, many]) rmSync(cwd, { recursive: true });
  }
}
