import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadConfig } from "../../dist/config/load.js";
import { importDecisions, importRuns } from "../../dist/gate/record/import.js";
import { Ledger } from "../../dist/ledger/ledger.js";
import { issueToken } from "../../dist/operations/tokens.js";
import { CLI } from "./measure.mjs";
import { CONFIG } from "./refunds.mjs";

export const refund = (n, amount) => ({ tool: "issue_refund", args: { order_id: `A${n}`, amount } });

export function configure(cwd, config) {
  writeFileSync(join(cwd, "shadowgate.yaml"), JSON.stringify(config));
}

/**
 * A folder with a config, and a SQLite ledger of imported and decided runs. One run in ten disagrees, and one in twenty
 * has a blocked call. `otherCalls` gives the calls of a run beside its refund.
 */
export async function makeSite(cwd, runs, otherCalls = () => []) {
  mkdirSync(cwd);
  configure(cwd, CONFIG);
  const { ledger: url, agents } = loadConfig(join(cwd, "shadowgate.yaml"));
  const spec = agents.get("support");
  async function* cases(fields) {
    for (let n = 0; n < runs; n++) yield { place: "bench", case: `T-${n}`, ...fields(n) };
  }
  const amountOf = (n) => (n % 10 ? 40 : n % 20 ? 50 : -1);
  const ran = (n) => ({ cost: 0.01, calls: [...otherCalls(n), refund(n, amountOf(n))] });
  const decided = (n) => ({ source: "people", actions: [...otherCalls(n), refund(n, 40)] });
  return Ledger.use(url, { create: true }, async (ledger) => {
    await importRuns(ledger, spec, cases(ran));
    await importDecisions(ledger, spec, cases(decided));
    const operator = await issueToken(ledger, { name: "operator", role: "operator", by: "bench" });
    const agent = await issueToken(ledger, { name: "agent", role: "agent", agent: "support", by: "bench" });
    return { cwd, url, operator, agent };
  });
}

export function start(cwd, ...args) {
  const child = spawn(process.execPath, [CLI, ...args], { cwd, stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(child, "close");
  return { child, stop: () => (child.kill(), exited) };
}

/** Starts a server, and adds it to `running`. It gives a function that asks it, and gives nothing while runs are being assessed. */
export async function serve(site, running) {
  const server = start(site.cwd, "serve", "--listen", "127.0.0.1:0");
  running.push(server);
  const [url] = /http\S+/.exec(await once(server.child.stdout, "data"));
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

/** The requests of the console's review page: the queue, and then its first run. */
export async function reviewPage(ask) {
  const queue = await ask("review");
  await ask(`runs/${queue.runs[0].id}`);
  return queue;
}
