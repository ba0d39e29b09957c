import type { ReleaseParts } from "../../base/spec.ts";
import { PEOPLE } from "../../base/words.ts";
import { type Config, unlistedAgent } from "../../config/load.ts";
import { extendRelease, type ReleaseInput } from "../../config/release.ts";
import { authorityAccess } from "../../ledger/access.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { handlerOf, runsOfCase } from "../../ledger/queries/runs.ts";
import { switchedOff } from "../../rollout/authority.ts";
import { type Deployment, deploy, introduce, loadReleaseState } from "../deployment.ts";
import { recordDecision } from "../record/decisions.ts";
import { Attempt } from "../run/attempt.ts";
import { openRun, wouldAct } from "../run/open.ts";
import { Upkeep } from "../upkeep/upkeep.ts";
import { LocalRun } from "./local-run.ts";
import type {
  AgentProfile,
  CaseReply,
  DecisionReply,
  DecisionRequest,
  OpenRequest,
  SignalReply,
  ToolDefinitions,
  ToolProfile,
  WouldActReply,
  WouldActRequest,
} from "./messages.ts";
import { profileOf, toolsByName } from "./profile.ts";
import { withDefinitionParts } from "./release.ts";
import type { AgentChannel, GateTransport } from "./transport.ts";

/** The gate in this process, on a ledger that it has open. Messages are handed over as they are. */
export class LocalTransport implements GateTransport {
  readonly #config: Config;
  readonly #ledger: Ledger;
  readonly #upkeep = new Map<string, Upkeep>();

  constructor(config: Config, ledger: Ledger) {
    this.#config = config;
    this.#ledger = ledger;
  }

  async connect(name: string, release: ReleaseInput): Promise<LocalAgent> {
    const spec = this.#config.agents.get(name) ?? unlistedAgent(name);
    const deployment = deploy(this.#ledger, spec, extendRelease(spec.release, release, this.#config.dir));
    // The release is recorded with its first run, when adapters have added to it.
    await introduce(deployment, []);
    const upkeep = this.#upkeep.get(name) ?? new Upkeep(this.#ledger, spec, warn);
    this.#upkeep.set(name, upkeep);
    await upkeep.started;
    return new LocalAgent(deployment, () => upkeep.soon());
  }

  async close(): Promise<void> {
    await Promise.all([...this.#upkeep.values()].map((upkeep) => upkeep.stop()));
    await this.#ledger.close();
  }
}

function warn(problem: string): void {
  process.emitWarning(problem, "ShadowgateWarning");
}

const CHANGES = {
  imported: "recorded",
  replaced: "replaced",
  unchanged: "unchanged",
  skippedLive: "skipped_live",
} as const;

export class LocalAgent implements AgentChannel {
  readonly deployment: Deployment;
  readonly profile: AgentProfile;
  readonly tools: ReadonlyMap<string, ToolProfile>;
  /** Called when a run has ended in a way that people may need a notice of. */
  readonly onNotice: () => void;

  /** `sibling` is another release of the same deployment, whose profile is this one's too. */
  constructor(deployment: Deployment, onNotice: () => void = () => undefined, sibling?: LocalAgent) {
    this.deployment = deployment;
    this.onNotice = onNotice;
    this.profile = sibling?.profile ?? profileOf(deployment.spec, deployment.ledger.id);
    this.tools = sibling?.tools ?? toolsByName(this.profile);
  }

  get release(): string {
    return this.deployment.release.id;
  }

  /** The channel of another release of this agent. */
  withParts(parts: ReleaseParts): LocalAgent {
    const { ledger, spec, control } = this.deployment;
    return new LocalAgent({ ...deploy(ledger, spec, parts), control }, this.onNotice, this);
  }

  withDefinitions(definitions: ToolDefinitions): LocalAgent {
    const { release, control } = this.deployment;
    const parts = withDefinitionParts(release.parts, definitions, control.state.releases);
    return parts === release.parts ? this : this.withParts(parts);
  }

  async open({ case: id, slice_key: sliceKey, context, input, turn, observe }: OpenRequest): Promise<LocalRun> {
    const opening = await openRun(this.deployment, { id, sliceKey, context, input, turn, observe });
    return new LocalRun(this, new Attempt(this.deployment, opening));
  }

  async wouldAct({ case: id, slice_key: sliceKey }: WouldActRequest): Promise<WouldActReply> {
    return { would_act: await wouldAct(this.deployment, { id, sliceKey }) };
  }

  async describeCase(id: string): Promise<CaseReply> {
    const { ledger, spec } = this.deployment;
    const runs = await ledger.read(() => runsOfCase(spec.name, id));
    return { handled_by: handlerOf(runs), was_live: runs.some(({ mode }) => mode === "live") };
  }

  async recordDecision(id: string, { actions, source = PEOPLE }: DecisionRequest): Promise<DecisionReply> {
    const { ledger, spec } = this.deployment;
    return { change: CHANGES[await recordDecision(ledger, spec, { case: id, source, actions })] };
  }

  async signal(): Promise<SignalReply> {
    const { ledger, spec } = this.deployment;
    const releaseState = await ledger.transact(authorityAccess(spec.name), () => loadReleaseState(this.deployment));
    return { halt: switchedOff(releaseState) };
  }
}
