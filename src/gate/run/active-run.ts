import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { timerDelay } from "../../base/duration.ts";
import { messageOf, ShadowgateError } from "../../base/errors.ts";
import type { MessageInput, Tokens } from "../../base/records.ts";
import { isHalt } from "../../base/verdict.ts";
import type { Mode } from "../../base/words.ts";
import { capture, execute, gatherFacts } from "../call/execute.ts";
import { haltCode, isInterruption, refusal, refusedAction, verdictFrom } from "../call/refusal.ts";
import type { AdmitReply, CallRequest, CallsReply, CallsRequest, SummaryReply } from "../protocol/messages.ts";
import type { AgentChannel, RunChannel } from "../protocol/transport.ts";
import { inSpan } from "../telemetry.ts";
import type { Invocation, ProposedCall } from "../tool.ts";
import type { RunSummary } from "./attempt.ts";
import { checkMessage, UnsentMessages } from "./messages.ts";
import type { CaseInput } from "./open.ts";

/** What the function given to `runCase` receives. */
export interface RunContext {
  readonly mode: Mode;
  /** Aborts soon after a kill, so that a model call can stop early. It is a courtesy: the gate is what refuses. */
  readonly signal: AbortSignal;
  /** Records something that was said, in order among the run's calls. Adapters do this for you. */
  readonly addMessage: (message: MessageInput) => void;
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
export async function startRun(agent: AgentChannel, given: CaseInput): Promise<ActiveRun> {
  const { id, sliceKey, context, input, turn } = given;
  const isInShadow = enclosingRuns().some((run) => run.context.mode === "shadow");
  const observe = Boolean(given.observe) || isInShadow || onlyObserves();
  return new ActiveRun(await agent.open({ case: id, slice_key: sliceKey, context, input, turn, observe }));
}

/** Whether this process has been told to stay in shadow. A server does not see its environment, so it must be told. */
export function onlyObserves(): boolean {
  return Boolean(process.env.SHADOWGATE_OBSERVE);
}

export function summaryFrom({ id, status, mode, handled_by: handledBy, cause }: SummaryReply): RunSummary {
  return cause === undefined ? { id, mode, status, handledBy } : { id, mode, status, handledBy, cause };
}

/** One `runCase` as its own process sees it: the agent's code, its calls in flight, and what it has spent. */
export class ActiveRun {
  readonly channel: RunChannel;
  readonly context: RunContext;
  /** What a framework is waiting on. Adapters keep it, since a loop that pauses returns as if it were done. */
  readonly pauses = new Set<unknown>();
  /** The error of the latest model call, where the framework only logs it. */
  modelError: string | undefined;
  /** Set on a run that a trial drives, to replay reads and inject faults. */
  standIn: StandIn | undefined;
  /** How it ended, once the gate has said. */
  finished: SummaryReply | undefined;
  readonly #stop = new AbortController();
  readonly #inFlight = new Set<Promise<unknown>>();
  readonly #unsent = new UnsentMessages();
  #killPoll: NodeJS.Timeout | undefined;
  #isOpen = true;
  #cost: number | undefined;
  #tokens: Tokens | undefined;
  /** A message that the gate never answered. The agent may swallow the error, but the run has not done its work. */
  #lostCall: string | undefined;

  constructor(channel: RunChannel) {
    this.channel = channel;
    const signal = (): AbortSignal => this.#watchedSignal();
    this.context = {
      mode: channel.opened.mode,
      get signal() {
        return signal();
      },
      addMessage: (given) => {
        const message = checkMessage(given);
        if (channel.agent.profile.messages) this.#unsent.add(message);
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
    const wasHandedBack = this.channel.opened.cause !== undefined;
    const [outcome] = await Promise.allSettled([
      ENCLOSING.run([...enclosingRuns(), this], async () => work(this.context)),
    ]);
    await this.#drain();
    this.#isOpen = false;
    clearInterval(this.#killPoll);

    const isCutShort = outcome.status === "rejected" && isInterruption(outcome.reason);
    const error =
      outcome.status === "rejected" && !isCutShort ? messageOf(outcome.reason) : (this.#lostCall ?? this.modelError);
    this.finished = await this.channel.finish({
      ...this.#unsent.peek().fields,
      error,
      refused: outcome.status === "rejected" ? refusedAction(outcome.reason) : undefined,
      // An agent that heeds the signal may simply return, with its work undone.
      interrupted: isCutShort || this.halt !== undefined,
      halt: haltCode(this.halt ?? (outcome.status === "rejected" && outcome.reason)),
      paused: outcome.status === "fulfilled" && isPaused(outcome.value),
      cost: this.#cost,
      tokens: this.#tokens,
      duration_ms: Math.round(performance.now() - began),
    });
    const summary = summaryFrom(this.finished);
    if (outcome.status === "fulfilled") return { ...summary, value: outcome.value };
    if (isCutShort || wasHandedBack) return summary;
    throw outcome.reason;
  }

  call<Args, Result>(invocation: Invocation<Args, Result>): Promise<Result> {
    const { profile, tools } = this.channel.agent;
    const { mode } = this.context;
    const attributes = {
      "gen_ai.agent.name": profile.agent,
      "gen_ai.tool.name": invocation.tool,
      "shadowgate.mode": mode,
    };
    const { fields, onAnswer } = this.#unsent.peek();
    const call = inSpan("shadowgate.action", attributes, (span) =>
      execute(this.channel, invocation, fields, (reply) => {
        if (reply.id !== undefined) onAnswer();
        span.setAttributes({ "shadowgate.verdict": reply.verdict, "shadowgate.action": reply.id });
        this.#note(invocation.tool, reply);
      }),
    );
    if (tools.get(invocation.tool)?.effect !== "read") {
      const ended: Promise<unknown> = call.catch(() => undefined).then(() => this.#inFlight.delete(ended));
      this.#inFlight.add(ended);
    }
    return call;
  }

  /** Whether any call of a tool could have to wait for a person. */
  mayWait(tool: string): boolean {
    return this.context.mode === "live" && this.channel.agent.tools.get(tool)?.may_wait === true;
  }

  /**
   * Whether a call must wait for a person, and if so its request is recorded. It is for frameworks that can pause only
   * before a tool starts. A "no" grants nothing, since the call itself is still decided when it comes.
   */
  async mustWait<Args, Result>(invocation: Invocation<Args, Result>): Promise<boolean> {
    if (!this.mayWait(invocation.tool)) return false;
    // If the gate is away, the call itself meets that, and is blocked for it.
    const reply = await this.channel.ask(await this.#requestFor(invocation)).catch(() => undefined);
    return reply?.must_wait === true;
  }

  /** Records a proposal that the framework's own review step edited or rejected, so that it never reaches its tool. */
  async overruled(proposal: ProposedCall): Promise<void> {
    await this.#orLost(this.channel.overrule(await this.#requestFor(proposal)));
  }

  /** The run's recorded calls, from this attempt and earlier ones. */
  async calls(wanted: CallsRequest): Promise<CallsReply["calls"]> {
    return (await this.#orLost(this.channel.calls(wanted)))?.calls ?? [];
  }

  async isAwaitingApproval(): Promise<boolean> {
    return (await this.#orLost(this.channel.summary()))?.status === "awaiting_approval";
  }

  async #requestFor<Args, Result>(call: Omit<Invocation<Args, Result>, "body">): Promise<CallRequest> {
    const [captured, { fields }] = [capture(call), this.#unsent.peek()];
    return { ...captured.request, ...fields, ...(await gatherFacts(call, captured)) };
  }

  /** A framework may swallow an error that is thrown in one of its hooks, so a failure is kept for the run's end. */
  #orLost<Reply>(reply: Promise<Reply>): Promise<Reply | undefined> {
    return reply.catch((error: unknown) => void (this.#lostCall = messageOf(error)));
  }

  #note(tool: string, reply: AdmitReply): void {
    if (isHalt(reply.code)) this.#stop.abort(refusal(verdictFrom(this.channel.agent.profile.agent, tool, reply)));
    if (reply.code === "ledger_unavailable") this.#lostCall = reply.reason;
  }

  /** When one of several parallel calls throws, the others are still acting. The run ends after them, or its lease. */
  async #drain(): Promise<void> {
    if (this.#inFlight.size === 0) return;
    const done = new AbortController();
    const lease = sleep(timerDelay(this.channel.agent.profile.lease_ms), undefined, { signal: done.signal });
    await Promise.race([Promise.all(this.#inFlight), lease]);
    done.abort();
  }

  /** Only a run that asks for the signal pays for watching the switch. */
  #watchedSignal(): AbortSignal {
    if (this.#isOpen) this.#killPoll ??= setInterval(() => void this.#lookForKill(), KILL_POLL_MS).unref();
    return this.#stop.signal;
  }

  async #lookForKill(): Promise<void> {
    const halt = (await this.channel.agent.signal().catch(() => undefined))?.halt;
    if (halt) this.#stop.abort(new ShadowgateError(halt.code, "The agent was stopped."));
  }
}

function checkAmount(amount: number, what: string): number {
  if (Number.isFinite(amount) && amount >= 0) return amount;
  throw new ShadowgateError("invalid_input", `${what} must be a number from 0 up, but is ${String(amount)}`);
}
