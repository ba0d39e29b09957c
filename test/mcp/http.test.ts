import { once } from "node:events";
import { type RequestListener, request } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { describe, expect, it } from "vitest";
import { EventStream } from "../../src/adapters/mcp/event-stream.ts";
import { MESSAGE_BYTES } from "../../src/adapters/mcp/messages.ts";
import { CLI, startNode } from "../support/cli.ts";
import {
  callWith,
  connect,
  inCase,
  listen,
  ordersOverHttp,
  project,
  recordsIn,
  refund,
  serving,
  textOf,
  until,
} from "./support.ts";

const HELLO = {
  jsonrpc: "2.0",
  id: 1,
  method: "initialize",
  params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } },
};
const lookup = { name: "lookup_order", arguments: { order_id: "A17" } };

async function statusOf(url: string, headers: object, body: object = HELLO, method = "POST") {
  const sent = request(url, { method, headers: { "content-type": "application/json", ...headers } });
  const [response] = await once(sent.end(method === "POST" ? JSON.stringify(body) : undefined), "response");
  await once(response.resume(), "end");
  return response.statusCode;
}

describe("listening", () => {
  it("refuses web pages, and whatever is not MCP", async () => {
    const { flags, orders } = await project();
    const url = await listen([...flags, ...orders]);
    expect(await statusOf(url, { origin: "https://shop.example" })).toBe(403);
    expect(await statusOf(url, { origin: "http://localhost.shop.example" })).toBe(403);
    expect(await statusOf(url, { origin: "null" })).toBe(403);
    expect(await statusOf(url, { host: "shop.example" })).toBe(403);
    expect(await statusOf(url, { "content-type": "text/plain" })).toBe(415);
    expect(await statusOf(`${url}/other`, {})).toBe(404);
    expect(await statusOf(url, {}, [HELLO])).toBe(400);
    expect(await statusOf(url, {}, { ...HELLO, method: "ping" })).toBe(400);
    expect(await statusOf(url, {}, {}, "GET")).toBe(405);
    expect(await statusOf(url, { origin: "http://localhost:5173" })).toBe(200);
  });

  it("makes each session a case, and ends one without harm to another", async () => {
    const { flags, orders, runs } = await project();
    const url = await listen([...flags, ...orders]);
    const [first, second] = await Promise.all([connect("SDK 1", url), connect("SDK 1", url)]);
    for (const client of [first, second, first]) await client.callTool(lookup);
    expect((await runs()).map((run) => run.actions.length)).toEqual([2, 1]);

    const { sessionId } = first.transport;
    await first.transport.terminateSession();
    expect(await statusOf(url, { "mcp-session-id": sessionId }, { ...HELLO, method: "ping" })).toBe(404);
    expect(textOf(await second.callTool(lookup))).toContain("shipped");
  });

  it("keeps apart clients that have no session, though their ids and progress tokens are equal", async () => {
    const { flags, orders, cancelled } = await project();
    const url = await listen([...flags, ...orders]);
    const calls = await Promise.all(
      ["A17", "A18"].map(async (order_id) => {
        const [client, cancel, heard] = [await connect("client 2", url), new AbortController(), [] as string[]];
        const options = { signal: cancel.signal, onprogress: ({ message }: any) => heard.push(message) };
        const ended = callWith(client, { ...lookup, arguments: { order_id } }, options).catch(() => undefined);
        return { cancel, heard, ended };
      }),
    );
    await until(() => expect(calls.map(({ heard }) => heard)).toEqual([["A17"], ["A18"]]));
    for (const [at, { cancel }] of calls.entries()) {
      cancel.abort();
      await until(() => expect(cancelled()).toHaveLength(at + 1));
    }
  });

  it("passes list_changed to a client that subscribes to it", async () => {
    const { flags, orders } = await project();
    const client = await connect("client 2", await listen([...flags, ...orders]));
    const changed = new Promise((resolve) =>
      client.setNotificationHandler("notifications/tools/list_changed", resolve),
    );
    await client.listen({ toolsListChanged: true });
    await client.callTool({ name: "reword", arguments: {} });
    expect(await changed).toMatchObject({ method: "notifications/tools/list_changed" });
  });

  it("outlives a server that crashes, and on SIGTERM records what was in flight", async () => {
    const { flags, orders, sign, entered, run } = await project();
    const proxy = startNode([CLI, "mcp", "--listen", "127.0.0.1:0", ...flags, ...orders]);
    const client = await connect("client 2", (await proxy.printed(/listening on (\S+)\n/))[1] as string);
    await client.callTool(inCase("first", "unlisted", {}));
    await sign();
    await expect(client.callTool(refund("T-1", "crash"))).rejects.toThrow("exited with code 3");

    const slow = client.callTool(refund("T-2", "slow")).catch((error: Error) => error.message);
    await until(() => expect(entered()).toHaveLength(2));
    proxy.child.kill("SIGTERM");
    expect(await slow).toContain("did not answer before the connection was closed");
    expect((await proxy.exited).code).toBe(0);
    expect(await run("T-2")).toMatchObject({ status: "handed_back", actions: [{ state: "unknown" }] });
  });
});

it("hangs up on a client that has stopped reading", async () => {
  let isClosed = false;
  const message = { method: "notifications/message", params: { data: "x".repeat(MESSAGE_BYTES / 8) } };
  const url = await serving((_sent, response) => {
    const stream = new EventStream(response, () => (isClosed = true));
    for (let count = 0; count < 12; count += 1) stream.send(message);
  });
  request(url, (response) => response.pause().on("error", () => undefined))
    .on("error", () => undefined)
    .end();
  await until(() => expect(isClosed).toBe(true));
});

describe("a server at a URL", () => {
  it("gets the headers that --header names, from the environment", async () => {
    const { flags, dir } = await project();
    const args = [...flags, "--url", await ordersOverHttp(dir), "--header", "Authorization: Bearer $SHOP_TOKEN"];
    await (await connect("SDK 1", args, { env: { SHOP_TOKEN: "invented" } })).callTool(lookup);
    const sent = recordsIn(join(dir, "headers.jsonl"));
    expect(new Set(sent.map((headers) => headers.authorization))).toEqual(new Set(["Bearer invented"]));
    expect(sent.at(-1)["mcp-protocol-version"]).toBe("2025-11-25");
  });

  it.each<[string, RequestListener]>([
    ["answered HTTP 401\nhelp: give it a credential with --header", (_, response) => response.writeHead(401).end()],
    ["answered HTTP 307", (_, response) => response.writeHead(307, { location: "/elsewhere" }).end()],
    ['wrote "<html>", which is not an MCP message', (_, response) => response.end("<html>")],
    ["could not be reached: socket hang up", (sent) => sent.socket.destroy()],
    [
      "ended its response without an answer",
      (_, response) => response.writeHead(200, { "content-type": "text/event-stream" }).end(),
    ],
  ])("gives a clear error: %j", async (problem, listener) => {
    const { flags } = await project();
    await expect(connect("SDK 1", [...flags, "--url", await serving(listener)])).rejects.toThrow(
      `the MCP server ${problem}`,
    );
  });

  /** A server that shakes hands, and announces a changed tool list on the stream that belongs to no request. */
  const announcing: RequestListener = (sent, response) => {
    const reply = (message: object) => JSON.stringify({ jsonrpc: "2.0", ...message });
    if (sent.method === "GET") {
      response.writeHead(200, { "content-type": "text/event-stream" });
      return void response.write(`data: ${reply({ method: "notifications/tools/list_changed" })}\n\n`);
    }
    void json(sent).then(({ id }: any) => {
      const result = { protocolVersion: "2025-11-25", capabilities: {}, serverInfo: { name: "shop", version: "1" } };
      return id === undefined ? response.writeHead(202).end() : response.end(reply({ id, result }));
    });
  };

  it("has its list_changed passed on", async () => {
    const heard: string[] = [];
    const url = await listen([...(await project()).flags, "--url", await serving(announcing)]);
    await connect("SDK 1", url, {
      prepare: (client) => (client.fallbackNotificationHandler = async ({ method }: any) => heard.push(method)),
    });
    await until(() => expect(heard).toEqual(["notifications/tools/list_changed"]));
  });

  it("can have new sessions after 100 have been left open", async () => {
    const url = await listen([...(await project()).flags, "--url", await serving(announcing)]);
    for (let count = 0; count < 105; count += 1) expect(await statusOf(url, {})).toBe(200);
  });

  it.each(["ended", "broken"])("has a stream that is %s early resumed, and gets the request once", async (how) => {
    const posted: any[] = [];
    const url = await serving((sent, response) => {
      response.writeHead(200, { "content-type": "text/event-stream" });
      const answer = { jsonrpc: "2.0", id: 1, result: { resumed: sent.headers["last-event-id"] } };
      if (sent.method === "GET") response.end(`data: ${JSON.stringify(answer)}\n\n`);
      else {
        const cut = () => (how === "ended" ? response.end() : sent.socket.end());
        void json(sent).then((body) => posted.push(body) && response.write("id: 7\ndata:\n\n", cut));
      }
    });
    const proxy = startNode([CLI, "mcp", ...(await project()).flags, "--url", url]);
    proxy.child.stdin.write(`${JSON.stringify(HELLO)}\n`);
    expect(JSON.parse((await proxy.printed(/.*\n/))[0]).result).toEqual({ resumed: "7" });
    expect(posted).toEqual([HELLO]);
  });
});
