import assert from "node:assert/strict";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { loadConfig } from "../../dist/config/load.js";
import { Gate } from "../../dist/gate/gate.js";
import { Ledger } from "../../dist/ledger/ledger.js";
import { changeControl } from "../../dist/operations/control.js";
import { addOwner } from "../../dist/operations/owners.js";
import { appendSigned } from "../../dist/operations/signing.js";
import { timed } from "./measure.mjs";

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

/** The refund agent on a ledger. If `isLive`, it is signed for 100%. */
export async function openRefunds(url, isLive) {
  const ledger = await Ledger.open(url, { create: true });
  const gate = new Gate(loadConfig(CONFIG), ledger);
  const agent = await gate.agent("support");
  if (isLive && !(await agent.wouldAct({ id: "probe" }))) await sign(ledger, agent);
  let bodiesEntered = 0;
  const refund = agent.tool("issue_refund", () => ({ id: `re_${++bodiesEntered}`, status: "succeeded" }));
  const deny = agent.tool("deny_request", () => ({ id: `no_${++bodiesEntered}`, status: "denied" }));

  /** One run of four refunds to each denial. It gives the time of each action, without the run's opening and end. */
  async function run() {
    const id = randomUUID();
    bodiesEntered = 0;
    const { mode, status, value } = await agent.runCase({ id }, () =>
      timed(ACTIONS_PER_RUN, async () => {
        for (let n = 0; n < ACTIONS_PER_RUN; n++) {
          await (n % 5 ? refund : deny)({ order_id: `${id}/${n}`, amount: 40, note: "arrived damaged" });
        }
      }),
    );
    if (status !== "completed" || (mode === "live") !== isLive) throw new Error(`a ${mode} run was ${status}`);
    assert.equal(bodiesEntered, isLive ? ACTIONS_PER_RUN : 0);
    return value;
  }

  async function runs(count) {
    let sum = 0;
    for (let n = 0; n < count; n++) sum += await run();
    return sum / count;
  }

  return { ledger, runs, close: () => gate.close() };
}

async function sign(ledger, { name, release, spec }) {
  const { publicKey, privateKey: key } = generateKeyPairSync("ed25519");
  await addOwner(ledger, name, "bench", publicKey, { by: "bench" });
  const detectors = { drift: { up: 1, down: 4, alarm: 20 } };
  const signOff = { release, percent: 100, tools: spec.liveTools, safeguards: spec.digests.safeguards, detectors };
  await changeControl(ledger, name, (control) =>
    appendSigned(ledger, control, { type: "signed_off", ...signOff }, { key }),
  );
}
