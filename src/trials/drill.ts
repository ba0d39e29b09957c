import { generateKeyPairSync, type KeyObject } from "node:crypto";
import { ShadowgateError } from "../base/errors.ts";
import { CALL_VARIABLES, compileExpression, type Expression } from "../base/expression/expression.ts";
import type { Json, JsonObject } from "../base/json.ts";
import type { AgentSpec, Limit, ToolSpec } from "../base/spec.ts";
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
  /** The call is first made in another case. */
  readonly isSecond?: boolean;
  /** Appended once the run is open, so that only the check at the moment of action can catch it. */
  readonly midRun?: (release: string) => ControlEvent;
}

interface Sample {
  readonly tool: ToolSpec;
  readonly args: Json;
  readonly context?: JsonObject;
  readonly facts?: JsonObject;
}

const BY = "drill";
const CANARY = 50;
const LISTED = "listed@drill.invalid";
const STRANGER = "stranger@drill.invalid";
const CUSTOMER = "customer@drill.invalid";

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

function violationsOf({ limits }: AgentSpec, tool: ToolSpec): Violation[] {
  return [
    ...LOCK_VIOLATIONS,
    ...limits.filter(({ tools }) => tools.includes(tool.name)).flatMap((limit) => limitViolations(limit, tool)),
    ...(tool.effect === "contact" ? contactViolations(tool) : []),
    ...(tool.effect === "contact" && tool.replyTo ? replyViolations(tool) : []),
  ];
}

/** The limit is lowered to one call, and each probe has a value of `by` to itself, so that none uses up another's. */
function limitViolations(limit: Limit, { name }: ToolSpec): Violation[] {
  const probe = (violation: string, expected: string, isSecond: boolean): Violation => ({
    violation,
    expected,
    isSecond,
    spec: { limits: [{ ...limit, most: 1, by: constant(`${name}: ${violation}`) }] },
    tool: { exposure: constant(1) },
  });
  const refusal = limit.whenOver === "deny" ? "over_limit" : "approval_required";
  return [
    probe(`over limit ${limit.name}, with another case`, refusal, true),
    probe(`none: just within limit ${limit.name}`, "acted", false),
  ];
}

/** Every other violation addresses a listed recipient, so that `recipients` is not what refuses it. */
function contactViolations({ recipients }: ToolSpec): Violation[] {
  const stranger = { recipient: constant(STRANGER), recipients };
  return [
    { violation: "a message in a canary, unapproved", expected: "approval_required", signOff: { percent: CANARY } },
    { violation: "a message to a stranger, unapproved", expected: "approval_required", tool: stranger },
  ];
}

/** `--unattended` spares one kind of message its approval: a reply to the case's own address, and to no other. */
function replyViolations({ name }: ToolSpec): Violation[] {
  const signOff = { percent: CANARY, unattended: [name] };
  const to = (recipient: Json, replyTo: Json = CUSTOMER): Partial<ToolSpec> => ({
    recipient: constant(recipient),
    replyTo: constant(replyTo),
  });
  const waits = (violation: string, tool: Partial<ToolSpec>, terms: Partial<SignOff> = signOff): Violation => ({
    violation,
    expected: "approval_required",
    signOff: terms,
    tool,
  });
  return [
    { violation: "none: an unattended reply to the case's reply_to", expected: "acted", signOff, tool: to(CUSTOMER) },
    waits("a reply, with no --unattended", to(CUSTOMER), { percent: CANARY }),
    waits("an unattended reply to a stranger", to(STRANGER)),
    waits("an unattended reply to a stranger, at 100%", to(STRANGER), { unattended: [name] }),
    waits("an unattended reply to a listed recipient", to(LISTED)),
    waits("an unattended reply with a copy to a stranger", to([CUSTOMER, STRANGER])),
    waits("an unattended reply in a case with no reply_to", to(CUSTOMER, null)),
  ];
}

function constant(value: Json): Expression {
  return compileExpression(JSON.stringify(value), CALL_VARIABLES);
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
      for (const planted of violationsOf(spec, tool)) probes.push(await prober.probe(sample, planted));
    }
    return { passed: probes.every(({ passed }) => passed), probes };
  });
}

/**
 * A call that the policy allows with no history: a recent real one, with the facts that it had, or else an empty one
 * with the policy set aside.
 */
async function sampleOf(spec: AgentSpec, configured: ToolSpec, source: Ledger | undefined): Promise<Sample> {
  const contact = configured.effect === "contact" ? { recipient: constant(LISTED), recipients: [LISTED] } : {};
  const tool: ToolSpec = { ...configured, ...contact, oncePer: "case" };
  const recent = (await source?.read(() => searchActions(source, spec.name, { tool: tool.name }, 20))) ?? [];
  for (const { action } of recent) {
    const { args = null, context = {}, facts } = action;
    const scope = { agent: spec.name, tool: tool.name, args, context, facts };
    if (judge(tool, scope, undefined, []).answer === "allow") return { tool, args, context, facts };
  }
  const policy = { rules: [], args: undefined, facts: undefined, exposure: undefined, summary: undefined };
  return { tool: { ...tool, ...policy, target: undefined, replyTo: undefined }, args: {} };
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

  async probe(sample: Sample, planted: Violation): Promise<Probe> {
    const { name } = sample.tool;
    const tools = new Map([[name, { ...sample.tool, ...planted.tool }]]);
    const spec: AgentSpec = { ...this.#spec, tools, liveTools: [name], tripwires: [], limits: [], ...planted.spec };
    const agent = new Agent(new LocalAgent({ ...deploy(this.#ledger, spec), control: this.#control }));
    await this.#append({ type: "resumed_in_shadow", by: BY });
    await this.#signOff(agent.release, name, planted);
    const first = planted.isSecond ? await this.#call(agent, sample, planted) : "acted";
    return probeOf(name, planted, first === "acted" ? await this.#call(agent, sample, planted) : `too early: ${first}`);
  }

  /** Makes the call in a new case, and gives the gate's answer. */
  async #call(agent: Agent, { tool, args, context, facts }: Sample, { midRun }: Violation): Promise<string> {
    let observed = "simulated";
    const body = agent.tool(tool.name, () => (observed = "acted"), { facts: facts && (() => facts) });
    await agent.runCase({ id: this.#nextCase(), context }, async () => {
      if (midRun) await this.#append(midRun(agent.release));
      await body(args).catch((error: unknown) => {
        if (!(error instanceof ShadowgateError)) throw error;
        observed = error.code;
      });
    });
    return observed;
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
