import { expect, it, vi } from "vitest";
import { Server } from "../../src/adapters/mcp/server.ts";
import { urlTransport } from "../../src/adapters/mcp/url-transport.ts";
import { freePort } from "../support/postgres.ts";
import { type Received, scripted } from "./scripted.ts";
import { serving, until } from "./support.ts";

type Script = (received: Received) => unknown;

const statuses = (...all: number[]) =>
  all.map((status): [string, Script] => [`HTTP ${status}`, ({ response }) => response.writeHead(status).end()]);
const codes = (...all: number[]) => all.map((code): [string, Script] => [`error ${code}`, ({ error }) => error(code)]);

const BEFORE_ANY_WORK: [string, Script][] = [
  ...statuses(307, 400, 401, 403, 404, 413, 429),
  ...codes(-32_601, -32_020, -32_021, -32_022, -32_042),
  ["a gateway's own error", ({ error }) => error(-32_000, 429)],
];
const PERHAPS_AFTER_WORK: [string, Script][] = [
  ...statuses(303, 408, 409, 500, 502, 503, 504),
  ...codes(-32_600, -32_602, -32_603),
  ["a crash called HTTP 400", ({ error }) => error(-32_603, 400)],
  ["a cut connection", ({ response }) => response.destroy()],
];

it.each([
  ["failed", BEFORE_ANY_WORK, 2],
  ["unknown", PERHAPS_AFTER_WORK, 1],
])("settles as %s, and sends again only what did no work", async (state, endings, sends) => {
  const scripts = new Map(endings);
  const { call, received, run } = await scripted({}, (sent) => scripts.get(sent.message.params.arguments.how)?.(sent));
  for (const how of scripts.keys()) {
    received.length = 0;
    expect(JSON.parse(await call(how, JSON.stringify({ how }))).error, how).toBeDefined();
    await call(how, JSON.stringify({ how }));
    expect([how, (await run(how)).actions[0].state, received.length]).toEqual([how, state, sends]);
  }
});

it("leaves unknown a refusal of a later round, since the first may have done work", async () => {
  const { call, run } = await scripted({}, ({ message, result, response }) =>
    message.params.requestState
      ? response.writeHead(403).end()
      : result('{"resultType":"input_required","requestState":"s"}'),
  );
  const { requestState } = JSON.parse(await call("T-1")).result;
  await call("T-1", "{}", { params: { requestState } });
  expect(await run("T-1")).toMatchObject({ status: "handed_back", actions: [{ state: "unknown" }] });
});

it("keeps following a task when a look at it is refused", async () => {
  const looks: Script[] = [
    ({ result }) => result('{"resultType":"task","taskId":"t","status":"working","pollIntervalMs":1}'),
    ({ response }) => response.writeHead(403).end(),
    ({ error }) => error(-32_603),
    ({ result }) => result('{"taskId":"t","status":"completed","result":{"content":[]}}'),
  ];
  const { call, run } = await scripted({}, (sent) => looks.shift()?.(sent));
  await call("T-1");
  await until(async () => expect((await run("T-1")).actions[0].state).toBe("succeeded"));
});

it("keeps a redacted value out of the ledger, though an error quotes it", async () => {
  const { call, runs } = await scripted({ redact: ["card"] }, ({ message, error, result }) =>
    message.params.arguments.as === "error"
      ? error(-32_603, 200, "card visa-4242 was declined")
      : result('{"isError":true,"content":[{"type":"text","text":"{\\"card\\":\\"visa-4242\\"}"}]}'),
  );
  for (const as of ["error", "result"]) {
    expect(await call(as, JSON.stringify({ as, card: "visa-4242" }))).toContain("visa-4242");
  }
  expect(JSON.stringify(await runs())).not.toContain("visa-4242");
});

it("refuses a call whose `target` is not in the tool's schema", async () => {
  const schema = { properties: { invoice: { type: "string" } }, additionalProperties: false };
  const { call, received } = await scripted({ target: ["invoce"] }, () => undefined, schema);
  expect(await call("T-1", '{"invoice":"I-1"}')).toContain("did you mean `invoice`");
  expect(received).toEqual([]);
});

it.each<[string, boolean, () => Promise<string>]>([
  ["a refused connection", true, async () => `http://127.0.0.1:${await freePort()}/`],
  ["a failed TLS handshake", true, async () => (await serving(() => undefined)).replace("http:", "https:")],
  ["a connection that is cut", false, () => serving((sent) => sent.socket.destroy())],
  [
    "HTTP 403 for the rest of a stream",
    false,
    () =>
      serving(({ method }, response) =>
        method === "GET"
          ? response.writeHead(403).end()
          : response.writeHead(200, { "content-type": "text/event-stream" }).end("id: 7\ndata:\n\n"),
      ),
  ],
])("takes %s as proof that no work was done: %s", async (_, isProof, url) => {
  const [onRefused, ignore] = [vi.fn(), () => undefined];
  const events = { onMessage: ignore, onNoise: ignore, onFailure: ignore };
  const server = new Server(urlTransport(new URL(await url()), {}), events);
  const { signal } = new AbortController();
  await expect(server.ask("tools/call", {}, { signal, onRefused })).rejects.toThrow("the MCP server");
  expect(onRefused.mock.calls.length > 0).toBe(isProof);
  await server.close();
});
