import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { timerDelay } from "../../base/duration.ts";
import { messageOf, ShadowgateError } from "../../base/errors.ts";
import type { Tokens } from "../../base/records.ts";
import { isHalt, type Verdict } from "../../base/verdict.ts";
import type { Mode } from "../../base/words.ts";
import { authorityAccess } from "../../ledger/access.ts";
import { switchedOff } from "../../rollout/authority.ts";
import { execute, overrule } from "../call/execute.ts";
import { haltCode, isInterruption, refusal, refusedAction } from "../call/refusal.ts";
import { type Deployment, loadReleaseState } from "../deployment.ts";
import { inSpan } from "../telemetry.ts";
import type { Invocation, ProposedCall } from "../tool.ts";
import { Attempt, type RunSummary } from "./attempt.ts";
import { type CaseInput, openRun } from "./open.ts";

/** What the function given to `runCase` receives. */
export interface RunContext {
  readonly mode: Mode;
  /** Aborts soon after a kill, so that a model call can stop early. It is a courtesy: the gate is what refuses. */
  readonly signal: AbortSignal;
  readonly addCost: (amount: number) => void;
  readonly addTokens: (tokens: Tokens) => void;
}

export interface RunResult<Value> extends RunSummary {
  /** What the function returned. Absent if a kill or a pending approval cut it short. */
  readonly value?: Value;
}

/** Sees each call first, and sends it, or a call that stands in for it, through the gate with `run.call`. */
export type StandIn = <Args, Result>(invocation: Invocation<Args, Result>, run: ActiveRun) => Promise<Result>;

const KILL_POLL_MS = 1_000;
const ENCLOSING = new AsyncLocalStorage<readonly ActiveRun[]>();

/** The runs that the calling code is inside, outermost first. */
export function enclosingRuns(): readonly ActiveRun[] {
  return ENCLOSING.getStore() ?? [];
}

/** Opens a run. Inside a shadow run it only observes: otherwise shadow could act by starting another agent. */
export async function startRun(deployment: Deployment, input: CaseInput): Promise<ActiveRun> {
  const observe = input.observe || enclosingRuns().some((run) => run.context.mode === "shadow");
  return new ActiveRun(new Attempt(deployment, await openRun(deployment, { ...input, observe })));
}

/** One `runCase` as its own process sees it: the agent's code, its calls in flight, and what it has spent. */
export class ActiveRun {
  readonly attempt: Attempt;
  readonly context: RunContext;
  /** What a framework is waiting on. Adapters keep it, since a loop that pauses returns as if it were done. */
  readonly pauses = new Set<unknown>();
  /** The error of the latest model call, where the framework only logs it. */
  modelError: string | undefined;
  /** Set on a run that a trial drives, to replay reads and inject faults. */
  standIn: StandIn | undefined;
  readonly #stop = new AbortController();
  readonly #inFlight = new Set<Promise<unknown>>();
  #killPoll: NodeJS.Timeout | undefined;
  #isOpen = true;
  #cost: number | undefined;
  #tokens: Tokens | undefined;
  /** A call that the ledger never heard of. The agent may swallow the error, but the run has not done its work. */
  #lostCall: string | undefined;

  constructor(attempt: Attempt) {
    this.attempt = attempt;
    const signal = (): AbortSignal => this.#watchedSignal();
    this.context = {
      mode: attempt.run.mode,
      get signal() {
        return signal();
      },
      addCost: (amount) => {
        this.#cost = (this.#cost ?? 0) + checkAmount(amount, "a cost");
      },
      addTokens: ({ input, output }) => {
        this.#tokens = {
          input: (this.#tokens?.input ?? 0) + checkAmount(input, "`input` tokens"),
          output: (this.#tokens?.output ?? 0) + checkAmount(output, "`output` tokens"),
        };
      },
    };
  }

  /** The error that has ended this run's authority, once there is one. Adapters use it to end a framework's loop. */
  get halt(): ShadowgateError | undefined {
    return this.#stop.signal.reason as ShadowgateError | undefined;
  }

  /** Runs the agent's code, and records how it ended. */
  async perform<Value>(
    work: (context: RunContext) => Value | Promise<Value>,
    isPaused: (returned: Value) => boolean,
  ): Promise<RunResult<Value>> {
    const began = performance.now();
    // The caller must learn who has the case, and a retry that threw would be retried for ever.
    const wasHandedBack = this.attempt.run.handBack !== undefined;
    const [outcome] = await Promise.allSettled([
      ENCLOSING.run([...enclosingRuns(), this], async () => work(this.context)),
    ]);
    await this.#drain();
    this.#isOpen = false;
    clearInterval(this.#killPoll);

    const isCutShort = outcome.status === "rejected" && isInterruption(outcome.reason);
    const error =
      outcome.status === "rejected" && !isCutShort ? messageOf(outcome.reason) : (this.#lostCall ?? this.modelError);
    const usage = { cost: this.#cost, tokens: this.#tokens, durationMs: Math.round(performance.now() - began) };
    // An agent that heeds the signal may simply return, with its work undone.
    const end = {
      error,
      refused: outcome.status === "rejected" ? refusedAction(outcome.reason) : undefined,
      isCutShort: isCutShort || this.halt !== undefined,
      halt: haltCode(this.halt ?? (outcome.status === "rejected" && outcome.reason)),
      isPaused: outcome.status === "fulfilled" && isPaused(outcome.value),
    };
    const summary = await this.attempt.finish({ ...usage, ...end });
    if (outcome.status === "fulfilled") return { ...summary, value: outcome.value };
    if (isCutShort || wasHandedBack) return summary;
    throw outcome.reason;
  }

  call<Args, Result>(invocation: Invocation<Args, Result>): Promise<Result> {
    const { spec } = this.attempt.deployment;
    const attributes = {
      "gen_ai.agent.name": spec.name,
      "gen_ai.tool.name": invocation.tool,
      "shadowgate.mode": this.context.mode,
    };
    const call = inSpan("shadowgate.action", attributes, (span) =>
      execute(this.attempt, invocation, (verdict) => {
        span.setAttributes({ "shadowgate.verdict": verdict.status, "shadowgate.action": verdict.action });
        this.#note(verdict);
      }),
    );
    if (spec.tools.get(invocation.tool)?.effect !== "read") {
      const ended: Promise<unknown> = call.catch(() => undefined).then(() => this.#inFlight.delete(ended));
      this.#inFlight.add(ended);
    }
    return call;
  }

  /** Records a proposal that the framework's own review step edited or rejected. */
  async overruled(proposal: ProposedCall): Promise<void> {
    await overrule(this.attempt, proposal).catch((error: unknown) => {
      this.#lostCall = messageOf(error);
    });
  }

  #note(verdict: Verdict): void {
    if (isHalt(verdict.code)) this.#stop.abort(refusal(verdict));
    if (verdict.code === "ledger_unavailable") this.#lostCall = verdict.reason;
  }

  /** When one of several parallel calls throws, the others are still acting. The run ends after them, or its lease. */
  async #drain(): Promise<void> {
    if (this.#inFlight.size === 0) return;
    const done = new AbortController();
    const lease = sleep(timerDelay(this.attempt.deployment.spec.lease), undefined, { signal: done.signal });
    await Promise.race([Promise.all(this.#inFlight), lease]);
    done.abort();
  }

  /** Only a run that asks for the signal pays for watching the switch. */
  #watchedSignal(): AbortSignal {
    if (this.#isOpen) this.#killPoll ??= setInterval(() => void this.#lookForKill(), KILL_POLL_MS).unref();
    return this.#stop.signal;
  }

  async #lookForKill(): Promise<void> {
    const { deployment } = this.attempt;
    const releaseState = deployment.ledger.transact(authorityAccess(deployment.spec.name), () =>
      loadReleaseState(deployment),
    );
    const halt = await releaseState.then(switchedOff, () => undefined);
    if (halt) this.#stop.abort(new ShadowgateError(halt.code, "The agent was stopped."));
  }
}

function checkAmount(amount: number, what: string): number {
  if (Number.isFinite(amount) && amount >= 0) return amount;
  throw new ShadowgateError("invalid_input", `${what} must be a number from 0 up, but is ${String(amount)}`);
}
