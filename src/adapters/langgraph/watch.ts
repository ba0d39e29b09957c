import { inspect } from "node:util";
import type { Serialized } from "@langchain/core/load/serializable";
import type { GraphInterruptEvent, GraphResumeEvent } from "@langchain/langgraph";
import { messageOf } from "../../base/errors.ts";
import type { Agent } from "../../gate/agent.ts";
import { enclosingRuns } from "../../gate/run/active-run.ts";
import { questionsIn } from "../loops.ts";
import { follow, type Progress } from "../progress.ts";
import { type ModelCall, placeOf } from "../proposals.ts";
import { latestCalls } from "./calls.ts";
import { context, GraphCallbackHandler, isInterrupted, singletons } from "./framework.ts";
import { MessageWatcher } from "./messages.ts";
import { notePassedNodes } from "./paused-actions.ts";

export type Parser = (sent: unknown) => ReturnType<ModelCall["parse"]>;

const PARSERS = new WeakMap<Agent, Map<string, Parser>>();
/** The checkpoint from which a run resumed each graph, by the graph's namespace. */
const RESUMED_FROM = new WeakMap<Progress, Map<string, string>>();

/** Adds a callback to every graph in the agent's runs, which sees it pause or fail and sees what its model proposes. */
export function watchGraphs(agent: Agent): void {
  agent.pauseTests.add(isInterrupted);
  follow(agent, "langgraph", (progress, work) => {
    const storage = singletons.AsyncLocalStorageProviderSingleton.getInstance();
    // LangChain keeps its hooks in the async context. Entering that afresh keeps this one from outliving the run.
    return storage.run(storage.getStore(), () => {
      const watcher = new GraphWatcher(agent, progress);
      context.setContextVariable(watcher.name, watcher);
      context.registerConfigureHook({ contextVar: watcher.name, inheritable: true });
      return work();
    });
  });
}

/** Has the model's calls of a tool noted as proposals. */
export function watchTool(agent: Agent, name: string, parser: Parser): void {
  PARSERS.set(agent, (PARSERS.get(agent) ?? new Map()).set(name, parser));
}

export function noteProposals(agent: Agent, { proposals }: Progress, state: unknown): void {
  for (const { messageId, call, step, isAnswered } of latestCalls(state)) {
    const parser = PARSERS.get(agent)?.get(call.name);
    if (!parser || isAnswered) continue;
    // A review step may edit the message in place.
    const sent = structuredClone(call.args);
    proposals.add({ tool: call.name, callId: call.id, step, messageId, sent, parse: () => parser(sent) });
  }
}

/** `ToolNode` passes over a call whose id has an answer anywhere in the history, and the graph goes on without it. */
function noteSkipped({ loops }: Progress, state: unknown): void {
  for (const { call, step, isAnswered } of latestCalls(state).filter(({ isIdReused }) => isIdReused)) {
    const place = placeOf({ callId: call.id, step });
    loops.begin(place, place);
    if (isAnswered) loops.end(place);
    else loops.fail(place, `the graph skipped a call to \`${call.name}\`, whose id the model had used before`);
  }
}

function questionsOf(input: unknown): string[] {
  const asked = questionsIn((input as { messages?: unknown } | null | undefined)?.messages);
  return asked.length > 0 ? asked : [inspect(input, { depth: 8, sorted: true })];
}

export function resumedFrom(progress: Progress, namespace: string): string | undefined {
  return RESUMED_FROM.get(progress)?.get(namespace);
}

class GraphWatcher extends GraphCallbackHandler {
  // A callback that is not awaited is queued, and may run outside the run or after it.
  override awaitHandlers = true;
  readonly #agent: Agent;
  readonly #progress: Progress;
  /** Each runnable under way in a graph, the graph included, and the name of that graph's thread. */
  readonly #threads = new Map<string | undefined, string>();
  /** Each graph that was resumed, by its thread, and the state that its first node was given. */
  readonly #resumed = new Map<string, unknown>();
  readonly #messages: MessageWatcher;

  constructor(agent: Agent, progress: Progress) {
    super();
    const { id, attempt } = progress.run.channel.opened;
    this.name = `shadowgate ${id} ${attempt}`;
    this.#agent = agent;
    this.#progress = progress;
    this.#messages = new MessageWatcher(progress);
  }

  override handleChainStart(
    chain: Serialized,
    inputs: unknown,
    runId: string,
    parentRunId?: string,
    _tags?: string[],
    metadata?: Record<string, unknown>,
    _runType?: string,
    runName?: string,
  ): void {
    const { run, loops } = this.#progress;
    // A graph inside another agent's run is that agent's work.
    if (enclosingRuns().at(-1) !== run) return;
    this.#messages.start({ runId, parentRunId, runName, isGraph: chain.id.includes("pregel") }, inputs);
    const enclosing = this.#threads.get(parentRunId);
    if (enclosing !== undefined) {
      this.#threads.set(runId, enclosing);
      if (this.#resumed.has(enclosing)) this.#resumed.set(enclosing, this.#resumed.get(enclosing) ?? inputs);
      noteProposals(this.#agent, this.#progress, inputs);
      noteSkipped(this.#progress, inputs);
    } else if (chain.id.includes("pregel")) {
      const thread = JSON.stringify(metadata?.thread_id ?? runName);
      this.#threads.set(runId, thread);
      run.pauses.delete(thread);
      loops.begin(runId, thread);
      // A thread keeps what it was asked. With none, only the input tells a retry from other work.
      if (metadata?.thread_id === undefined) loops.ask(runId, questionsOf(inputs));
    }
  }

  override async handleChainEnd(outputs: unknown, runId: string, parentRunId?: string): Promise<void> {
    this.#messages.end(runId, outputs);
    const thread = this.#threads.get(runId);
    const { run, loops } = this.#progress;
    if (thread !== undefined && run.pauses.has(thread)) noteProposals(this.#agent, this.#progress, outputs);
    if (thread !== undefined) noteSkipped(this.#progress, outputs);
    this.#threads.delete(runId);
    loops.end(runId);
    if (thread === undefined || this.#threads.has(parentRunId) || !this.#resumed.has(thread)) return;
    const state = this.#resumed.get(thread) ?? outputs;
    this.#resumed.delete(thread);
    if (!run.pauses.has(thread)) await notePassedNodes(this.#agent, this.#progress, state);
  }

  override handleChainError(error: unknown, runId: string): void {
    this.#messages.end(runId, undefined);
    this.#threads.delete(runId);
    if (error !== undefined) this.#progress.loops.fail(runId, messageOf(error));
  }

  override handleInterrupt({ runId }: GraphInterruptEvent): void {
    const thread = this.#threads.get(runId);
    if (thread !== undefined) this.#progress.run.pauses.add(thread);
  }

  override handleResume({ runId, checkpointId, checkpointNs }: GraphResumeEvent): void {
    const thread = this.#threads.get(runId);
    if (thread !== undefined && !this.#resumed.has(thread)) this.#resumed.set(thread, undefined);
    const checkpoints = RESUMED_FROM.get(this.#progress) ?? new Map<string, string>();
    RESUMED_FROM.set(this.#progress, checkpoints.set(checkpointNs.join("|"), checkpointId));
    this.#progress.proposals.isResumed = true;
  }
}
