import { ShadowgateError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import type { Action, Tokens } from "../../base/records.ts";
import { secretsIn } from "../../base/redact.ts";
import { isHalt, type Verdict } from "../../base/verdict.ts";
import type { Handler, Mode } from "../../base/words.ts";
import { type CallIdentity, identify, targetKeys } from "../../identity/call.ts";
import type { RedactionKey } from "../../identity/redaction.ts";
import { parseId } from "../../ledger/log/ids.ts";
import type { Claims } from "../../ledger/queries/claims.ts";
import { findAction } from "../../ledger/queries/runs.ts";
import type { Work } from "../../ledger/stores/store.ts";
import type { RunStream } from "../../ledger/streams/run.ts";
import { type AttemptState, approvalDeadline, HANDOFF, type RunState } from "../../ledger/streams/run-state.ts";
import { effectOf, type ReleaseState } from "../../rollout/authority.ts";
import type { Call, CallDecision } from "../call/call.ts";
import { decide } from "../call/decide.ts";
import { endingOf, errorText, type ToolOutcome } from "../call/ending.ts";
import { limitsOn } from "../call/limits.ts";
import { dropSecrets, holdSecrets, secretsOf } from "../call/secrets.ts";
import { type Deployment, keepRun } from "../deployment.ts";
import { redactionKey } from "../redaction-key.ts";
import { followHandoff, handBack, handBackIfDue } from "./hand-back.ts";
import { appendMessages, type MessageBatch } from "./messages.ts";
import type { Opening } from "./open.ts";
import { takeStep } from "./step-queue.ts";
import type { CaseStep, SharedState } from "./steps.ts";

/** The gate's answer to a call. */
export interface Admission {
  readonly verdict: Verdict;
  /** Absent when the call was refused without being recorded. */
  readonly action?: Action;
  /** The same call came before. Its action is given as it stands, and must not be run again. */
  readonly isRecalled: boolean;
  /** The arguments that a person approved. The tool must be given these, since the call's own may be spelled otherwise. */
  readonly approvedArgs?: Json;
}

/** What an attempt used, and what ended it early, if anything did. */
export interface Usage {
  readonly cost?: number;
  readonly tokens?: Tokens;
  readonly durationMs?: number;
  readonly error?: string;
  /** The id of the blocked action whose refusal the agent's code let out. */
  readonly refused?: string;
  /** The gate's own refusal or signal ended the agent's code before it was done. */
  readonly isCutShort?: boolean;
  /** The code of what cut it short, where that was a halt. */
  readonly halt?: string;
  /** The agent's code returned while its framework was waiting for an answer. */
  readonly isPaused?: boolean;
}

export interface RunSummary {
  /** The run's id in the ledger. */
  readonly id: string;
  readonly status: "completed" | "handed_back" | "awaiting_approval";
  readonly mode: Mode;
  /** `people`: they do this case as usual. `agent`: they must not. */
  readonly handledBy: Handler;
  /** Why the agent does not have the case any more, such as `killed`, `tripwire`, `lease_expired` or `handoff`. */
  readonly cause?: string;
}

/** A call, and what was worked out or sent with it before any lock was taken. */
interface Arriving {
  readonly call: Call;
  readonly identity: CallIdentity;
  readonly key: RedactionKey | undefined;
  readonly said: MessageBatch;
}

type Endings = readonly (readonly [id: string, outcome: ToolOutcome])[];

/**
 * One `runCase` as the ledger sees it. All that it knows is in the ledger, so a process
 * that has only the run's id and the attempt's number can carry on with it.
 */
export class Attempt {
  readonly deployment: Deployment;
  readonly number: number;
  readonly #run: RunStream;
  readonly #handler: Handler;
  readonly #mode: Mode;
  readonly #case: string;
  #isFinishing = false;
  /** Endings of reads, which go with the next step. */
  #unsettled: Endings = [];

  constructor(deployment: Deployment, { run, attempt, handler }: Opening) {
    this.deployment = deployment;
    this.number = attempt;
    this.#run = run;
    this.#handler = handler;
    this.#mode = run.state.mode;
    this.#case = run.state.case;
  }

  /** The run as of the last step. */
  get run(): RunState {
    return this.#run.state;
  }

  /** Decides a call and records the verdict. An `allowed` live action is claimed on disk before this resolves. */
  async admit(call: Call, said: MessageBatch = {}): Promise<Admission> {
    const { ledger, spec, control } = this.deployment;
    const key = await redactionKey(ledger, spec);
    const identity = identify(spec.tools.get(call.tool), call, key);
    const isMetered = limitsOn(spec, call.tool).length > 0;
    for (;;) {
      const isClaim = this.#isClaim({ spec, control: control.state }, call);
      const claim = isClaim ? { tool: call.tool, target: targetKeys(identity) } : undefined;
      // A live read is synced too. If it were lost, a claim could take its number, and then be given its ending.
      const admission = await this.#step({ durable: this.#mode === "live", claim, isMetered }, (shared) =>
        this.#admit({ call, identity, key, said }, shared, claim && shared.claims),
      );
      if (admission) return admission;
    }
  }

  /** Records how an admitted action ended. Only the first report counts. */
  settle(id: string, report: ToolOutcome): Promise<void> {
    // A lost ending would only make the action `unknown`, which is safe, and the run's own end syncs it soon after.
    return this.#step({ durable: false }, () => this.#settle(id, report));
  }

  /** Records how a read ended, with the attempt's next step. Nothing but a replay depends on it. */
  settleLater(id: string, report: ToolOutcome): void {
    const isOpen = this.#attempt()?.isOpen === true && !this.#isFinishing;
    if (isOpen) this.#unsettled = [...this.#unsettled, [id, report]];
    else this.settle(id, report).catch(() => undefined);
  }

  /** Ends the attempt. A live run that ends without completing or pausing is handed back. */
  async finish(
    { error, refused, isCutShort, halt = "killed", isPaused, ...usage }: Usage,
    said: MessageBatch = {},
  ): Promise<RunSummary> {
    const run = this.#run;
    const attempt = this.number;
    const { spec } = this.deployment;
    const seen = [...(this.#attempt()?.seen ?? [])].flatMap((number) => run.state.actions[number - 1] ?? []);
    const failure = error === undefined ? {} : { errored: true, payload: { error: errorText(error, secretsOf(seen)) } };
    this.#isFinishing = true;
    await this.#step({ durable: this.#mode === "live" }, function* () {
      yield* handBackIfDue(run);
      const state = run.state.attempts.get(attempt);
      if (!state?.isOpen) return;
      if (spec.messages && !run.state.erased) yield* appendMessages(run, state, said, []);
      // Cut short with no approval to wait for: the signal told it of a kill before any call did.
      const stopped = (isCutShort && !state.wasPaused) || undefined;
      yield* run.append([{ type: "finished", attempt, stopped, paused: isPaused || undefined, ...usage, ...failure }]);
      const blocked = run.state.actions.find(({ id }) => id === refused)?.number;
      if (run.state.status === "errored") yield* handBack(run, "errored", blocked);
      if (run.state.status === "stopped") yield* handBack(run, halt);
    });
    dropSecrets(seen);
    keepRun(this.deployment, run);
    return this.summary();
  }

  summary(): RunSummary {
    const { id, mode, handBack } = this.run;
    // Only a ledger that was rolled back loses an attempt, and finding that out kills the agent.
    if (!this.#attempt()) return { id, mode: this.#mode, status: "handed_back", handledBy: "people", cause: "killed" };
    if (handBack) {
      const isDone = handBack.cause === HANDOFF && hasHandedOff(this.run, this.#attempt());
      return { id, mode, status: isDone ? "completed" : "handed_back", handledBy: "people", cause: handBack.cause };
    }
    if (mode === "shadow") {
      const attempt = this.#attempt();
      if (!attempt?.isHalted) return { id, mode, status: "completed", handledBy: this.#handler };
      return { id, mode, status: "handed_back", handledBy: this.#handler, cause: haltOf(this.run, attempt) };
    }
    const isWaiting = this.#attempt()?.wasPaused || approvalDeadline(this.run) !== undefined;
    return { id, mode, status: isWaiting ? "awaiting_approval" : "completed", handledBy: "agent" };
  }

  *#admit(
    { call, identity, key, said }: Arriving,
    { releaseState, meters }: SharedState,
    claims: Claims | undefined,
  ): Work<Admission | undefined> {
    const { spec, control, limitsPerRun } = this.deployment;
    // A tool turned out not to be a read after all. Claiming it needs the agent's lock, so begin again.
    if (!claims && this.#isClaim(releaseState, call)) return undefined;

    const attempt = this.#attempt();
    if (!attempt) return unrecorded(spec.name, call.tool, "killed", "the ledger has lost its run");
    if (!attempt.isOpen && isLeftUndone(this.run, attempt)) yield* handBack(this.#run, "outside_run");
    if (!attempt.isOpen || this.run.erased) return unrecorded(spec.name, call.tool, "outside_run", "its run has ended");
    if (this.run.actions.length > LIMITS.actions) {
      return unrecorded(spec.name, call.tool, "too_many_actions", `a run may make ${LIMITS.actions} calls`);
    }
    yield* handBackIfDue(this.#run);

    const tool = spec.tools.get(call.tool);
    if (said.messages && spec.messages)
      yield* appendMessages(this.#run, attempt, said, secretsIn(call.args, tool?.redact ?? []));

    const { release, now } = releaseState;
    const state = {
      spec,
      control: releaseState.control,
      release,
      now,
      run: this.run,
      attempt,
      identity,
      claims,
      meters,
      limitsPerRun,
      redactionKey: key,
    };
    let step = decide(state, call);
    // Which meters count depends on the call's facts, and so is known only now.
    for (; step.unloaded; step = decide(state, call)) yield* meters.load(step.unloaded);
    if (call.isQuestion && !isPending(step)) return unrecorded(spec.name, call.tool, undefined, "it need not wait");
    yield* this.#run.append(step.events);
    if (step.kill) yield* control.append([step.kill]);

    const action = step.recalled ?? this.run.actions.at(-1);
    if (!action) throw new Error("a step neither added nor recalled an action");
    if (action.claim && !step.recalled) claims?.add(action.id, action.tool, action.claim);
    if (!step.recalled) meters.add(action.charges);
    if (action.digests) holdSecrets(action, tool, call.args);
    const { recalled, approvedArgs } = step;
    return {
      verdict: verdictOn(spec.name, action),
      action: { ...action },
      isRecalled: Boolean(recalled),
      approvedArgs,
    };
  }

  *#settle(id: string, report: ToolOutcome): Work<void> {
    const { spec } = this.deployment;
    const action = findAction(this.run, id);
    const { number, tool, args = {}, facts, state, isSettled } = action;
    if (state === undefined)
      throw new ShadowgateError("invalid_input", `action ${id} was not admitted, so it has no end`);
    if (isSettled || this.run.erased) return;
    const scope = { agent: spec.name, tool, args, context: this.#attempt()?.context ?? {}, facts };
    const ending = endingOf(spec.tools.get(tool), scope, report, secretsOf([action]));
    yield* this.#run.append([{ type: "settled", action: number, ...ending }]);
    yield* followHandoff(this.#run);
  }

  #isClaim(releaseState: Pick<ReleaseState, "spec" | "control">, { tool }: Call): boolean {
    return this.run.mode === "live" && effectOf(releaseState, tool) !== "read";
  }

  #attempt(): AttemptState | undefined {
    return this.run.attempts.get(this.number);
  }

  #step<T>(
    { durable, claim, isMetered }: Pick<CaseStep<T>, "durable" | "claim" | "isMetered">,
    work: CaseStep<T>["work"],
  ): Promise<T> {
    const reads = this.#unsettled;
    this.#unsettled = [];
    const step = { deployment: this.deployment, case: this.#case, run: this.#run, durable, claim, isMetered, work };
    if (reads.length > 0) step.work = (shared) => this.#afterSettling(reads, work(shared));
    return takeStep(step);
  }

  *#afterSettling<T>(reads: Endings, work: Work<T>): Work<T> {
    // A crash of the database may have lost a shadow read, which must not fail the step that carries its ending.
    for (const [id, report] of reads) if (isRead(this.run, id)) yield* this.#settle(id, report);
    return yield* work;
  }
}

function isRead({ actions }: RunState, id: string): boolean {
  return actions[(parseId(id)?.number ?? 0) - 1]?.effect === "read";
}

/** A turn that completed with no call, and makes one afterwards, was returned from too soon: a stream was left unread. */
function isLeftUndone({ status, erased, actions }: RunState, { turn }: AttemptState): boolean {
  return status === "completed" && !erased && actions.every((action) => action.turn !== turn);
}

/** Whether this is the attempt that made the handoff, or a redelivery of it, and it tried nothing afterwards. */
function hasHandedOff({ handoffs }: RunState, attempt: AttemptState | undefined): boolean {
  return attempt !== undefined && !attempt.isHalted && handoffs.some(({ number }) => attempt.seen.has(number));
}

/** What halted a shadow attempt. If none of its calls was refused for it, the signal told it of a kill. */
function haltOf({ actions }: RunState, { seen }: AttemptState): string {
  return actions.find(({ number, code }) => seen.has(number) && isHalt(code))?.code ?? "killed";
}

function isPending({ recalled, events }: CallDecision): boolean {
  return [recalled, ...events].some((made) => made && "verdict" in made && made.verdict === "pending");
}

function verdictOn(agent: string, { id, tool, verdict, code, rule, reason, audits, needsApproval }: Action): Verdict {
  return {
    status: verdict,
    agent,
    tool,
    mute: verdict === "blocked",
    code,
    rule,
    reason,
    audits,
    needsApproval,
    action: id,
  };
}

/** A block that has no run to be recorded in, or no ledger. */
export function unrecorded(agent: string, tool: string, code: Verdict["code"], reason: string): Admission {
  return { verdict: { status: "blocked", agent, tool, mute: true, code, reason, audits: [] }, isRecalled: false };
}
