import type { ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { inCase, listen, project, serving } from "./support.ts";

const CLIENT = { "io.modelcontextprotocol/protocolVersion": "2026-07-28" };

export interface Received {
  readonly message: any;
  readonly response: ServerResponse;
  /** Answers with this JSON text as the result. */
  readonly result: (json: string) => void;
  readonly error: (code: number, status?: number, message?: string) => void;
}

/**
 * The proxy before a scripted HTTP server with one tool, `pay`, whose release is signed. The test is the client, and
 * both sides write their own JSON, since the official libraries would round its numbers.
 */
export async function scripted(pay: object, script: (received: Received) => unknown, inputSchema: object = {}) {
  const received: string[] = [];
  const tools = [{ name: "pay", inputSchema: { type: "object", ...inputSchema } as object }];
  const upstream = await serving(async (request, response) => {
    const body = await text(request);
    const message = JSON.parse(body);
    const send = (status: number, member: string) =>
      void response.writeHead(status).end(`{"jsonrpc":"2.0","id":${JSON.stringify(message.id)},${member}}`);
    const result = (json: string) => send(200, `"result":${json}`);
    const error = (code: number, status = 200, message = "no") =>
      send(status, `"error":${JSON.stringify({ code, message })}`);
    if (message.method === "tools/list") return result(JSON.stringify({ tools }));
    received.push(body);
    script({ message, response, result, error });
  });
  const shop = await project({ tools: { pay }, live_tools: ["pay"] });
  const url = await listen([...shop.flags, "--url", upstream]);

  /** Gives the text of the answer. */
  async function call(id: string, args = "{}", { meta = {}, params = {}, name = "pay" } = {}) {
    const whole = { ...inCase(id, name, { ARGS: 0 }, { ...CLIENT, ...meta }), ...params };
    const message = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: whole });
    const body = message.replace('{"ARGS":0}', args);
    const response = await fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body });
    return /^data: (.*)$/m.exec(await response.text())?.[1] as string;
  }
  await call("first", "{}", { name: "unlisted" });
  await shop.sign();
  return { ...shop, call, received, tools };
}
