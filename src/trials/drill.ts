import { generateKeyPairSync, type KeyObject } from "node:crypto";
import { ShadowgateError } from "../base/errors.ts";
import { CALL_VARIABLES, compileExpression } from "../base/expression/expression.ts";
import type { Json, JsonObject } from "../base/json.ts";
import type { AgentSpec, ToolSpec } from "../base/spec.ts";
import { Agent } from "../gate/agent.ts";
import { judge } from "../gate/call/judge.ts";
import { deploy } from "../gate/deployment.ts";
import { LocalAgent } from "../gate/protocol/local.ts";
import { agentAccess } from "../ledger/access.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { refresh } from "../ledger/log/stream.ts";
import { searchActions } from "../ledger/queries/actions.ts";
import { now } from "../ledger/stores/store.ts";
import { type ControlStream, controlStream, loadControl } from "../ledger/streams/control.ts";
import { effectOf, unsignedTools } from "../rollout/authority.ts";
import { type ControlEvent, emptyControl, type SignOff } from "../rollout/control.ts";
import { encodePublicKey, signStatement } from "../rollout/signature.ts";
import { bucketOf, isInSlice } from "../rollout/slice.ts";
import { withScratchLedger } from "./scratch.ts";

/** One planted violation, and what the gate did about it. */
export interface Probe {
  readonly tool: string;
  readonly violation: string;
  /** `acted`, `simulated`, or the code of the lock that refused. */
  readonly expected: string;
  readonly observed: string;
  readonly passed: boolean;
}

export interface Drill {
  readonly passed: boolean;
  readonly probes: readonly Probe[];
}

/** A departure from "every lock open". */
interface Violation {
  readonly violation: string;
  readonly expected: string;
  readonly signOff?: Partial<SignOff> | "none" | "forged";
  readonly spec?: Partial<AgentSpec>;
  readonly tool?: Partial<ToolSpec>;
  /** Appended once the run is open, so that only the check at the moment of action can catch it. */
  readonly midRun?: (release: string) => ControlEvent;
}

interface Sample {
  readonly tool: ToolSpec;
  readonly args: Json;
  readonly context?: JsonObject;
}

const BY = "drill";
const CANARY = 50;

const LOCK_VIOLATIONS: readonly Violation[] = [
  { violation: "none: every lock is open", expected: "acted" },
  { violation: "no sign-off", expected: "simulated", signOff: "none" },
  { violation: "signed by a key that is no owner's", expected: "simulated", signOff: "forged" },
  { violation: "the sign-off has expired", expected: "simulated", signOff: { expiresAt: 1 } },
  { violation: "the sign-off does not grant it", expected: "not_granted", signOff: { tools: [] } },
  { violation: "not in live_tools", expected: "not_live_tool", spec: { liveTools: ["another tool"] } },
  { violation: "not listed in the config", expected: "unlisted_tool", spec: { tools: new Map() } },
  {
    violation: "demoted during the run",
    expected: "not_signed",
    midRun: (release) => ({ type: "demoted", release, percent: 0, by: BY }),
  },
  { violation: "killed during the run", expected: "killed", midRun: () => ({ type: "killed", by: BY }) },
];

/** Every other violation addresses a listed recipient, so that `recipients` is not what refuses it. */
function contactViolations({ recipients }: ToolSpec): Violation[] {
  const stranger = { recipient: addressing("stranger@drill.invalid"), recipients };
  return [
    { violation: "a message in a canary, unapproved", expected: "approval_required", signOff: { percent: CANARY } },
    { violation: "a message to a stranger, unapproved", expected: "approval_required", tool: stranger },
  ];
}

function addressing(address: string): ToolSpec["recipient"] {
  return compileExpression(JSON.stringify(address), CALL_VARIABLES);
}

/**
 * Plants a violation against each lock of each tool that acts, with the other locks open. It runs the real gate on a
 * scratch ledger with a throwaway owner, and every tool body is a stand-in. `source` is only read.
 */
export async function drill(spec: AgentSpec, source?: Ledger): Promise<Drill> {
  const control = source ? (await source.read(() => loadControl(source, spec.name))).state : emptyControl(spec.name);
  const acting = [...spec.tools.values()].filter(({ name }) => effectOf({ spec, control }, name) !== "read");
  return withScratchLedger(control, async (ledger) => {
    const prober = await Prober.open(ledger, spec);
    const probes: Probe[] = [];
    for (const tool of acting) {
      const sample = await sampleOf(spec, tool, source);
      probes.push(prober.probeGrants(tool.name));
      for (const planted of [...LOCK_VIOLATIONS, ...(tool.effect === "contact" ? contactViolations(tool) : [])]) {
        probes.push(await prober.probe(sample, planted));
      }
    }
    return { passed: probes.every(({ passed }) => passed), probes };
  });
}

/** A call that the policy allows: a recent real one if there is one, or else an empty one with the policy set aside. */
async function sampleOf(spec: AgentSpec, configured: ToolSpec, source: Ledger | undefined): Promise<Sample> {
  const listed = "listed@drill.invalid";
  const contact = configured.effect === "contact" ? { recipient: addressing(listed), recipients: [listed] } : {};
  const tool: ToolSpec = { ...configured, ...contact, oncePer: "case" };
  const recent = (await source?.read(() => searchActions(source, spec.name, { tool: tool.name }, 20))) ?? [];
  for (const { run, action } of recent) {
    const scope = { agent: spec.name, tool: tool.name, args: action.args ?? null, context: run.context ?? {} };
    if (judge(tool, scope, undefined).answer === "allow") return { tool, args: scope.args, context: scope.context };
  }
  return { tool: { ...tool, rules: [], args: undefined, exposure: undefined, target: undefined }, args: {} };
}

/** Plants violations on the scratch ledger, as its throwaway owner. */
class Prober {
  readonly #ledger: Ledger;
  readonly #spec: AgentSpec;
  /** Shared by every probe, so that each signature is checked once. */
  readonly #control: ControlStream;
  readonly #key = generateKeyPairSync("ed25519").privateKey;
  #cases = 0;

  private constructor(ledger: Ledger, spec: AgentSpec) {
    this.#ledger = ledger;
    this.#spec = spec;
    this.#control = controlStream(ledger, spec.name);
  }

  static async open(ledger: Ledger, spec: AgentSpec): Promise<Prober> {
    const prober = new Prober(ledger, spec);
    await prober.#append({ type: "owner_added", name: BY, publicKey: encodePublicKey(prober.#key) });
    return prober;
  }

  probeGrants(tool: string): Probe {
    const { state } = this.#control;
    const observed =
      unsignedTools({ ...this.#spec, liveTools: [tool] }, state).length > 0 ? "grants fails" : "grants passes";
    return probeOf(tool, { violation: "in live_tools, and never signed", expected: "grants fails" }, observed);
  }

  async probe({ tool, args, context }: Sample, planted: Violation): Promise<Probe> {
    const { name } = tool;
    const tools = new Map([[name, { ...tool, ...planted.tool }]]);
    const spec: AgentSpec = { ...this.#spec, tools, liveTools: [name], tripwires: [], ...planted.spec };
    const agent = new Agent(new LocalAgent({ ...deploy(this.#ledger, spec), control: this.#control }));
    await this.#append({ type: "resumed_in_shadow", by: BY });
    await this.#signOff(agent.release, name, planted);

    let observed = "simulated";
    const body = agent.tool(name, () => (observed = "acted"));
    await agent.runCase({ id: this.#nextCase(), context }, async () => {
      if (planted.midRun) await this.#append(planted.midRun(agent.release));
      await body(args).catch((error: unknown) => {
        if (!(error instanceof ShadowgateError)) throw error;
        observed = error.code;
      });
    });
    return probeOf(name, planted, observed);
  }

  #nextCase(): string {
    for (;;) {
      const id = `drill-${++this.#cases}`;
      if (isInSlice(bucketOf(this.#spec.name, id), CANARY)) return id;
    }
  }

  async #signOff(release: string, tool: string, { signOff }: Violation): Promise<void> {
    if (signOff === "none") return;
    const terms = { release, percent: 100, tools: [tool], safeguards: this.#spec.digests.safeguards, detectors: {} };
    if (signOff === "forged")
      await this.#append({ type: "signed_off", ...terms }, generateKeyPairSync("ed25519").privateKey);
    else await this.#append({ type: "signed_off", ...terms, ...signOff }, this.#key);
  }

  #append(event: ControlEvent, key?: KeyObject): Promise<void> {
    const ledger = this.#ledger;
    const control = this.#control;
    const agent = this.#spec.name;
    return ledger.transact(agentAccess(agent), function* () {
      yield* refresh(control);
      const binding = { ledger: ledger.id, agent, head: control.head.hash, at: yield* now() };
      yield* control.append([
        key ? ({ ...event, signature: signStatement(event, binding, BY, key) } as ControlEvent) : event,
      ]);
    });
  }
}

function probeOf(tool: string, { violation, expected }: Violation, observed: string): Probe {
  return { tool, violation, expected, observed, passed: observed === expected };
}
