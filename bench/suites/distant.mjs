import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { atLeast, atMost, formatTime } from "../support/measure.mjs";
import { openAgent } from "../support/refunds.mjs";
import { lastRelease } from "../support/release.mjs";

const CASES = 500;
const ROUND_TRIP_MS = 25;
const CONFIG = {
  agents: {
    support: {
      tools: { issue_refund: { target: ["order_id"], exposure: "args.amount" } },
      live_tools: ["issue_refund"],
      tripwires: [{ name: "payout", tools: ["issue_refund"], total: 1e9, per: "24h" }],
    },
  },
};

/** A relay on loopback that holds back each of the server's replies for the length of a round trip. */
async function startDelay(url) {
  const delayed = new URL(url);
  const port = Number(delayed.port);
  const relay = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: "127.0.0.1", port, noDelay: true });
    client.on("error", () => server.destroy()).pipe(server);
    server.on("error", () => client.destroy()).on("close", () => setTimeout(() => client.end(), ROUND_TRIP_MS));
    server.on("data", (chunk) => setTimeout(() => client.write(chunk), ROUND_TRIP_MS));
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  delayed.port = relay.address().port;
  return { url: delayed.href, close: () => relay.close() };
}

/** Starts every case at once, each to make one refund. A case that does not complete is handed back, now or later. */
async function measure(url, root) {
  const relay = await startDelay(url);
  const { agent, close } = await openAgent(relay.url, { config: CONFIG, isLive: true, root });
  const paid = new Set();
  const refund = agent.tool("issue_refund", ({ order_id }) => assert(!paid.has(order_id) && paid.add(order_id)));
  const handle = (id) => agent.runCase({ id }, () => refund({ order_id: id, amount: 40 }));
  await handle("first");
  paid.clear();

  const began = performance.now();
  const runs = await Promise.allSettled(Array.from({ length: CASES }, (_, number) => handle(`T-${number}`)));
  const time = performance.now() - began;
  await close();
  relay.close();
  const handedBack = runs.filter(({ value }) => value?.status !== "completed").length;
  return { rate: paid.size / time, handedBack, detail: `${paid.size} in ${formatTime(time)}` };
}

export default async function distant({ database }) {
  const [last, today] = [await measure(await database(), lastRelease()), await measure(await database())];
  const name = `live actions of ${CASES} concurrent cases, ${ROUND_TRIP_MS} ms from PostgreSQL`;
  return [
    atLeast(`${name}, over the last release's`, today.rate / last.rate, 10, `${today.detail}; ${last.detail}`),
    atMost("those cases that were handed back", today.handedBack, 0, `${today.handedBack}; ${last.handedBack}`),
  ];
}
