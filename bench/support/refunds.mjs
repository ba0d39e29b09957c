import assert from "node:assert/strict";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { join } from "node:path";

/** Every kind of tripwire is armed, and set so that none trips. */
export const CONFIG = {
  agents: {
    support: {
      tools: {
        issue_refund: {
          args: { order_id: "string", amount: "number", note: "string?" },
          allow: "args.amount > 0",
          approve: "args.amount > 300",
          target: ["order_id"],
          exposure: "args.amount",
          simulate: { id: "re_1", status: "succeeded" },
        },
        deny_request: { exposure: 0 },
      },
      criteria: { shadow: { cases: 20, agreement: 0.8 } },
      live_tools: ["issue_refund", "deny_request"],
      tripwires: [
        { name: "drift", tools: ["issue_refund"], false_alarm_every: 1000 },
        { name: "rate", tools: ["issue_refund"], window: 8, above: 0.9 },
        { name: "payout", tools: ["issue_refund"], total: 1e9, per: "24h" },
        { name: "bad-writes", refuted: 1 },
      ],
    },
  },
};

export const ACTIONS_PER_RUN = 20;

const TODAY = join(import.meta.dirname, "../..");

/** An agent on a ledger. If `isLive`, it is signed for 100%. `root` is the folder of the version to run. */
export async function openAgent(url, { config = CONFIG, isLive, root = TODAY }) {
  const { openGate } = await import(join(root, "dist/index.js"));
  const { Ledger } = await import(join(root, "dist/ledger/ledger.js"));
  const gate = await openGate({ config, ledger: url });
  const agent = await gate.agent("support");
  if (isLive && !(await agent.wouldAct({ id: "probe" })))
    await Ledger.use(url, {}, (ledger) => sign(root, ledger, agent));
  return { agent, close: () => gate.close() };
}

/** The refund agent, which makes four refunds to each denial. */
export async function openRefunds(url, isLive, config = CONFIG) {
  const { agent, close } = await openAgent(url, { config, isLive });
  let [calls, bodiesEntered] = [0, 0];
  const refund = agent.tool("issue_refund", () => ({ id: `re_${++bodiesEntered}`, status: "succeeded" }));
  const deny = agent.tool("deny_request", () => ({ id: `no_${++bodiesEntered}`, status: "denied" }));

  /** It gives when the run's actions began and ended, which leaves out its opening and its end. */
  async function run() {
    const id = randomUUID();
    const { mode, status, value } = await agent.runCase({ id }, async () => {
      const began = performance.now();
      for (let n = 0; n < ACTIONS_PER_RUN; n++) {
        await (calls++ % 5 ? refund : deny)({ order_id: `${id}/${n}`, amount: 40, note: "arrived damaged" });
      }
      return { began, ended: performance.now() };
    });
    if (status !== "completed" || (mode === "live") !== isLive) throw new Error(`a ${mode} run was ${status}`);
    return value;
  }

  /** Makes `count` runs, `atOnce` at a time, and gives the time for each action. */
  async function runs(count, atOnce = 1) {
    let sum = 0;
    for (let made = 0; made < count; made += atOnce) {
      const spans = await Promise.all(Array.from({ length: Math.min(atOnce, count - made) }, run));
      sum += Math.max(...spans.map(({ ended }) => ended)) - Math.min(...spans.map(({ began }) => began));
    }
    assert.equal(bodiesEntered, isLive ? calls : 0);
    return sum / count / ACTIONS_PER_RUN;
  }

  return { runs, close };
}

async function sign(root, ledger, { name, release, spec }) {
  const [{ changeControl }, { addOwner }, { appendSigned }] = await Promise.all(
    ["control", "owners", "signing"].map((module) => import(join(root, `dist/operations/${module}.js`))),
  );
  const { publicKey, privateKey: key } = generateKeyPairSync("ed25519");
  await addOwner(ledger, name, "bench", publicKey, { by: "bench" });
  const detectors = { drift: { up: 1, down: 4, alarm: 20 } };
  const signOff = { release, percent: 100, tools: spec.liveTools, safeguards: spec.digests.safeguards, detectors };
  await changeControl(ledger, name, (control) =>
    appendSigned(ledger, control, { type: "signed_off", ...signOff }, { key }),
  );
}
