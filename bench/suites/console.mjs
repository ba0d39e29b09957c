import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { atMost, formatTime, interleave, median, timed } from "../support/measure.mjs";
import { CONFIG, openAgent } from "../support/refunds.mjs";
import { configure, makeSite, refund, reviewPage, serve, start } from "../support/site.mjs";

const CALLS_PER_RUN = 5;
const APPROVALS = 20;
const KILLS = 100;

const denials = (n) =>
  Array.from({ length: CALLS_PER_RUN - 1 }, (_, item) => ({
    tool: "deny_request",
    args: { order_id: `A${n}/${item}` },
  }));

/** A ledger of `size` actions, whose release is signed so that its inbox can be filled. */
async function fill(dir, size) {
  const site = await makeSite(join(dir, `console-${size}`), size / CALLS_PER_RUN, denials);
  await (await openAgent(site.url, { isLive: true })).close();
  return site;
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
  review: reviewPage,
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
  // Under other criteria every run must be assessed again.
  configure(site.cwd, { agents: { support: { ...CONFIG.agents.support, criteria: {} } } });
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
