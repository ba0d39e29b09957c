import type { Command as GraphCommand, LangGraphRunnableConfig } from "@langchain/langgraph";
import { sha256 } from "../../base/digest.ts";
import { isObject } from "../../base/json.ts";
import { isHalt } from "../../base/verdict.ts";
import type { Agent } from "../../gate/agent.ts";
import type { ToolContext, ToolOptions } from "../../gate/tool.ts";
import { answerTo } from "../answer.ts";
import { type AnyOptions, declareOptions } from "../declare.ts";
import { pause, revived, stop } from "./control.ts";
import { Command, isCommand, isInterrupted } from "./framework.ts";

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
  agent.pauseTests.add(isInterrupted);
  // The stand-in for a node's result is a state update, and by default it changes nothing.
  const options = declareOptions(agent, name, given as AnyOptions, () => ({ type: "object" }));
  return async (state, config) => {
    const args = await argsOf(state);
    const answer = await answerTo<unknown, unknown>(agent, {
      ...options,
      tool: name,
      args,
      callId: taskOf(config),
      body: (checked, context) => node(state, { ...config, ...context, args: checked as Args }),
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

function command(result: unknown, action: GatedAction, next: string | undefined): GraphCommand<never, never, never> {
  const { update, goto, graph } = isCommand(result) ? result : new Command({ update: isObject(result) ? result : {} });
  const changes = Array.isArray(update) ? [...update, ["shadowgate", action]] : { ...update, shadowgate: action };
  return new Command({ update: changes, goto: next ?? goto, graph } as never);
}
