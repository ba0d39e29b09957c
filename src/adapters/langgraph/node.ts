import type { BaseCheckpointSaver, Command as GraphCommand, LangGraphRunnableConfig } from "@langchain/langgraph";
import { sha256 } from "../../base/digest.ts";
import { isObject } from "../../base/json.ts";
import { isHalt } from "../../base/verdict.ts";
import type { Agent } from "../../gate/agent.ts";
import type { ToolContext, ToolOptions } from "../../gate/tool.ts";
import { answerTo } from "../answer.ts";
import { type AnyOptions, declareOptions } from "../declare.ts";
import { type Progress, progressOf } from "../progress.ts";
import { pause, recordable, revived, stop } from "./control.ts";
import { Command, isCommand } from "./framework.ts";
import { hasCalled, noteAsPlanned, pausedAction, steadyPartOf, watchNode } from "./paused-actions.ts";
import { resumedFrom, watchGraphs } from "./watch.ts";

/** What `gateNode` writes to the state's `shadowgate` key. */
export interface GatedAction<Args = unknown> {
  readonly tool: string;
  readonly args: Args;
  /** `live`: the node ran. `shadow`: it would have. `blocked`: the call was refused. `off`: the agent may not act. */
  readonly route: "live" | "shadow" | "blocked" | "off";
}

export interface NodeOptions<State, Args, Update> extends ToolOptions<Args, Update> {
  /** The action's arguments. They are what the gate judges and records, so name all that the node acts on. */
  readonly args: (state: State) => Args | Promise<Args>;
  /** The next node, by route. With none, `live` and `shadow` follow the graph's edges, and the others end it. */
  readonly goto?: Partial<Record<GatedAction["route"], string>>;
}

type Node<State, Args, Update> = (
  state: State,
  config: LangGraphRunnableConfig & ToolContext & { readonly args: Args },
) => Update | Promise<Update>;

/**
 * Puts a node that acts behind the gate, as the tool `name`. The check is inside the node, so a kill during a pause
 * before it is still seen.
 *
 * @example
 * graph.addNode("pay", gateNode(support, "issue_refund", pay, { args: ({ order_id, amount }) => ({ order_id, amount }) }));
 */
export function gateNode<State, Args extends object, Update>(
  agent: Agent,
  name: string,
  node: Node<State, Args, Update>,
  { args: argsOf, goto = {}, ...given }: NodeOptions<State, Args, NoInfer<Update>>,
): (state: State, config: LangGraphRunnableConfig) => Promise<GraphCommand<never, never, never>> {
  watchGraphs(agent);
  watchNode(agent, name, argsOf);
  // The stand-in for a node's result is a state update, and by default it changes nothing.
  const options = declareOptions(agent, name, given as AnyOptions, () => ({ type: "object" }));
  return async (state, config) => {
    const args = await argsOf(state);
    const callId = taskOf(config);
    const progress = progressOf(agent);
    const proposed = await argsBeforeReview(agent, progress, name, config, argsOf);
    if (proposed)
      progress?.proposals.add({ tool: name, callId, sent: proposed, parse: async () => ({ args: proposed }) });
    const arrival = await progress?.proposals.arrive({ tool: name, callId, sent: args });
    const answer = await answerTo<unknown, unknown>(agent, {
      ...options,
      tool: name,
      args,
      callId,
      sent: callId === undefined ? undefined : await steadyPartOf(args, () => argsOf(state)),
      isEdited: arrival?.isEdited,
      body: async (checked, context) => recordable(await node(state, { ...config, ...context, args: checked as Args })),
    });
    if (answer.kind === "paused") throw pause(answer.error, args);
    if (answer.kind === "result") {
      const route = agent.activeRun?.context.mode ?? "shadow";
      return command(revived(answer.result), { tool: name, args, route }, goto[route]);
    }
    const route = answer.kind === "refused" ? "blocked" : "off";
    const isRouted = goto[route] !== undefined && (route === "blocked" || isHalt(answer.error.code));
    if (isRouted) return command(undefined, { tool: name, args, route }, goto[route]);
    // Returning would let the node's edges lead on, as if it had acted.
    throw answer.kind === "refused" ? answer.error : stop(answer.error);
  };
}

/** On a thread, a task keeps its namespace when it is resumed. With no thread, a graph can only start again. */
function taskOf({ configurable }: LangGraphRunnableConfig): string | undefined {
  return configurable?.thread_id === undefined ? undefined : sha256(String(configurable.checkpoint_ns));
}

/** In shadow, the action that the state held when the graph paused, if it held a whole one. A reviewer may have edited it. */
async function argsBeforeReview<State>(
  agent: Agent,
  progress: Progress | undefined,
  tool: string,
  { configurable = {}, metadata }: LangGraphRunnableConfig,
  argsOf: (state: State) => object | Promise<object>,
): Promise<object | undefined> {
  if (progress?.run.context.mode !== "shadow") return undefined;
  const checkpoint_ns = String(configurable.checkpoint_ns).split("|").slice(0, -1).join("|");
  const checkpoint_id = resumedFrom(progress, checkpoint_ns);
  const saver = configurable.__pregel_checkpointer as BaseCheckpointSaver | undefined;
  if (!saver || checkpoint_id === undefined || (await hasCalled(progress, tool))) return undefined;
  let saved = await saver.getTuple({
    configurable: { thread_id: configurable.thread_id, checkpoint_ns, checkpoint_id },
  });
  const isNext = saved?.metadata?.source === "loop" && metadata?.langgraph_step === saved.metadata.step + 1;
  if (isNext) noteAsPlanned(progress);
  while (saved?.metadata?.source === "update" && saved.parentConfig) saved = await saver.getTuple(saved.parentConfig);
  return pausedAction(agent, progress, tool, () => argsOf(saved?.checkpoint.channel_values as State));
}

function command(result: unknown, action: GatedAction, next: string | undefined): GraphCommand<never, never, never> {
  const { update, goto, graph } = isCommand(result) ? result : new Command({ update: isObject(result) ? result : {} });
  const changes = Array.isArray(update) ? [...update, ["shadowgate", action]] : { ...update, shadowgate: action };
  return new Command({ update: changes, goto: next ?? goto, graph } as never);
}
