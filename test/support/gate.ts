import { generateKeyPairSync } from "node:crypto";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { assessRecorded } from "../../src/evidence/assess.ts";
import { type Agent, openGate } from "../../src/index.ts";
import { agentAccess } from "../../src/ledger/access.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { readEvidence } from "../../src/ledger/queries/evidence.ts";
import { loadControl } from "../../src/ledger/streams/control.ts";
import { appendSigned } from "../../src/operations/signing.ts";
import type { SignOff } from "../../src/rollout/control.ts";
import { encodePublicKey } from "../../src/rollout/signature.ts";
import { scratch } from "./scratch.ts";

export const OWNER = generateKeyPairSync("ed25519");

/** A gate on one agent, `support`, and a second handle on its ledger for what people do. Both close with the test. */
export async function openSupport(support: any, url = join(scratch(), "ledger.db"), release = {}) {
  const gate = await openGate({ config: { agents: { support } }, ledger: url });
  const ledger = await Ledger.open(url);
  onTestFinished(() => gate.close());
  onTestFinished(() => ledger.close());
  return { gate, ledger, url, agent: await gate.agent("support", { release }) };
}

/**
 * Puts a release live with a real signature, skipping the evidence that `promote` asks for. By default it grants the
 * deployment's `live_tools` at 100%. With an adapter, call it after the tools are gated: they are part of the release.
 */
export async function signOff(
  ledger: Ledger,
  agent: Pick<Agent, "name" | "release" | "spec">,
  terms: Partial<SignOff> = {},
) {
  const { liveTools: tools, digests } = agent.spec;
  await ledger.transact(agentAccess(agent.name), function* () {
    const control = yield* loadControl(ledger, agent.name);
    if (control.state.owners.size === 0) {
      yield* appendSigned(
        ledger,
        control,
        { type: "owner_added", name: "owner", publicKey: encodePublicKey(OWNER.publicKey) },
        {},
      );
    }
    const signed = {
      release: agent.release,
      percent: 100,
      tools,
      safeguards: digests.safeguards,
      detectors: {},
      ...terms,
    };
    yield* appendSigned(ledger, control, { type: "signed_off", ...signed }, { key: OWNER.privateKey });
  });
}

/** Every run of a release, oldest first, as the ledger has it. */
export async function runsOf(ledger: Ledger, agent: Pick<Agent, "name" | "release">) {
  const runs: any[] = [];
  for await (const { run } of readEvidence(ledger, { agent: agent.name, release: agent.release })) runs.push(run);
  return runs;
}

/** The outcome of each of a release's runs against people, by case. */
export async function outcomesOf(ledger: Ledger, agent: Pick<Agent, "name" | "release" | "spec">) {
  const outcomes = {};
  for await (const evidence of readEvidence(ledger, { agent: agent.name, release: agent.release }))
    outcomes[evidence.run.case] = assessRecorded(agent.spec, evidence, Date.now()).outcome;
  return outcomes;
}
