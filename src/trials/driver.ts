import { formatDuration, timerDelay } from "../base/duration.ts";
import { messageOf } from "../base/errors.ts";
import type { LocalRun } from "../gate/protocol/local-run.ts";
import type { ActiveRun, StandIn } from "../gate/run/active-run.ts";
import type { Attempt } from "../gate/run/attempt.ts";
import type { RunState } from "../ledger/streams/run-state.ts";
import type { Case } from "./cases.ts";
import type { AgentModule } from "./module.ts";
import type { Replay } from "./reads.ts";

export interface Pace {
  /** How many cases run at once. */
  readonly concurrency: number;
  /** Milliseconds after which a run is given up. */
  readonly timeout: number;
}

export interface DriveOptions {
  readonly timeout: number;
  /** Names the run's case in a scratch ledger. A release gets one run of a case, so each repeat needs its own id. */
  readonly number?: number;
  readonly standIn: StandIn;
  /** Aborting it gives the run up. */
  readonly stop?: AbortController;
}

export interface TrialRun {
  readonly run: RunState;
  /** It was given up before the handler returned. */
  readonly isAbandoned: boolean;
}

const PAUSED = "its framework paused for an answer, which the handler must give since no person will";

/**
 * Takes an agent module through one case. The run only observes: it is in shadow, and assigns nothing. The agent's own
 * error is on the run; only a fault of the ledger is thrown.
 */
export async function drive(
  { agent, handle }: AgentModule,
  { id, input, context }: Case,
  options: DriveOptions,
): Promise<TrialRun> {
  const { timeout, number, standIn, stop = new AbortController() } = options;
  const name = number === undefined ? id : `trial run ${number}`;
  const late = (): void => stop.abort(new Error(`it did not finish in ${formatDuration(timeout)}`));
  const timer = setTimeout(late, timerDelay(timeout));
  const seen: { run?: ActiveRun; error?: unknown } = {};
  try {
    await agent.runCase({ id: name, input, context, observe: true }, async (run) => {
      seen.run = agent.activeRun;
      if (seen.run) seen.run.standIn = until(stop.signal, standIn);
      try {
        const value = await Promise.race([abandonment(stop.signal), handle(structuredClone(input), run)]);
        if (seen.run && agent.isPaused(seen.run, value)) throw new Error(PAUSED);
      } catch (error) {
        seen.error = error;
        throw error;
      }
    });
  } catch (error) {
    if (error !== seen.error) throw error;
  } finally {
    clearTimeout(timer);
  }
  if (!seen.run) throw new Error(`the run of \`${id}\` never began: ${messageOf(seen.error)}`);
  return { run: attemptOf(seen.run).run, isAbandoned: stop.signal.aborted };
}

/** A trial makes its agent on a ledger of this process, so it can read the run as recorded. */
export function attemptOf({ channel }: ActiveRun): Attempt {
  return (channel as LocalRun).attempt;
}

/** Code cannot be stopped from outside, and a loop would swallow an error. Never answering ends it. */
function until(signal: AbortSignal, standIn: StandIn): StandIn {
  return (invocation, run) => (signal.aborted ? new Promise(() => undefined) : standIn(invocation, run));
}

function abandonment(signal: AbortSignal): Promise<never> {
  return new Promise((_, reject) => {
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason));
  });
}

/** Answers reads from a replay, if there is one. */
export function replaying(replay: Replay | undefined): StandIn {
  return (invocation, run) => run.call(replay ? { ...invocation, body: replay.bodyOf(invocation) } : invocation);
}

/** Works through items, some at a time. After a failure none is begun, and those under way finish first. */
export async function concurrently<Item>(
  items: Iterable<Item> | AsyncIterable<Item>,
  concurrency: number,
  work: (item: Item) => Promise<void>,
): Promise<void> {
  const shared = (async function* () {
    yield* items;
  })();
  const workers = Array.from({ length: concurrency }, async () => {
    for await (const item of shared) await work(item);
  });
  const failure = (await Promise.allSettled(workers)).find((worker) => worker.status === "rejected");
  if (failure) throw failure.reason;
}
