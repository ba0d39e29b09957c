import { join } from "node:path";
import { describe } from "vitest";
import { conformance, type OpenDriver } from "../adapters/conformance.ts";
import { hasPostgres, usePostgres } from "../support/postgres.ts";
import {
  type ClientKind,
  connect,
  inCase,
  listen,
  node,
  ORDERS_SERVER,
  ordersOverHttp,
  recordsIn,
  textOf,
} from "./support.ts";

function over(kind: ClientKind, transport: "stdio" | "HTTP", database?: () => Promise<string>) {
  const open: OpenDriver = async ({ config, dir }) => {
    const proxy =
      transport === "stdio"
        ? ["--config", config, ...node(ORDERS_SERVER, dir)]
        : await listen(["--config", config, "--url", await ordersOverHttp(dir)]);
    const client = await connect(kind, proxy);
    await client.listTools();
    return {
      entered: () => recordsIn(join(dir, "entered.jsonl")).map(({ tool, args }) => ({ tool, args })),
      async run(id, calls, before) {
        const told = [];
        for (const [index, { tool, args }] of calls.entries()) {
          await before(index);
          told.push(textOf(await client.callTool(inCase(id, tool, args))));
        }
        return told;
      },
    };
  };
  conformance(`the MCP proxy, with ${kind} and ${transport} on both sides,`, open, database);
}

over("SDK 1", "stdio");
over("client 2", "HTTP");

describe.skipIf(!hasPostgres)("on a PostgreSQL ledger", () => {
  const { database } = usePostgres();
  over("SDK 1", "stdio", database);
  over("client 2", "HTTP", database);
});
