import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { afterEach, expect, it, onTestFinished, vi } from "vitest";
import { sendNotices } from "../../src/gate/upkeep/notify.ts";
import { kill } from "../../src/operations/kill.ts";
import { shadowgate, startNode } from "../support/cli.ts";
import { openSupport } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { ROOT, scratch } from "../support/scratch.ts";
import { A17, ANN, BIG, failure, liveSupport, SUPPORT } from "./live-support.ts";

async function webhook(reply: () => number | Promise<number> = () => 204) {
  const received: any[] = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    received.push({ headers: request.headers, body, ...JSON.parse(body) });
    response.writeHead(await reply()).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { received, notify: `http://127.0.0.1:${(server.address() as AddressInfo).port}/hook` };
}

const SECRET = btoa("a test secret");
const DAY = 24 * 3_600_000;

afterEach(() => void vi.useRealTimers().unstubAllEnvs());

onBothLedgers("the webhook", (newLedger) => {
  it("is told of an approval, a trip and a hand-back once each, signed, and with no arguments", async () => {
    vi.stubEnv("SHADOWGATE_WEBHOOK_SECRET", `whsec_${SECRET}`);
    const { received, notify } = await webhook();
    const tripwires = [{ name: "cap", tools: ["issue_refund"], total: 1, per: "1h" }];
    const { agent, gate, refund } = await liveSupport(await newLedger(), { notify, tripwires });
    await agent.runCase({ id: "T-1" }, () => refund(BIG));
    await agent.runCase({ id: "T-2" }, () => refund(A17));
    await gate.close();

    expect(received.map(({ type }) => type).sort((a, b) => a.localeCompare(b))).toEqual([
      "approval_requested",
      "handed_back",
      "tripped",
    ]);
    for (const { headers, body } of received) {
      expect(new Webhook(`whsec_${SECRET}`).verify(body, headers)).toEqual(JSON.parse(body));
      expect(body).not.toContain("order_id");
    }
  });

  it.each([
    ["closes the gate", "await gate.close();"],
    ["runs out of work", ""],
    ["exits at once", "process.exit();"],
  ])("is told of a dead process's run by a brief one that %s", async (_, ending) => {
    const { received, notify } = await webhook();
    const support = { ...SUPPORT, notify, lease: "1s" };
    const { agent, gate, url } = await liveSupport(await newLedger(), support);
    // Begun, and never finished.
    await new Promise<void>((begun) => void agent.runCase({ id: "T-1" }, () => new Promise(() => begun())));
    await gate.close();
    await new Promise((resolve) => setTimeout(resolve, 1_000));

    const script = `
      const { openGate } = await import(${JSON.stringify(join(ROOT, "dist/index.js"))});
      const gate = await openGate(${JSON.stringify({ config: { agents: { support } }, ledger: url })});
      await gate.agent("support");
      ${ending}`;
    expect(await startNode(["--input-type=module", "-e", script]).exited).toMatchObject({ code: 0, stderr: "" });
    await vi.waitUntil(() => received.length > 0, 30_000);
    expect(received).toMatchObject([{ type: "handed_back", case: "T-1", cause: "lease_expired" }]);
  });

  it("is told at `close` of a whole backlog", async () => {
    const { received, notify } = await webhook();
    const { gate, ledger } = await liveSupport(await newLedger(), { notify });
    for (let count = 0; count < 60; count++) await kill(ledger, "support", ANN);
    await gate.close();
    expect(new Set(received.map(({ headers }) => headers["webhook-id"])).size).toBe(60);
  });

  it("that is down is left alone by the next process, however much waits", async () => {
    const { received, notify } = await webhook(() => 503);
    const { ledger } = await liveSupport(await newLedger());
    for (let count = 0; count < 60; count++) await kill(ledger, "support", ANN);
    const send = () => sendNotices(ledger, "support", { url: notify, secretEnv: "UNSET" });
    expect([(await send()).length, await send(), received.length]).toEqual([50, [], 50]);
  });

  it("is told of what has waited for days, but not of the history before it was added", async () => {
    const { received, notify } = await webhook();
    const { ledger, url } = await liveSupport(await newLedger());
    async function killAndWait(reason: string, ms: number) {
      await kill(ledger, "support", { ...ANN, reason });
      await rawSql(url, `UPDATE notices SET at = at - ${ms}`);
      await sendNotices(ledger, "support", { url: notify, secretEnv: "UNSET" });
    }
    await killAndWait("history", 2 * DAY);
    await killAndWait("first", 0);
    await killAndWait("late", 7 * DAY);
    expect(received.map(({ reason }) => reason)).toEqual(["first", "late"]);
  });
});

it("`close` gives up on a webhook that never answers, and the notice stays queued", async () => {
  const { received, notify } = await webhook(() => new Promise(() => {}));
  const { gate, ledger, url } = await liveSupport(undefined, { notify });
  await kill(ledger, "support", ANN);
  await gate.close();
  expect(received).toHaveLength(1);
  expect(await rawSql(url, "SELECT attempts FROM notices WHERE send_at IS NOT NULL")).toEqual([{ attempts: 1 }]);
});

it.each([SECRET, "whsec_+/+/abcd"])("the secret %s verifies at a receiver", async (secret) => {
  vi.stubEnv("SHADOWGATE_WEBHOOK_SECRET", secret);
  const { received, notify } = await webhook();
  const { gate, ledger } = await liveSupport(undefined, { notify });
  await kill(ledger, "support", { ...ANN, reason: "naïve ☃" });
  await gate.close();
  expect(new Webhook(secret).verify(received[0].body, received[0].headers)).toMatchObject({ reason: "naïve ☃" });
});

it.each([
  ["my-invented-phrase", "is not base64"],
  ["whsec_invented!", "is not base64"],
  ["invented12", "its padding"],
  ["whsec_invented\n", "a line break"],
  ["whsec_", "only its prefix"],
])("the secret %j is refused at the start, and not shown", async (secret, cause) => {
  vi.stubEnv("SHADOWGATE_WEBHOOK_SECRET", secret);
  const error = await failure(openSupport({ ...SUPPORT, notify: (await webhook()).notify }));
  expect(error).toMatchObject({ code: "invalid_config", message: expect.stringContaining(cause) });
  expect(error.stack).not.toContain("invented");
});

it("`kill` works with a secret that cannot, and leaves its notice for a process that can sign", async () => {
  const { received, notify } = await webhook();
  const { url } = await liveSupport();
  const cwd = scratch();
  writeFileSync(join(cwd, "shadowgate.yaml"), JSON.stringify({ ledger: url, agents: { support: { notify } } }));
  const { code, stdout, stderr } = await shadowgate(["kill"], { cwd, env: { SHADOWGATE_WEBHOOK_SECRET: "invented!" } });
  expect({ code, received }).toEqual({ code: 0, received: [] });
  expect(stdout).toContain("Killed support");
  expect(stderr).toContain("is not base64");
  expect(stderr).not.toContain("invented");
  await openSupport({ ...SUPPORT, notify }, url).then(({ gate }) => gate.close());
  expect(received).toMatchObject([{ type: "killed" }]);
});

it("a webhook that has not answered holds up no run", async () => {
  let respond!: (status: number) => void;
  const response = new Promise<number>((resolve) => (respond = resolve));
  const { received, notify } = await webhook(() => response);
  const { agent, refund, done } = await liveSupport(undefined, { notify });
  await agent.runCase({ id: "T-1" }, () => refund(BIG));
  await vi.waitUntil(() => received.length > 0, 30_000);
  await agent.runCase({ id: "T-2" }, () => refund(A17));
  expect(done).toEqual([A17]);
  respond(204);
});

it("a notice that fails is sent again under the same id after a pause, until it arrives", async () => {
  const statuses = [503, 204];
  const { received, notify } = await webhook(() => statuses.shift()!);
  const { ledger } = await liveSupport();
  await kill(ledger, "support", { ...ANN, reason: "a drill" });
  const start = Date.now();
  const sendAfter = (ms) => {
    vi.setSystemTime(start + ms);
    return sendNotices(ledger, "support", { url: notify, secretEnv: "UNSET" });
  };
  expect([await sendAfter(0), await sendAfter(1_000), await sendAfter(11_000), await sendAfter(3_600_000)]).toEqual([
    ["it answered 503"],
    [],
    [],
    [],
  ]);
  expect(received).toMatchObject([{ type: "killed", by: "ann", reason: "a drill" }, { id: received[0].id }]);
});
