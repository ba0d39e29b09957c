import { ShadowgateError } from "../base/errors.ts";
import type { AgentSpec, ReleaseParts } from "../base/spec.ts";
import type { Call } from "../gate/call/call.ts";
import { capture, factsFrom } from "../gate/call/execute.ts";
import { type Deployment, deploy, introduce } from "../gate/deployment.ts";
import { outcomeOf, returnedEnding } from "../gate/protocol/endings.ts";
import { LocalAgent } from "../gate/protocol/local.ts";
import { LocalRun } from "../gate/protocol/local-run.ts";
import type { CallRequest, ReleaseRequest, SettleRequest } from "../gate/protocol/messages.ts";
import { withClientParts } from "../gate/protocol/release.ts";
import { Attempt } from "../gate/run/attempt.ts";
import { authorityAccess } from "../ledger/access.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { parseId } from "../ledger/log/ids.ts";
import { refresh } from "../ledger/log/stream.ts";
import { findRun, handlerOf, runsOfCase } from "../ledger/queries/runs.ts";
import type { RunStream } from "../ledger/streams/run.ts";
import type { RunState } from "../ledger/streams/run-state.ts";
import { changesBetween } from "../rollout/releases.ts";

const RUNS_KEPT = 500;

/** Stands in for a missing call id, in a request that has no number either. Ledgers hold it, so it cannot change. */
const NO_CALL_ID = "(http)";

/** One agent's gate, for clients that hold only ids. Each request finds its channel again from the ledger. */
export class ServedGate {
  /** The agent as the config alone has it. */
  readonly configured: LocalAgent;
  /** Unfinished runs that no request is using, kept so that a step reads only the events that are new. */
  readonly #idle = new Map<string, RunStream>();
  #isIntroduced = false;

  constructor(ledger: Ledger, spec: AgentSpec) {
    this.configured = new LocalAgent(deploy(ledger, spec));
  }

  /** Not done at start-up: a server on the wrong ledger must refuse a kill, and not report one that stopped nothing. */
  async introduce(): Promise<void> {
    if (!this.#isIntroduced) await introduce(this.configured.deployment, []);
    this.#isIntroduced = true;
  }

  /** The channel of the release that a request describes. */
  async release(request: ReleaseRequest): Promise<LocalAgent> {
    const agent = this.configured.withParts(withClientParts(this.configured.profile.release_parts, request));
    // Which fingerprint definitions give depends on the releases that the ledger has.
    if (!this.#isIntroduced) await this.#refreshControl();
    return agent.withDefinitions(request);
  }

  /** Takes a step of the run that a run's or an action's id names. */
  async step<T>(id: string, wanted: number | undefined, take: (run: LocalRun) => Promise<T>): Promise<T> {
    const { ledger, spec } = this.configured.deployment;
    const kept = this.#takeIdle(id);
    const { run, handler } = await ledger.read(function* () {
      if (kept) yield* refresh(kept);
      const found = kept ?? (yield* findRun(ledger, spec.name, id));
      return { run: found, handler: handlerOf(yield* runsOfCase(spec.name, found.state.case)) ?? "people" };
    });
    const agent = this.configured.withParts(await this.#partsOf(run.state.release));
    const attempt = new Attempt(agent.deployment, { run, handler, attempt: attemptOf(run.state, id, wanted) });
    const taken = await take(new ServedRun(agent, attempt));
    if (run.state.status === "running") this.#keep(run);
    return taken;
  }

  #takeIdle(id: string): RunStream | undefined {
    const key = parseId(id)?.run ?? "";
    const run = this.#idle.get(key);
    this.#idle.delete(key);
    return run;
  }

  #keep(run: RunStream): void {
    const [oldest = ""] = this.#idle.set(run.state.id, run).keys();
    if (this.#idle.size > RUNS_KEPT) this.#idle.delete(oldest);
  }

  async #partsOf(release: string): Promise<ReleaseParts> {
    const { control } = this.configured.deployment;
    if (!control.state.releases.has(release)) await this.#refreshControl();
    const parts = control.state.releases.get(release)?.parts;
    if (!parts) throw new ShadowgateError("ledger_corrupt", `the ledger has a run of the unknown release ${release}`);
    return parts;
  }

  #refreshControl(): Promise<void> {
    const { ledger, spec, control } = this.configured.deployment;
    return ledger.transact(authorityAccess(spec.name), () => refresh(control));
  }
}

/** A run's channel for one request. Its values came over a network, so they are first checked against the limits. */
class ServedRun extends LocalRun {
  /** The client is the one to try again, and a read's ending cannot wait for a next step that another server may take. */
  override settle(action: string, request: SettleRequest): Promise<void> {
    return this.attempt.settle(action, outcomeOf(withinLimits(request)));
  }

  protected override callOf(given: CallRequest): Call {
    checkSamePolicy(this.attempt.deployment);
    // With no number, a resend looks just like an equal call. So equal calls in a turn are taken for one.
    const mayBeResent = given.request === undefined;
    const callId = given.call_id ?? (mayBeResent ? NO_CALL_ID : undefined);
    const { request } = capture({ tool: given.tool, args: given.args, sent: given.sent, callId, step: given.step });
    const { tool, args, sent, call_id, step, malformed = wellFormed(given.malformed) } = request;
    const simulation = typeof given.simulation === "object" ? withinLimits(given.simulation) : given.simulation;
    const facts = factsFrom(given.facts);
    return {
      ...super.callOf({ ...given, ...facts, tool, args, sent, call_id, step, malformed, simulation }),
      mayBeResent,
    };
  }
}

function withinLimits({ state, result, error, unrecorded }: SettleRequest): SettleRequest {
  const kept = returnedEnding(result, state);
  return { ...kept, error, unrecorded: unrecorded || kept.unrecorded };
}

function wellFormed(malformed: CallRequest["malformed"]): CallRequest["malformed"] {
  return malformed && { reason: malformed.reason.toWellFormed(), discreet: malformed.discreet?.toWellFormed() };
}

/** An action belongs to the attempt that made it. Otherwise the caller names one, or means the newest. */
function attemptOf({ id: run, attempts, turns }: RunState, id: string, wanted: number | undefined): number {
  const action = parseId(id)?.number ?? 0;
  // A late retry would otherwise land in the next turn, as a new call.
  if (wanted === undefined && action === 0 && turns.size > 1)
    throw new ShadowgateError("invalid_input", `run ${run} has several turns, so \`attempt\` must be given`);
  const numbers = [...attempts.keys()];
  const number = wanted ?? numbers.find((each) => attempts.get(each)?.seen.has(action)) ?? numbers.at(-1);
  if (number !== undefined && attempts.has(number)) return number;
  throw new ShadowgateError("not_found", `run ${run} has no attempt ${number}`);
}

/** A run outlives a restart. It must not go on under a policy that its release was never signed with. */
function checkSamePolicy({ spec, release }: Deployment): void {
  const changed = changesBetween(release.parts, spec.release).find(({ part }) => part.startsWith("tools/"));
  if (!changed) return;
  throw new ShadowgateError("refused", `this run was opened under another config: \`${changed.part}\` differs`, {
    help: "finish it with an error; the agent as now configured is a new release",
  });
}
