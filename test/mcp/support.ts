import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { join } from "node:path";
import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { onTestFinished, vi } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { loadControl } from "../../src/ledger/streams/control.ts";
import { CLI, shadowgate, startNode } from "../support/cli.ts";
import { runsOf, signOff } from "../support/gate.ts";
import { ROOT, scratch } from "../support/scratch.ts";

/** SDK 1 has only the handshake. Client 2 is set to try protocol 2026-07-28 first, as the agent frameworks set it. */
export type ClientKind = "SDK 1" | "client 2";
export const CLIENTS: ClientKind[] = ["SDK 1", "client 2"];

export const ORDERS_SERVER = join(import.meta.dirname, "orders-server.mjs");

export const SHOP = {
  tools: {
    lookup_order: { effect: "read" },
    reword: { effect: "read" },
    issue_refund: { target: ["order_id"], approve: "args.amount > 300" },
    confirmed_refund: { target: ["order_id"], approve: "args.amount > 300" },
  },
  live_tools: ["issue_refund", "confirmed_refund"],
};

export const node = (...args: string[]) => ["--", process.execPath, ...args];
export const realServer = (name: string) =>
  join(ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
export const until = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 60_000, interval: 20 });
export const textOf = (result: any): string => result.content.map((part: any) => part.text).join("");
export const verdictOf = (result: any) => result._meta["shadowgate/verdict"];

export function recordsIn(file: string): any[] {
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line));
}

/** Connects an official client to the proxy at a URL, or has it start the proxy with the given arguments. */
export async function connect(
  kind: ClientKind,
  to: string | string[],
  { capabilities = {}, extensions = [] as any[], env = {}, prepare = (_client: any) => {} } = {},
): Promise<any> {
  const info = { name: "test", version: "1.0.0" };
  const isV1 = kind === "SDK 1";
  const client = isV1
    ? new ClientV1(info, { capabilities })
    : new v2.Client(info, { capabilities, extensions, versionNegotiation: { mode: "auto" } });
  prepare(client);
  const transport =
    typeof to === "string"
      ? new (isV1 ? HttpV1 : v2.StreamableHTTPClientTransport)(new URL(to))
      : new (isV1 ? StdioV1 : StdioV2)({ command: process.execPath, args: [CLI, "mcp", ...to], env, stderr: "ignore" });
  onTestFinished(() => client.close());
  await client.connect(transport as any);
  return client;
}

/** `callTool` with request options, which the two clients take in different places. */
export function callWith(client: any, params: object, options: object) {
  return client instanceof ClientV1
    ? client.callTool(params as any, undefined, options)
    : client.callTool(params, options);
}

/** Starts the proxy on a loopback port, and gives its URL. */
export async function listen(args: string[], env: Record<string, string> = {}) {
  const proxy = startNode([CLI, "mcp", "--listen", "127.0.0.1:0", ...args], { env });
  return (await proxy.printed(/listening on (\S+)\n/))[1] as string;
}

export async function ordersOverHttp(dir: string, ...more: string[]) {
  return (await startNode([ORDERS_SERVER, dir, "http", ...more]).printed(/(http\S+)\n/))[1] as string;
}

export async function serving(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${(server.address() as any).port}/mcp`;
}

/** A folder with a config for the agent `support`, and what people can see and do in its ledger. */
export async function project(support: object = SHOP, location = "ledger.db") {
  const dir = scratch({ "shadowgate.yaml": JSON.stringify({ ledger: location, agents: { support } }) });
  const config = join(dir, "shadowgate.yaml");
  const ledger = await Ledger.open(loadConfig(config).ledger, { create: true });
  onTestFinished(() => ledger.close());
  const releases = async () => [...(await ledger.read(() => loadControl(ledger, "support"))).state.releases.keys()];
  const runs = async () => {
    const all = await Promise.all((await releases()).map((release) => runsOf(ledger, { name: "support", release })));
    return all.flat();
  };
  return {
    dir,
    flags: ["--config", config],
    orders: node(ORDERS_SERVER, dir),
    releases,
    runs,
    run: async (id: string) => (await runs()).find((run) => run.case === id),
    entered: () => recordsIn(join(dir, "entered.jsonl")),
    cancelled: () => recordsIn(join(dir, "cancelled.jsonl")),
    command: (...args: string[]) => shadowgate([...args, "--config", config]),
    /** Signs the newest release, which a call must have recorded. */
    sign: async () => {
      const release = (await releases()).at(-1) as string;
      await signOff(ledger, { name: "support", release, spec: loadConfig(config).agents.get("support") as any });
    },
  };
}

export const inCase = (id: string, name: string, args: object, meta = {}) => ({
  name,
  arguments: args,
  _meta: { "shadowgate/case": id, ...meta },
});
export const refund = (id: string, order_id: string, amount = 40, meta = {}) =>
  inCase(id, "issue_refund", { order_id, amount }, meta);
