import type { FunctionTool, RunContext, Agent as SdkAgent, Tool } from "@openai/agents-core";
import { ShadowgateError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Agent } from "../../gate/agent.ts";
import { checkNames, declareUnseen, fingerprint, notGated, type OptionsByName } from "../declare.ts";
import { questionsIn } from "../loops.ts";
import { follow, progressOf } from "../progress.ts";
import { sdk } from "./framework.ts";
import { asSubAgent, followMessages, noteModelCall, noteReplies } from "./messages.ts";
import { shapeOf, stableParameters } from "./schema.ts";
import { countTokens } from "./tokens.ts";
import { endStep, gateTool } from "./tool.ts";

interface Gating {
  readonly agent: Agent;
  readonly options: OptionsByName;
  /** Each agent visited so far and its copy. Handoffs may go round in a circle. */
  readonly copies: Map<SdkAgent, SdkAgent>;
}

/** Tools and agents that are behind a gate, and whose gate it is. */
const GATED_BY = new WeakMap<object, Agent>();

/**
 * Gives a copy of an OpenAI agent whose tools are behind the gate, as are those of every agent it can hand off to.
 *
 * @example
 * const gated = gateAgent(support, triage);
 * await support.runCase({ id: ticket.id }, () => run(gated, ticket.text));
 */
export function gateAgent<Original extends Pick<SdkAgent, "name" | "mcpServers">>(
  agent: Agent,
  original: Original,
  options: OptionsByName = {},
): Original {
  agent.pauseTests.add(isInterrupted);
  follow(agent, "openai-agents", (progress, work) => work().finally(() => noteReplies(progress)));
  const copies = new Map<SdkAgent, SdkAgent>();
  const copy = copyOf(original as object as SdkAgent, { agent, options, copies });
  checkNames(
    options,
    [...copies.keys()].flatMap(({ tools }) => tools.map(nameOf)),
  );
  return copy as object as Original;
}

function isInterrupted(value: unknown): boolean {
  return (value instanceof sdk.RunResult || value instanceof sdk.StreamedRunResult) && value.interruptions.length > 0;
}

function copyOf(original: SdkAgent, gating: Gating): SdkAgent {
  const { agent, copies } = gating;
  const known = GATED_BY.get(original) === agent ? original : copies.get(original);
  if (known) return known;
  checkToolsAreFixed(original);
  // `clone` would drop the agent's listeners, and the methods of a subclass.
  const copy: SdkAgent = Object.assign(Object.create(Object.getPrototypeOf(original)), original);
  copies.set(original, copy);
  followMessages(copy);
  copy.tools = original.tools.map((tool) => (GATED_BY.get(tool) === agent ? tool : copyOfTool(original, tool, gating)));
  copy.handoffs = original.handoffs.map((handoff) => {
    const target = copyOf("agent" in handoff ? handoff.agent : handoff, gating);
    const description = "agent" in handoff ? handoff.toolDescription : target.handoffDescription;
    fingerprint(agent, `${original.name} > ${target.name}`, { description });
    return "agent" in handoff ? handoff.clone({ agent: target }) : target;
  });
  for (const part of [copy, ...copy.tools]) GATED_BY.set(part, agent);
  return Object.assign(copy, overrides(agent, copy));
}

function checkToolsAreFixed(original: SdkAgent): void {
  const refuse = (problem: string, help: string): never => {
    throw new ShadowgateError("invalid_input", `the agent \`${original.name}\` ${problem}`, { help });
  };
  if (original.mcpServers.length > 0) {
    refuse(
      "has `mcpServers`, whose tools are not known at set-up",
      "give it `tools: await getAllMcpTools(servers)` instead",
    );
  }
  if ("capabilities" in original || original.tools.some(loadsTools)) {
    refuse("gains tools while it runs, which the gate cannot see", "list every tool in its `tools`");
  }
  const twin = original.tools.map(nameOf).find((name, index, names) => names.indexOf(name) !== index);
  if (twin !== undefined)
    refuse(`has two tools named \`${twin}\``, "the config knows a tool by its name alone: rename one");
}

function loadsTools(tool: Tool): boolean {
  return tool.type === "hosted_tool" && tool.providerData?.execution === "client";
}

/** Every hosted MCP server has one name in the SDK, so its label stands for it. */
function nameOf(tool: Tool): string {
  return (
    (tool.type === "hosted_tool" ? (tool.providerData?.server_label as string | undefined) : undefined) ?? tool.name
  );
}

function copyOfTool(owner: SdkAgent, tool: Tool, { agent, options }: Gating): Tool {
  if (tool.type !== "function") {
    declareUnseen(agent, nameOf(tool), tool.type === "hosted_tool" ? tool.providerData : { type: tool.type });
    return tool;
  }
  if ("on" in tool) {
    throw new ShadowgateError("invalid_input", `\`${tool.name}\` is an agent whose own tools are not behind the gate`, {
      help: "gate that agent first, as in `gateAgent(support, billing).asTool({ … })`",
    });
  }
  const { description, outputSchema: output } = tool;
  const input = stableParameters(tool as FunctionTool);
  agent.declare({ name: tool.name, description, input: input as Json, shape: () => shapeOf(tool as FunctionTool) });
  fingerprint(agent, `${owner.name}: ${tool.name}`, { description, input, output });
  return gateTool(agent, tool as FunctionTool, options[tool.name]) as Tool;
}

/** The SDK says nothing when a loop fails or is aborted, so it is unfinished until it gives its final output. */
function noteLoop(agent: Agent, { name }: SdkAgent, { usage }: RunContext, hasEnded = false): void {
  // The agents of one loop share its usage, whether they are reached by a handoff or as tools.
  if (hasEnded) progressOf(agent)?.loops.end(usage);
  else progressOf(agent)?.loops.begin(usage, name);
}

function overrides(
  agent: Agent,
  copy: SdkAgent,
): Pick<SdkAgent, "getAllTools" | "getSystemPrompt" | "asTool" | "emit"> {
  const base: SdkAgent = Object.getPrototypeOf(copy);
  return {
    // The runner asks for the tools before each model call, so this is the second lock, and where a kill ends the loop.
    async getAllTools(context, parent) {
      countTokens(agent, context);
      noteLoop(agent, copy, context);
      endStep(agent, copy);
      const halt = agent.activeRun?.halt;
      if (halt) throw halt;
      const tools = await base.getAllTools.call(copy, context, parent);
      const targets = copy.handoffs.map((handoff) => ("agent" in handoff ? handoff.agent : handoff));
      const ungated = [...tools, ...targets].find((part) => GATED_BY.get(part) !== agent);
      if (ungated) throw notGated(agent, ungated.name, "gateAgent");
      return tools;
    },
    // Unlike the tools, this is not asked for when a saved state is restored.
    getSystemPrompt(context) {
      noteModelCall(agent, context);
      return base.getSystemPrompt.call(copy, context);
    },
    // Like a handoff, calling a gated agent is not itself an action: that agent's calls are.
    asTool: ((settings: never) => {
      const tool = base.asTool.call(copy, settings);
      fingerprint(agent, `${copy.name} as ${tool.name}`, { description: tool.description, input: tool.parameters });
      tool.invoke = asSubAgent(tool.invoke);
      GATED_BY.set(tool, agent);
      return tool;
    }) as SdkAgent["asTool"],
    emit(type, ...args) {
      noteReplies(progressOf(agent));
      countTokens(agent, args[0] as RunContext);
      noteLoop(agent, copy, args[0] as RunContext, type === "agent_end");
      if (type === "agent_start") progressOf(agent)?.loops.ask((args[0] as RunContext).usage, questionsIn(args[2]));
      if (type === "agent_end" || type === "agent_handoff") endStep(agent, copy);
      return base.emit.apply(copy, [type, ...args] as never);
    },
  };
}
