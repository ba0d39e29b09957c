import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { Cases } from "../../src/adapters/mcp/cases.ts";
import { eventsOf } from "../../src/adapters/mcp/lines.ts";
import { decode, encode, MESSAGE_BYTES } from "../../src/adapters/mcp/messages.ts";
import { LIMITS } from "../../src/base/limits.ts";
import { CLI, shadowgate, startNode } from "../support/cli.ts";
import { node, project, until } from "./support.ts";

const TOOLS = { look: { effect: "read", allow: "!has(args.amount) || args.amount <= 100" }, pay: {} };
const request = (id: unknown, method: string, params?: object) =>
  JSON.stringify({ jsonrpc: "2.0", id, method, params });
const call = (id: unknown, name: string, args: object = {}, more = {}) =>
  request(id, "tools/call", { name, arguments: args, ...more });

/** The proxy before a server that keeps what it is sent, with this test as a client that writes its own lines. */
async function wire() {
  const shop = await project({ tools: TOOLS });
  const log = join(shop.dir, "wire.log");
  const proxy = startNode([CLI, "mcp", ...shop.flags, ...node(join(import.meta.dirname, "wire-server.mjs"), log)]);
  proxy.child.stdin.on("error", () => undefined);
  const write = (...lines: string[]) => proxy.child.stdin.write(lines.map((line) => `${line}\n`).join(""));
  const replies = () =>
    proxy.output.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const received = () => (existsSync(log) ? readFileSync(log, "utf8").split("\n").slice(0, -1) : []);
  return {
    ...shop,
    proxy,
    write,
    replies,
    received,
    calls: () => received().filter((line) => !line.includes('"tools/list"')),
    reply: (id: number) => until(() => replies().find((reply) => reply.id === id) ?? expect.fail(`no reply to ${id}`)),
    /** Writes the last lines, and waits for the proxy to answer them and end. */
    finish: (...lines: string[]) => {
      write(...lines);
      proxy.child.stdin.end();
      return proxy.exited;
    },
  };
}

describe("a call cannot reach the server ungated", () => {
  it("in a batch, as a notification, under another spelling, or with a round's state", async () => {
    const { finish, received, replies } = await wire();
    const { code, stderr } = await finish(
      `[${call(1, "pay")}]`,
      call(undefined, "pay"),
      call(null, "pay"),
      `sending ${call(10, "pay")}`,
      request(undefined, "tasks/update", { taskId: "t" }),
      request(2, "Tools/Call ", { name: "pay" }),
      call(3, "look", {}, { Name: "pay" }),
      call(4, "look", { amount: 1, nested: [{ to: "a", TO: "b" }] }),
      call(5, "look", JSON.parse('{"__proto__":{"amount":500}}')),
      call(6, "look", {}, { requestState: "borrowed" }),
      call(7, "look", {}, { inputResponses: {} }),
      request(8, "tools/call", { name: ["look"] }),
      `{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"look","arguments":{"a":${"[".repeat(9_000)}${"]".repeat(9_000)}}}}`,
    );
    expect(received()).toEqual([]);
    expect(replies().map((reply) => reply.error.code)).toEqual(Array(11).fill(-32_600));
    expect(replies()[0].error.message).toContain("it is a batch");
    expect(stderr).toContain("it has no id");
    expect(code).toBe(0);
  });

  it("or differently from how it was judged, by a repeated key, an escape or a stray member", async () => {
    const { finish, calls, reply } = await wire();
    await finish(
      '{"jsonrpc":"2.0","id":1,"method":"tools/call","method":"ping","Method":"tools/call","params":{}}',
      '{"jsonrpc":"2.0","id":2,"method":"tools\\/c\\u0061ll","params":{"name":"pay"}}',
      '{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"pay","name":"look","arguments":{"amount":500,"amount":5}}}',
      `{"jsonrpc":"2.0","id":4,"result":{"inner":\r${call(5, "pay")}\r}}`,
    );
    const [ping, look, ...others] = calls();
    expect(ping).toBe('{"jsonrpc":"2.0","id":1,"method":"ping","params":{}}');
    expect(look).toContain('"params":{"name":"look","arguments":{"amount":5},');
    expect(others).toEqual([]);
    expect((await reply(2)).result._meta["shadowgate/verdict"].status).toBe("simulated");
  });

  it("or as a later round with other arguments, or twice", async () => {
    const { write, reply, calls } = await wire();
    write(call(1, "look", { ask: true, amount: 5 }));
    const { requestState } = (await reply(1)).result;
    const round = (id: number, amount: number) => call(id, "look", { ask: true, amount }, { requestState });
    write(round(2, 500), round(3, 5), round(4, 5));
    expect((await reply(2)).error.message).toContain("differ from its first round's");
    expect((await reply(3)).result.content).toEqual([]);
    expect((await reply(4)).error.message).toContain("continues no call");
    expect(calls().map((line) => JSON.parse(line).params.requestState)).toEqual([undefined, "s"]);
  });

  it("or as input for a task or a question that this connection does not know", async () => {
    const { finish, received, replies } = await wire();
    const input = { taskId: "t", inputResponses: { sure: { action: "accept" } } };
    await finish(
      ...["tasks/update", "Tasks/Update", "tasks/resume", "tasks/get"].map((method) => request(method, method, input)),
      '{"jsonrpc":"2.0","id":0,"result":{"action":"accept"}}',
    );
    expect(received()).toEqual([]);
    expect(replies().map(({ error }) => error.data.code)).toEqual(Array(4).fill("refused"));
  });

  it("or after it is cancelled", async () => {
    const { finish, calls, replies } = await wire();
    await finish(call(1, "look"), request(undefined, "notifications/cancelled", { requestId: 1 }), call(2, "pay"));
    expect(calls()).toEqual([]);
    expect(replies().map((reply) => reply.id)).toEqual([2]);
  });
});

it("keeps a number beyond 2^53 whole in both directions, and records its digits", async () => {
  const { finish, calls, runs } = await wire();
  const { stdout } = await finish(call(1, "look", { account: 0 }).replace(":0}", ":98765432109876543211}"));
  expect(calls()[0]).toContain('"account":98765432109876543211}');
  expect(stdout).toContain('"account":12345678901234567891}');
  expect((await runs())[0].actions[0].args).toEqual({ account: "98765432109876543211" });
});

it("never shows a client how such a number is marked, with which it could write JSON of its own", async () => {
  const { finish, calls } = await wire();
  const { stdout, stderr } = await finish(call(1, "name").replace('"name":"name"', '"name":98765432109876543211'));
  expect(stdout + stderr).not.toMatch(/[\da-f-]{36}98765/);
  expect(stdout).toContain("its `name` is a number");
  expect(calls()).toEqual([]);
});

it("begins a new case for a connection that names none, before its run is full", () => {
  const cases = new Cases({}, false);
  const ids = Array.from({ length: LIMITS.actions + 1 }, () => cases.of({}, true).id);
  expect([...new Set(ids)].map((id) => ids.indexOf(id))).toEqual([0, LIMITS.actions]);
});

it("refuses a second request under an open id, and more than 1,000 open requests", async () => {
  const { write, reply } = await wire();
  write(request(0, "hang"), call(0, "look"), ...Array.from({ length: 1_000 }, (_, at) => request(at + 1, "hang")));
  expect((await reply(0)).error.message).toContain("still open");
  expect((await reply(1_000)).error.data.code).toBe("limit_exceeded");
});

it("blocks arguments that are too large to judge, and stops at a line that is too long to read", async () => {
  const { write, reply, proxy, calls } = await wire();
  write(call(1, "look", { text: "x".repeat(2_000_000) }));
  expect((await reply(1)).result._meta["shadowgate/verdict"]).toMatchObject({ code: "invalid_args" });
  write("x".repeat(MESSAGE_BYTES + 1));
  expect(await proxy.exited).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("larger than 64,000,000 bytes"),
  });
  expect(calls()).toEqual([]);
});

describe("a broken server", () => {
  it("that writes plain text has it passed over, and quoted on stderr", async () => {
    const { finish, replies } = await wire();
    const { code, stderr } = await finish(request(1, "banner"), call(2, "look"));
    expect(replies()).toMatchObject([
      { id: 1, result: {} },
      { id: 2, result: { content: [] } },
    ]);
    expect([code, stderr]).toEqual([0, expect.stringContaining('the MCP server wrote "Server ready!"')]);
  });

  it("that gives a broken answer fails that request alone", async () => {
    const { finish, replies } = await wire();
    await finish(request(1, "broken"), request(2, "ping"));
    expect(replies()).toMatchObject([
      { id: 1, error: { data: { code: "server_failed" } } },
      { id: 2, result: {} },
    ]);
  });

  it("that cannot be started is named", async () => {
    const { flags, dir } = await project();
    const { code, stderr } = await startNode([CLI, "mcp", ...flags, "--", join(dir, "missing")]).exited;
    expect([code, stderr]).toEqual([
      2,
      expect.stringMatching(/^the MCP server could not be started: .*missing ENOENT\n$/),
    ]);
  });
});

it.each([
  [[], "no MCP server was named"],
  [["--url", "ftp://127.0.0.1/"], "must be an http"],
  [["--url", "http://127.0.0.1/", "--header", "Authorization: Bearer $NOT_SET_HERE"], "NOT_SET_HERE, which is not set"],
  [["--case", "T-1", "--case-arg", "ticket", "--", "server"], "cannot be used with"],
  [["--listen", "192.0.2.1:3000", "--", "server"], "not a loopback address"],
])("refuses the flags %j", async (args, problem) => {
  const { flags } = await project();
  expect(await shadowgate(["mcp", ...flags, ...args])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(problem),
  });
});

it("passes any notification through unchanged, on one line", () => {
  fc.assert(
    fc.property(fc.jsonValue(), (value) => {
      const message = { jsonrpc: "2.0", method: "notifications/message", params: { value } };
      expect(encode(decode(JSON.stringify(message, null, 2)))).toBe(JSON.stringify(message));
    }),
  );
});

it.each([
  ["a line that never ends", "x".repeat(1_000_000)],
  ["an event that never ends", `data: ${"x".repeat(1_000_000)}\n`],
])("stops reading server-sent events at %s", async (_, text) => {
  const chunks = (async function* () {
    for (let count = 0; count < 70; count += 1) yield Buffer.from(text);
  })();
  await expect(eventsOf(chunks, () => undefined).next()).rejects.toThrow("larger than 64,000,000 bytes");
});

it("reads server-sent events however they are cut into chunks", async () => {
  const bytes = Buffer.from(
    ': hi\r\nid: 7\r\ndata:\r\n\r\nevent: other\ndata: no\n\ndata: {"é":\ndata:1}\n\ndata: unfinished',
  );
  for (let cut = 0; cut <= bytes.length; cut += 1) {
    const seen: string[] = [];
    const chunks = (async function* () {
      yield* [bytes.subarray(0, cut), bytes.subarray(cut)];
    })();
    for await (const text of eventsOf(chunks, (id) => seen.push(id))) seen.push(text);
    expect(seen).toEqual(["7", '{"é":\n1}']);
  }
});
