import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Trial } from "../base/records.ts";
import { introductions } from "../gate/deployment.ts";
import { redactionKey, shareRedactionKey } from "../gate/redaction-key.ts";
import { agentAccess } from "../ledger/access.ts";
import { Ledger } from "../ledger/ledger.ts";
import { loadControl } from "../ledger/streams/control.ts";
import type { Control } from "../rollout/control.ts";
import { type AgentModule, loadAgentModule, refuseIfOff, type Site } from "./module.ts";
import type { Redaction } from "./reads.ts";

export type TrialResult = Pick<Trial, "kind" | "passed" | "summary">;

/** An agent module behind the real gate, on a ledger that is thrown away. It has no owner, so nothing can be live. */
export interface Scratch {
  readonly module: AgentModule;
  readonly redaction: Redaction;
  /** The agent as the real ledger had it when the trial began. */
  readonly control: Control;
  /** Tells the real ledger of the release and of the result. No run of a trial ever reaches it. */
  readonly record: (result: TrialResult) => Promise<void>;
}

export async function onScratch<T>(path: string, site: Site, trial: (scratch: Scratch) => Promise<T>): Promise<T> {
  const { spec } = site;
  refuseIfOff(spec);
  const control = (await site.ledger.read(() => loadControl(site.ledger, spec.name))).state;
  return withScratchLedger(control, async (ledger) => {
    await shareRedactionKey(site.ledger, ledger, spec);
    const redaction = { spec, key: await redactionKey(ledger, spec) };
    const module = await loadAgentModule(path, { ...site, ledger, limitsPerRun: true });
    const record = (result: TrialResult): Promise<void> => recordTrial(site, ledger, module.agent.release, result);
    return trial({ module, redaction, control, record });
  });
}

/**
 * A throwaway ledger for the agent whose real control is given. It may hold copies of real cases, out of the reach of
 * `erase`, so it goes even if the process exits early.
 */
export async function withScratchLedger<T>(
  { agent, notRead }: Control,
  body: (ledger: Ledger) => Promise<T>,
): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "shadowgate-trial-"));
  const remove = (): void => rmSync(folder, { recursive: true, force: true });
  process.once("exit", remove);
  try {
    return await Ledger.use(join(folder, "ledger.db"), { create: true }, async (ledger) => {
      // A fresh ledger would take the config's word that a tool is a read, and so run what the real one withholds.
      await ledger.transact(agentAccess(agent), function* () {
        yield* (yield* loadControl(ledger, agent)).append([{ type: "seen", notRead: [...notRead] }]);
      });
      return body(ledger);
    });
  } finally {
    process.off("exit", remove);
    remove();
  }
}

async function recordTrial({ ledger, spec }: Site, scratch: Ledger, id: string, result: TrialResult): Promise<void> {
  const { releases } = (await scratch.read(() => loadControl(scratch, spec.name))).state;
  const parts = releases.get(id)?.parts;
  if (!parts) throw new Error("a trial ended without a run");
  await ledger.transact(agentAccess(spec.name), function* () {
    const control = yield* loadControl(ledger, spec.name);
    yield* control.append([
      ...introductions(control.state, spec, [{ id, parts }]),
      { type: "trial", release: id, criteria: spec.digests.criteria, ...result },
    ]);
  });
}
