import type { ModelMessage } from "ai";
import { messageOf, ShadowgateError } from "../../base/errors.ts";
import { asId } from "../../base/id.ts";
import type { Agent } from "../../gate/agent.ts";
import { type ActiveRun, enclosingRuns } from "../../gate/run/active-run.ts";
import { isInsideCall } from "../answer.ts";
import { questionsIn } from "../loops.ts";
import { follow, type Progress } from "../progress.ts";
import { type AnsweredCall, answeredCalls } from "./calls.ts";
import { registerTelemetry } from "./framework.ts";
import { type EndEvent, outcomeOf, type StartEvent, type Step } from "./outcome.ts";
import { watchSearches } from "./stop-condition.ts";

/** What one run has seen of the SDK. */
interface Watch extends Progress {
  readonly agent: Agent;
  /** Calls of `generateText` and the like that have not ended, with gated tools or not. */
  readonly started: StartEvent[];
  /** Calls that the model has made and no tool has taken up, with their ids. */
  readonly waiting: Map<string, string>;
  /** What must be undone when the run ends. */
  readonly cleanUps: (() => void)[];
  resumed: AnsweredCall[];
  isSeen: boolean;
}

const WATCHES = new WeakMap<ActiveRun, Watch>();
const CHECKS = new WeakMap<Agent, Promise<Error | undefined>[]>();

/** Has every run of an agent followed through the SDK's telemetry, which tells of a loop with no wrapped model. */
export function watchLoops(agent: Agent): void {
  follow(agent, "ai-sdk", async (progress, work) => {
    const watch: Watch = {
      ...progress,
      agent,
      started: [],
      waiting: new Map(),
      cleanUps: [],
      resumed: [],
      isSeen: false,
    };
    WATCHES.set(progress.run, watch);
    for (const error of await Promise.all(CHECKS.get(agent) ?? [])) if (error) throw error;
    const value = await work().finally(() => {
      for (const cleanUp of watch.cleanUps) cleanUp();
    });
    // Calls that a failed step left behind are waiting for nobody. A loop that has paused says so at its end.
    if (watch.loops.problem !== undefined) for (const place of watch.waiting.keys()) release(agent, place);
    return value;
  });
  if (!globalThis.AI_SDK_TELEMETRY_INTEGRATIONS?.includes(INTEGRATION)) registerTelemetry(INTEGRATION);
}

/** Fails every run of an agent with what a check finds, where that check is too slow for set-up. */
export function checkBeforeRuns(agent: Agent, check: Promise<Error | undefined>): void {
  CHECKS.set(agent, [...(CHECKS.get(agent) ?? []), check]);
}

/** The calls that the loop which is starting takes up again. */
export function resumedCalls(agent: Agent): AnsweredCall[] {
  return watchOf(agent)?.resumed ?? [];
}

/** Whatever holds a call back between the model and `execute`, the work is not done. */
export function hold(agent: Agent, place: string, callId: string): void {
  const watch = watchOf(agent);
  if (!watch) return;
  if (!watch.isSeen) {
    throw new ShadowgateError(
      "invalid_input",
      "this call's `telemetry` setting hides the model's errors from the gate",
      {
        help: "wrap the model with `gateModel`, or leave out `isEnabled: false` and `integrations`",
      },
    );
  }
  watch.waiting.set(place, callId);
  watch.run.pauses.add(place);
}

export function release(agent: Agent, place: string): void {
  watchOf(agent)?.waiting.delete(place);
  agent.activeRun?.pauses.delete(place);
}

/** Notes a call of the model. A tool call that the SDK itself denied never reaches `execute`, and is answered here. */
export function noteStep(agent: Agent, prompt: readonly { readonly role: string; readonly content: unknown }[]): void {
  const watch = watchOf(agent);
  if (!watch) return;
  watch.isSeen = true;
  watch.resumed = [];
  const latest = prompt.slice(prompt.findLastIndex(({ role }) => role === "assistant") + 1);
  const parts = (latest as ModelMessage[]).flatMap(({ role, content }) => (role === "tool" ? content : []));
  const answered = new Set(parts.map((part) => part.type === "tool-result" && part.toolCallId));
  for (const [place, callId] of watch.waiting) if (answered.has(callId)) release(agent, place);
}

function watchOf({ activeRun }: Agent): Watch | undefined {
  return activeRun && WATCHES.get(activeRun);
}

function innermostWatch(): Watch | undefined {
  const run = enclosingRuns().at(-1);
  return run && WATCHES.get(run);
}

function gatedNames({ agent }: Watch, { tools = {} }: Pick<StartEvent, "tools">): string[] {
  return Object.keys(tools).filter((name) => tools[name]?.providerOptions?.shadowgate?.agent === agent.name);
}

function onStart(event: StartEvent): void {
  // A tool of an enclosing run may be given to a loop in this one.
  for (const watch of enclosingRuns().flatMap((run) => WATCHES.get(run) ?? [])) {
    if (gatedNames(watch, event).length > 0) watch.isSeen = true;
  }
  const watch = innermostWatch();
  if (!watch) return;
  const names = gatedNames(watch, event);
  // A loop inside a tool is that tool's body, and its failure is the tool's error.
  if (!isInsideCall()) {
    watch.started.push(event);
    if (names.length > 0) {
      watch.loops.begin(event, names.join());
      watch.loops.ask(event, questionsIn(event.messages ?? event.prompt));
      watch.conversation.hear(event.messages ?? event.prompt ?? []);
    }
  }
  if (names.length === 0) return;
  watch.resumed = answeredCalls(event.messages ?? (Array.isArray(event.prompt) ? event.prompt : []));
  for (const call of watch.resumed) {
    watch.proposals.isResumed = true;
    if (call.isApproved || !names.includes(call.tool)) continue;
    watch.proposals.add({ ...call, parse: async () => ({ args: call.input }) });
  }
}

function onStepStart(event: Pick<StartEvent, "tools" | "messages">): void {
  const watch = innermostWatch();
  if (watch && gatedNames(watch, event).length > 0) noteStep(watch.agent, event.messages ?? []);
}

function onStepEnd({ callId, content }: { readonly callId?: string; readonly content: readonly unknown[] }): void {
  const watch = innermostWatch();
  const start = watch?.started.find((each) => each.callId === callId);
  if (watch && start && gatedNames(watch, start).length > 0) watch.cleanUps.push(watchSearches(content));
}

/** No hook of version 6 comes between the model's reply and its calls, so the reply says which calls it came before. */
function onStepFinish(step: Step & { readonly callId?: string }): void {
  const watch = innermostWatch();
  const start = watch && !isInsideCall() && startOf(watch, { callId: step.callId, steps: [step] });
  if (!start || gatedNames(watch, start).length === 0) return;
  const precedes = step.toolCalls.map(({ toolCallId }) => asId(toolCallId));
  watch.conversation.say(step.content, { hasCalls: precedes.length > 0, precedes });
}

async function onEnd(event: EndEvent): Promise<void> {
  const watch = innermostWatch();
  const start = watch && !isInsideCall() && startOf(watch, event);
  if (!start) return;
  watch.started.splice(watch.started.indexOf(start), 1);
  const names = gatedNames(watch, start).join();
  if (names === "") return;
  const { problem, isPaused } = await outcomeOf(watch.agent, start, event);
  if (isPaused) watch.run.pauses.add(names);
  else watch.run.pauses.delete(names);
  if (problem === undefined) watch.loops.end(start);
  else watch.loops.fail(start, problem);
}

/** Version 6 gives a loop no id. Where an end could be another loop's, the gated one stays unfinished. */
function startOf(watch: Watch, { callId, steps = [] }: EndEvent): StartEvent | undefined {
  const called = steps.flatMap(({ toolCalls }) => toolCalls.filter(({ invalid }) => !invalid));
  const candidates = watch.started.filter(
    (start) => start.callId === callId && called.every(({ toolName }) => start.tools?.[toolName]),
  );
  return candidates.findLast((start) => gatedNames(watch, start).length === 0) ?? candidates.at(-1);
}

function onError(event: unknown): void {
  const { callId, error } = event as { readonly callId?: string; readonly error?: unknown };
  const watch = innermostWatch();
  const start = watch?.started.find((each) => each.callId === callId);
  if (start) watch?.loops.fail(start, messageOf(error));
}

/** Both versions call `onStepFinish`. Version 6 calls `onFinish`, and version 7 `onStepEnd`, `onEnd` and `onError`. */
const INTEGRATION = { onStart, onStepStart, onStepEnd, onStepFinish, onFinish: onEnd, onEnd, onError } as Parameters<
  typeof registerTelemetry
>[0];
