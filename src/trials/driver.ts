import { formatDuration, timerDelay } from "../base/duration.ts";
import type { LocalRun } from "../gate/protocol/local-run.ts";
import type { ActiveRun, StandIn } from "../gate/run/active-run.ts";
import type { Attempt } from "../gate/run/attempt.ts";
import type { RunState } from "../ledger/streams/run-state.ts";
import type { Case, CaseTurn } from "./cases.ts";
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
 * Takes an agent module through one case, turn by turn, until one does not complete. The run only observes: it is in
 * shadow, and assigns nothing. The agent's own error is on the run; only a fault of the ledger is thrown.
 */
export async function drive(module: AgentModule, { id, turns }: Case, options: DriveOptions): Promise<TrialRun> {
  const { timeout, number, standIn, stop = new AbortController() } = options;
  const name = number === undefined ? id : `trial run ${number}`;
  const late = (): void => stop.abort(new Error(`it did not finish in ${formatDuration(timeout)}`));
  const timer = setTimeout(late, timerDelay(timeout));
  let run: RunState | undefined;
  try {
    for (const turn of turns) {
      run = await driveTurn(module, name, turn, standIn, stop.signal);
      if (run.status === "errored" || run.status === "stopped") break;
    }
  } finally {
    clearTimeout(timer);
  }
  if (!run) throw new Error(`case \`${id}\` has no turn`);
  return { run, isAbandoned: stop.signal.aborted };
}

async function driveTurn(
  { agent, handle }: AgentModule,
  id: string,
  { name, input, context }: CaseTurn,
  standIn: StandIn,
  signal: AbortSignal,
): Promise<RunState> {
  const seen: { run?: ActiveRun; error?: unknown } = {};
  try {
    await agent.runCase({ id, turn: name || undefined, input, context, observe: true }, async (run) => {
      const active = agent.activeRun;
      if (!active) return;
      seen.run = active;
      active.standIn = until(signal, standIn);
      const turn = { name, thread: active.channel.opened.id };
      try {
        const value = await unlessAborted(signal, () => handle(structuredClone(input), run, turn));
        if (agent.isPaused(active, value)) throw new Error(PAUSED);
      } catch (error) {
        seen.error = error;
        throw error;
      }
    });
  } catch (error) {
    if (error !== seen.error) throw error;
  }
  if (!seen.run) throw new Error(`the run of \`${id}\` never began`);
  return attemptOf(seen.run).run;
}

/** A trial makes its agent on a ledger of this process, so it can read the run as recorded. */
export function attemptOf({ channel }: ActiveRun): Attempt {
  return (channel as LocalRun).attempt;
}

/** Code cannot be stopped from outside, and a loop would swallow an error. Never answering ends it. */
function until(signal: AbortSignal, standIn: StandIn): StandIn {
  return (invocation, run) => (signal.aborted ? new Promise(() => undefined) : standIn(invocation, run));
}

function unlessAborted(signal: AbortSignal, work: () => unknown): Promise<unknown> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const abandon = (): void => reject(signal.reason);
    signal.addEventListener("abort", abandon);
    void Promise.resolve()
      .then(work)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abandon));
  });
}

/** Answers reads and gives facts from a replay, if there is one. */
export function replaying(replay: Replay | undefined): StandIn {
  return (invocation, run) => run.call(replay ? replay.standInFor(invocation) : invocation);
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
