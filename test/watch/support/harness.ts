import { once } from "node:events";
import { Agent, createServer, type RequestListener, request } from "node:http";
import type { AddressInfo, Server, Socket } from "node:net";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
// The built code is used because the SQLite system starts a worker thread, which cannot load TypeScript.
import { loadConfig } from "../../../dist/config/load.js";
import { Ledger } from "../../../dist/ledger/ledger.js";
import { reportOf } from "../../../dist/watch/results/report.js";
import { openSystem } from "../../../dist/watch/systems/open.js";
import { startWatch } from "../../../dist/watch/watch.js";
import { scratch } from "../../support/scratch.ts";

const HOUR = 3_600_000;

/** Listens on loopback until the test ends, and gives the URL. */
export async function listen(server: Server, scheme = "http") {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `${scheme}://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export function serve(handler: (...args: Parameters<RequestListener>) => unknown) {
  const server = createServer(async (req, res) => {
    try {
      await handler(req, res);
    } catch (error) {
      res.writeHead(500).end(String(error));
    }
  });
  server.keepAliveTimeout = 0;
  return listen(server);
}

const agent = new Agent({ keepAlive: true });

/** One HTTP request. The status is 0 if the connection closed with no reply. */
export function send(url: string, method: string, body?: unknown, headers: Record<string, string> = {}) {
  const bytes = body === undefined || typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  const length = bytes === undefined ? {} : { "content-length": Buffer.byteLength(bytes) };
  return new Promise<{ status: number; text: string }>((resolve) => {
    request(
      url,
      { method, agent, headers: { "content-type": "application/json", ...length, ...headers } },
      async (res) => resolve({ status: res.statusCode!, text: Buffer.concat(await res.toArray()).toString() }),
    )
      .on("error", () => resolve({ status: 0, text: "" }))
      .end(bytes);
  });
}

export function until(condition: () => unknown) {
  return vi.waitUntil(condition, { timeout: 100_000, interval: 5 });
}

/**
 * Starts a watch. Unless the config says otherwise its windows last an hour, and the test moves the clock on, so what
 * falls inside a window never depends on how busy the machine is.
 */
export async function watching(config: object, { tamper = (_system: any) => {} } = {}) {
  let skipped = 0;
  const now = performance.now.bind(performance);
  Object.defineProperty(performance, "now", { value: () => now() + skipped, configurable: true });
  onTestFinished(() => void Reflect.deleteProperty(performance, "now"));

  const watch = { settle: "1h", recheck: "9999d", hold_ms: 60_000, ...config };
  const spec = loadConfig({ agents: { clerk: { watch } } } as any).agents.get("clerk")!.watch!;
  const ledger = await Ledger.open(join(scratch(), "ledger.db"), { create: true });
  const warnings: string[] = [];
  const judged = new Set();
  const warn = (message: string) => void warnings.push(message);
  const opened = await openSystem(spec, warn);
  tamper(opened.system);
  const options = { spec, ledger, agent: "clerk", listen: "127.0.0.1:0", warn };
  const running = await startWatch({ ...options, onFinding: (entry) => void judged.add(entry) }, opened);

  const report = () => reportOf("clerk", running.journal);
  /** Moves the clock on in steps until something holds. A reply may end just after a step. */
  const pass = async (hours: number, isDone: () => boolean) => {
    await until(() => {
      if (!isDone()) skipped += hours * HOUR;
      return isDone();
    });
  };
  onTestFinished(async () => {
    let isStopped = false;
    const stopped = running.stop().finally(() => (isStopped = true));
    await Promise.all([stopped, pass(1, () => isStopped)]);
    await ledger.close();
  });

  const isJudged = () => judged.size === running.journal.counts.writes;
  /** Lets every open window end, and gives all writes so far. */
  const settled = async () => {
    await pass(1, isJudged);
    return report().writes;
  };
  const rechecked = async () => {
    await pass(9_999 * 24, () => running.journal.entries.every(({ recheck }) => recheck !== "pending"));
    return report().writes;
  };
  const lines = (writes) => writes.map(({ finding, reasons }) => `${finding}: ${reasons.join("; ")}`).join("\n");
  return {
    url: running.url,
    ledger,
    journal: running.journal,
    warnings,
    counts: running.journal.counts,
    report,
    isJudged,
    settled,
    rechecked,
    /** The same two, as a line of text for each write. */
    found: async () => lines(await settled()),
    foundAgain: async () => lines(await rechecked()),
  };
}
