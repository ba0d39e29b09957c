import { AsyncLocalStorage } from "node:async_hooks";
import type { CallbackManagerForToolRun } from "@langchain/core/callbacks/manager";
import type { StructuredTool, ToolRunnableConfig } from "@langchain/core/tools";
import { ShadowgateError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Agent } from "../../gate/agent.ts";
import { parsedShapeOf } from "../../gate/schema/parsed-shape.ts";
import type { Invocation } from "../../gate/tool.ts";
import { answerTo } from "../answer.ts";
import { withoutComputedDefaults } from "../computed-defaults.ts";
import {
  type AnyOptions,
  checkNames,
  declareOptions,
  declareUnseen,
  fingerprint,
  type OptionsByName,
} from "../declare.ts";
import { progressOf } from "../progress.ts";
import { fits } from "../sample.ts";
import { callAmong, latestCalls } from "./calls.ts";
import { pause, recordable, revived, stop } from "./control.ts";
import { isCommand, tools as langchain, messages, schemas, types } from "./framework.ts";
import { noteToolState } from "./messages.ts";
import { noteProposals, type Parser, watchGraphs, watchTool } from "./watch.ts";

/** A LangChain tool, or the plain object that describes one that a provider runs. */
interface AnyTool {
  readonly name?: string;
  readonly type?: string;
}

/** `_call` is the tool's body: the framework enters it with arguments that it has validated. */
type Body = (args: unknown, manager?: CallbackManagerForToolRun, config?: ToolRunnableConfig) => Promise<unknown>;

const GATED_BY = new WeakMap<object, Agent>();
/** What the enclosing tool was called with. Its body gets only what the schema made of that. */
const SENT = new AsyncLocalStorage<unknown>();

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
  watchGraphs(agent);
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
  // Given any settings, LangChain converts the schema again and does not use its cache.
  const afresh = (): Json => schemas.toJsonSchema(schema, {}) as Json;
  const input = withoutComputedDefaults(schemas.toJsonSchema(schema) as Json, afresh);
  fingerprint(agent, name, { description, input });
  const shape = (): Json => (types.isInteropZodSchema(schema) ? parsedShapeOf(schema) : (schema as Json));
  agent.declare(takesText(tool) ? { name, description } : { name, description, input, shape });
  watchTool(agent, name, parserOf(tool));
  const func = gatedBody(agent, tool, declareOptions(agent, name, given));
  const fields = { name, description, responseFormat, returnDirect, verboseParsingErrors };
  const settings = { ...fields, defaultConfig, metadata, extras, tags, callbacks, func };
  const copy: StructuredTool = takesText(tool)
    ? new langchain.DynamicTool(settings)
    : new langchain.DynamicStructuredTool({ ...settings, schema });
  const call = copy.call.bind(copy);
  copy.call = (sent, ...rest) => SENT.run(sent, () => call(sent, ...rest));
  return copy;
}

function parserOf(tool: StructuredTool): Parser {
  const { schema } = tool;
  return async (sent) => {
    if (!types.isInteropZodSchema(schema)) return fits(sent as Json, schema as Json) ? { args: sent } : undefined;
    const { success, data } = await types.interopSafeParseAsync(schema, sent);
    return success ? { args: takesText(tool) ? { input: data } : data } : undefined;
  };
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
    noteToolState(progressOf(agent), manager?.parentRunId, (config as { state?: unknown } | undefined)?.state);
    const callId = config?.toolCall?.id;
    const args = takesText(tool) ? { input } : input;
    const answer = await answerTo(agent, {
      ...options,
      tool: name,
      args,
      ...(await originOf(agent, name, config)),
      isError: holdsError,
      async body(checked, context) {
        const given = takesText(tool) ? (checked as { input: unknown }).input : checked;
        return recordable(await finished(await original(given, manager, { ...config, ...context }), manager));
      },
    });
    if (answer.kind === "paused") throw pause(answer.error, args);
    if (answer.kind === "stopped") throw stop(answer.error);
    const output = answer.kind === "result" ? revived(answer.result) : refusalMessage(answer.error, name, callId);
    return isPair && !(Array.isArray(output) && output.length === 2) ? [output, undefined] : output;
  };
}

/** Which of the model's calls this is, and whether it is still as the model sent it. */
async function originOf(
  agent: Agent,
  tool: string,
  config: (ToolRunnableConfig & { readonly state?: unknown }) | undefined,
): Promise<Pick<Invocation<never, never>, "callId" | "step" | "sent" | "isEdited">> {
  const { toolCall, state, metadata } = config ?? {};
  const placed = toolCall && callAmong(latestCalls(state), toolCall, metadata?.langgraph_path);
  const call = { callId: toolCall?.id, step: placed?.step, sent: SENT.getStore() };
  const progress = progressOf(agent);
  if (!progress) return call;
  // Middleware that edits a call on its way to the tool leaves the state as the model wrote it.
  if (placed) noteProposals(agent, progress, state);
  const { proposal, isEdited } = await progress.proposals.arrive({ tool, ...call });
  // A node of the program's own gives a tool no state. In shadow the proposal may be on record, under its id.
  const isPlacedByProposal = proposal && !placed && (toolCall || progress.run.context.mode === "shadow");
  return { ...call, ...(isPlacedByProposal && { callId: proposal.callId, step: proposal.step }), isEdited };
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
