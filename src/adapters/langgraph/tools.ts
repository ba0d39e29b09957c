import type { CallbackManagerForToolRun } from "@langchain/core/callbacks/manager";
import type { StructuredTool, ToolRunnableConfig } from "@langchain/core/tools";
import { ShadowgateError } from "../../base/errors.ts";
import type { Agent } from "../../gate/agent.ts";
import { answerTo } from "../answer.ts";
import {
  type AnyOptions,
  checkNames,
  declareOptions,
  declareUnseen,
  fingerprint,
  type OptionsByName,
} from "../declare.ts";
import { pause, revived, stop } from "./control.ts";
import { isCommand, isInterrupted, tools as langchain, messages, schemas } from "./framework.ts";

/** A LangChain tool, or the plain object that describes one that a provider runs. */
interface AnyTool {
  readonly name?: string;
  readonly type?: string;
}

/** `_call` is the tool's body: the framework enters it with arguments that it has validated. */
type Body = (args: unknown, manager?: CallbackManagerForToolRun, config?: ToolRunnableConfig) => Promise<unknown>;

const GATED_BY = new WeakMap<object, Agent>();

/**
 * Gives copies of LangChain tools that are behind the gate, for `ToolNode` or `createAgent`.
 *
 * @example
 * const agent = createAgent({ model, tools: gateTools(support, [lookupOrder, issueRefund]) });
 */
export function gateTools<const Tools extends readonly object[]>(
  agent: Agent,
  tools: Tools,
  options: OptionsByName = {},
): { -readonly [Index in keyof Tools]: Tools[Index] } {
  checkNames(options, tools.map(nameOf));
  agent.pauseTests.add(isInterrupted);
  const gated = tools.map((tool) => (isGated(agent, tool) ? tool : gateTool(agent, tool, options[nameOf(tool)])));
  for (const tool of gated) GATED_BY.set(tool, agent);
  return gated as { -readonly [Index in keyof Tools]: Tools[Index] };
}

export function isGated(agent: Agent, tool: object): boolean {
  return GATED_BY.get(tool) === agent;
}

export function nameOf(tool: AnyTool): string {
  return tool.name ?? tool.type ?? String(Object.keys(tool)[0]);
}

function gateTool(agent: Agent, tool: object, options: AnyOptions | undefined): object {
  if ("_call" in tool) return gatedCopy(agent, tool as object as StructuredTool, options);
  if ("invoke" in tool) {
    throw new ShadowgateError(
      "invalid_input",
      `\`${nameOf(tool as AnyTool)}\` is a runnable, and has no tool body to gate`,
      {
        help: "make it with `tool((args, config) => runnable.invoke(args, config), { name, description, schema })`",
      },
    );
  }
  declareUnseen(agent, nameOf(tool), tool);
  return tool;
}

/** A new tool, and no clone: a subclass's own `invoke` could act without reaching the body. */
function gatedCopy(agent: Agent, tool: StructuredTool, given: AnyOptions | undefined): StructuredTool {
  const { name, description, schema, responseFormat, returnDirect, verboseParsingErrors } = tool;
  const { defaultConfig, metadata, extras, tags, callbacks } = tool;
  fingerprint(agent, name, { description, input: schemas.toJsonSchema(schema) });
  const func = gatedBody(agent, tool, declareOptions(agent, name, given));
  const fields = { name, description, responseFormat, returnDirect, verboseParsingErrors };
  const settings = { ...fields, defaultConfig, metadata, extras, tags, callbacks, func };
  return takesText(tool)
    ? new langchain.DynamicTool(settings)
    : new langchain.DynamicStructuredTool({ ...settings, schema });
}

function takesText(tool: StructuredTool): boolean {
  return tool instanceof langchain.Tool;
}

function gatedBody(agent: Agent, tool: StructuredTool, options: AnyOptions): Body {
  const { name } = tool;
  const original = (tool as unknown as { _call: Body })._call.bind(tool);
  const isPair = tool.responseFormat === "content_and_artifact";
  return async (input, manager, config) => {
    config?.signal?.throwIfAborted();
    const callId = config?.toolCall?.id;
    const args = takesText(tool) ? { input } : input;
    const answer = await answerTo(agent, {
      ...options,
      tool: name,
      args,
      callId,
      isError: holdsError,
      body: async (checked, context) =>
        finished(await original(takesText(tool) ? input : checked, manager, { ...config, ...context }), manager),
    });
    if (answer.kind === "paused") throw pause(answer.error, args);
    if (answer.kind === "stopped") throw stop(answer.error);
    const output = answer.kind === "result" ? revived(answer.result) : refusalMessage(answer.error, name, callId);
    return isPair && !(Array.isArray(output) && output.length === 2) ? [output, undefined] : output;
  };
}

/** A tool may report its error in a message, given alone or in a state update. */
function holdsError(output: unknown): boolean {
  const update = isCommand(output) ? (output.update as { messages?: unknown } | undefined) : { messages: output };
  return [update?.messages].flat().some((each) => messages.ToolMessage.isInstance(each) && each.status === "error");
}

/** A generator has not acted until it has been run to its end, so that must happen inside the gate. */
async function finished(output: unknown, manager: CallbackManagerForToolRun | undefined): Promise<unknown> {
  if (!(output instanceof Object && Symbol.asyncIterator in output && "next" in output)) return output;
  for (const events = output as AsyncGenerator; ; ) {
    const { done, value } = await events.next();
    if (done) return value;
    await manager?.handleToolEvent(value);
  }
}

/** Thrown, a refusal would reach the model with "Please fix your mistakes", or crash an agent that has middleware. */
function refusalMessage(error: ShadowgateError, name: string, callId: string | undefined): unknown {
  if (callId === undefined) throw error;
  return new messages.ToolMessage({ status: "error", content: error.message, name, tool_call_id: callId });
}
