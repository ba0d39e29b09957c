import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { afterEach, expect, it, onTestFinished, vi } from "vitest";
import { sendNotices } from "../../src/gate/notify.ts";
import { kill } from "../../src/operations/kill.ts";
import { onBothLedgers } from "../support/ledgers.ts";
import { A17, ANN, BIG, liveSupport } from "./live-support.ts";

async function webhook(reply: () => number | Promise<number> = () => 204) {
  const received: any[] = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    received.push({ headers: request.headers, body, ...JSON.parse(body) });
    response.writeHead(await reply()).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { received, notify: `http://127.0.0.1:${(server.address() as AddressInfo).port}/hook` };
}

afterEach(() => void vi.useRealTimers().unstubAllEnvs());

onBothLedgers("the webhook", (newLedger) => {
  it("is told of an approval, a trip and a hand-back once each, signed, and with no arguments", async () => {
    vi.stubEnv("SHADOWGATE_WEBHOOK_SECRET", `whsec_${btoa("a test secret")}`);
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
      const signed = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`;
      expect(headers["webhook-signature"]).toBe(
        `v1,${createHmac("sha256", "a test secret").update(signed).digest("base64")}`,
      );
      expect(body).not.toContain("order_id");
    }
  });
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
