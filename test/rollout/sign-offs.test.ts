import { generateKeyPairSync } from "node:crypto";
import { expect, it } from "vitest";
import { agentAccess } from "../../src/ledger/access.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { now } from "../../src/ledger/stores/store.ts";
import { loadControl } from "../../src/ledger/streams/control.ts";
import { demote } from "../../src/operations/demote.ts";
import { kill, resume } from "../../src/operations/kill.ts";
import { addOwner, removeOwner } from "../../src/operations/owners.ts";
import { encodePublicKey, signStatement } from "../../src/rollout/signature.ts";
import { A17, ANN, liveSupport, SUPPORT, toolsOf } from "../gate/live-support.ts";
import { OWNER, openSupport, signOff } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";

const STRANGER = generateKeyPairSync("ed25519");
const AS_OWNER = { key: OWNER.privateKey };

/** Appends a well-chained event, as someone with write access to the ledger could. */
function plant(ledger, make: (binding: any) => object) {
  return ledger.transact(agentAccess("support"), function* () {
    const control = yield* loadControl(ledger, "support");
    yield* control.append([
      make({ ledger: ledger.id, agent: "support", head: control.head.hash, at: yield* now() }) as any,
    ]);
  });
}

const signed = (statement, binding, key = OWNER.privateKey) => ({
  ...statement,
  signature: signStatement(statement, binding, "owner", key),
});

async function pays(agent, id = "T-1") {
  const { refund, done } = toolsOf(agent);
  await agent.runCase({ id }, () => refund(A17));
  return done.length > 0;
}

onBothLedgers("a sign-off", (newLedger) => {
  const FORGERIES = {
    unsigned: (statement) => statement,
    "signed by a stranger in the owner's name": (statement, binding) => signed(statement, binding, STRANGER.privateKey),
    "edited to a higher percent": (statement, binding) => ({
      ...signed({ ...statement, percent: 1 }, binding),
      percent: 100,
    }),
    "edited to drop its expiry": (statement, binding) => ({
      ...signed({ ...statement, expiresAt: 1 }, binding),
      expiresAt: undefined,
    }),
    "made for another ledger": (statement, binding) => signed(statement, { ...binding, ledger: "another" }),
    "made for another agent": (statement, binding) => signed(statement, { ...binding, agent: "billing" }),
    "made at another head": (statement, binding) => signed(statement, { ...binding, head: "0".repeat(64) }),
    "given a signature that is not one": (statement) => ({
      ...statement,
      signature: { owner: "owner", value: "not base64!" },
    }),
  };

  async function planted(make) {
    const { agent, ledger } = await openSupport(SUPPORT, await newLedger());
    await addOwner(ledger, "support", "owner", OWNER.publicKey, ANN);
    const terms = {
      release: agent.release,
      percent: 100,
      tools: ["issue_refund"],
      safeguards: agent.spec.digests.safeguards,
      detectors: {},
    };
    await plant(ledger, (binding) => make({ type: "signed_off", ...terms }, binding));
    return { paid: await pays(agent), problems: (await verifyLedger(ledger)).problems };
  }

  it("grants when it is genuine", async () => {
    expect(await planted(signed)).toEqual({ paid: true, problems: [] });
  });

  it.for(Object.entries(FORGERIES))("grants nothing, and fails verification, when it is %s", async ([, make]) => {
    expect(await planted(make)).toEqual({
      paid: false,
      problems: [expect.stringContaining("without a valid signature")],
    });
  });

  it("grants nothing once it has expired", async () => {
    expect((await planted((statement, binding) => signed({ ...statement, expiresAt: binding.at }, binding))).paid).toBe(
      false,
    );
  });

  it("cannot be replayed after a demotion, and a demotion cannot raise", async () => {
    const { agent, ledger, url } = await liveSupport(await newLedger());
    const [{ body }] = await rawSql(url, `SELECT body FROM events WHERE body LIKE '%signed_off%'`);
    await agent.runCase({ id: "T-0" }, () => {});
    await demote(ledger, "support", { percent: 0.01, ...ANN });
    await plant(ledger, () => JSON.parse(body));
    await plant(ledger, () => ({ type: "demoted", release: agent.release, percent: 100, ...ANN }));
    expect(await pays(agent)).toBe(false);
  });

  it("is not brought back by a resume that no owner signed", async () => {
    const { agent, ledger } = await liveSupport(await newLedger());
    await kill(ledger, "support", ANN);
    await expect(resume(ledger, "support", { ...ANN, key: STRANGER.privateKey })).rejects.toMatchObject({
      code: "refused",
    });
    await plant(ledger, () => ({ type: "resumed" }));
    expect(await pays(agent)).toBe(false);
  });

  it("cannot come from an owner who added themselves", async () => {
    const { ledger } = await liveSupport(await newLedger());
    for (const signer of [ANN, { key: STRANGER.privateKey }]) {
      await expect(addOwner(ledger, "support", "eve", STRANGER.publicKey, signer)).rejects.toMatchObject({
        code: "refused",
      });
    }
    await plant(ledger, () => ({ type: "owner_added", name: "eve", publicKey: encodePublicKey(STRANGER.publicKey) }));
    await plant(ledger, () => ({ type: "owner_removed", name: "owner" }));
    expect([...(await ledger.read(() => loadControl(ledger, "support"))).state.owners.keys()]).toEqual(["owner"]);
  });

  it("ends with its owner, who cannot be the last", async () => {
    const { agent, ledger } = await liveSupport(await newLedger());
    await expect(removeOwner(ledger, "support", "owner", AS_OWNER)).rejects.toThrow("the last owner");
    await addOwner(ledger, "support", "bo", STRANGER.publicKey, AS_OWNER);
    expect(await pays(agent, "T-1")).toBe(true);
    await removeOwner(ledger, "support", "owner", { key: STRANGER.privateKey });
    expect(await pays(agent, "T-2")).toBe(false);
  });

  it("ends when another release reaches 100%, and not before", async () => {
    const { agent, ledger, url } = await liveSupport(await newLedger());
    const { agent: next } = await openSupport(SUPPORT, url, { prompt: "next" });
    await signOff(ledger, next, { percent: 50 });
    expect(await pays(agent, "T-1")).toBe(true);
    await signOff(ledger, next);
    expect([await pays(agent, "T-2"), await pays(next, "T-3")]).toEqual([false, true]);
  });
});
