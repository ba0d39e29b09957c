import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { listenAt, parseAddress } from "../../src/base/address.ts";
import { loadConfig } from "../../src/config/load.ts";
import { openGate } from "../../src/index.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { issueToken } from "../../src/operations/tokens.ts";
import { buildApp } from "../../src/server/app.ts";
import { Metrics } from "../../src/server/metrics.ts";
import { servicesOf } from "../../src/server/services.ts";
import { openSupport } from "../support/gate.ts";

let tokens = 0;

/** Serves this handler on loopback, until the test ends. */
export async function listen(handler) {
  const server = createServer(handler);
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  return { stop, url: await listenAt(server, parseAddress("127.0.0.1:0")) };
}

/** The server's routes on a real socket, in this process and without its threads, which is much quicker to start. */
export async function serveHere(support, location: string) {
  const ledger = await Ledger.open(location);
  onTestFinished(() => ledger.close());
  const services = servicesOf(loadConfig({ agents: { support } }).agents, ledger);
  const app = buildApp({ ...services, metrics: new Metrics(ledger, []), upkeep: new Map() }, pino({ enabled: false }));
  return listen(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
}

/** As `openSupport`, with a gate that has only a server's address and a token. `local` is the same agent without one. */
export async function openRemoteSupport(support, location?: string) {
  const { ledger, url, agent: local } = await openSupport(support, location);
  const server = await serveHere(support, url);
  const token = await issueToken(ledger, { name: `worker-${++tokens}`, role: "agent", agent: "support", by: "test" });
  const gate = await openGate({ url: server.url, token });
  return { gate, ledger, url, server, token, local, spec: local.spec, agent: await gate.agent("support") };
}
