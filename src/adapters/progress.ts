import { setImmediate as nextTurn } from "node:timers/promises";
import type { Agent } from "../gate/agent.ts";
import type { ActiveRun } from "../gate/run/active-run.ts";
import { Conversation } from "./conversation.ts";
import { Loops } from "./loops.ts";
import { Proposals } from "./proposals.ts";

/** How far a framework has got with one run. */
export interface Progress {
  readonly run: ActiveRun;
  readonly conversation: Conversation;
  readonly loops: Loops;
  readonly proposals: Proposals;
}

/** Runs the agent's code with a framework's hooks in place. */
type Enter = <Value>(progress: Progress, work: () => Promise<Value>) => Promise<Value>;

const PROGRESS = new WeakMap<ActiveRun, Progress>();

/** The progress of the run that the calling code is inside. */
export function progressOf({ activeRun }: Agent): Progress | undefined {
  return activeRun && PROGRESS.get(activeRun);
}

/** Follows a framework through every run of an agent, so that a run with its work undone does not complete. */
export function follow(agent: Agent, framework: string, enter: Enter = (_, work) => work()): void {
  agent.watchers.set(framework, async (run, work) => {
    const progress = PROGRESS.get(run) ?? {
      run,
      conversation: new Conversation(run.context),
      loops: new Loops(),
      proposals: new Proposals(agent, run),
    };
    PROGRESS.set(run, progress);
    const value = await enter(progress, work);
    // A stream may give its last value just before the framework reports its end.
    if (progress.loops.problem !== undefined) await nextTurn();
    if (run.halt) return value;
    const isPaused = agent.isPaused(run, value) || (await run.isAwaitingApproval());
    if (!isPaused) run.modelError ??= progress.loops.problem;
    await progress.proposals.close(!isPaused && run.modelError === undefined);
    return value;
  });
}
