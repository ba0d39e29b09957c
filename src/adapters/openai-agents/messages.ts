import { AsyncLocalStorage } from "node:async_hooks";
import type { FunctionTool, RunContext, RunState, Agent as SdkAgent } from "@openai/agents-core";
import type { Agent } from "../../gate/agent.ts";
import { isInsideCall } from "../answer.ts";
import type { FrameworkMessage } from "../conversation.ts";
import { type Progress, progressOf } from "../progress.ts";
import { sdk } from "./framework.ts";

type State = RunState<unknown, SdkAgent>;

/** The state of the loop that each context is in. */
const STATES = new WeakMap<RunContext, State>();
/** The loops of each run that have called the model, and where in their responses its reply will be. */
const AWAITED = new WeakMap<Progress, Map<State, number>>();
const FOLLOWED = new WeakSet<object>();
const SUB_AGENT = new AsyncLocalStorage<true>();
let isWatching = false;

/**
 * No hook is given what the model says beside its calls: only the loop's state has that. The runner hands the state its
 * span before each model call, so that method is where the state is found.
 */
export function followMessages(copy: SdkAgent): void {
  FOLLOWED.add(copy);
  if (isWatching) return;
  isWatching = true;
  // oxlint-disable-next-line typescript/unbound-method -- it is called on each state below
  const { setCurrentAgentSpan } = sdk.RunState.prototype;
  sdk.RunState.prototype.setCurrentAgentSpan = function (this: State, span): void {
    if (FOLLOWED.has(this._currentAgent) && !isInternal()) STATES.set(this._context, this);
    setCurrentAgentSpan.call(this, span);
  };
}

/** What an agent is asked as a tool, and what it answers, passes between agents. */
export function asSubAgent(invoke: FunctionTool["invoke"]): FunctionTool["invoke"] {
  return (...args) => SUB_AGENT.run(true, invoke, ...args);
}

function isInternal(): boolean {
  return isInsideCall() || SUB_AGENT.getStore() === true;
}

/** Records what the model is about to be asked. A state that is resumed has had its first input recorded. */
export function noteModelCall(agent: Agent, context: RunContext): void {
  const [progress, state] = [progressOf(agent), STATES.get(context)];
  if (!progress || !state || isInternal()) return;
  noteReplies(progress);
  const replies = state._modelResponses.length;
  if (replies === 0) progress.conversation.hear(state._originalInput as string | FrameworkMessage[]);
  progress.conversation.hear(state.pendingInput as FrameworkMessage[]);
  AWAITED.set(progress, (AWAITED.get(progress) ?? new Map()).set(state, replies));
}

/** Records the replies that have come since the last look. It must be called before their calls reach the gate. */
export function noteReplies(progress: Progress | undefined): void {
  const awaited = progress && AWAITED.get(progress);
  if (!awaited) return;
  for (const [state, index] of awaited) {
    const output = state._modelResponses[index]?.output;
    if (!output) continue;
    awaited.delete(state);
    const content = output.flatMap((item): unknown =>
      "role" in item && item.role === "assistant" ? item.content : [],
    );
    progress.conversation.say(content, { hasCalls: output.some(({ type }) => type === "function_call") });
  }
}
