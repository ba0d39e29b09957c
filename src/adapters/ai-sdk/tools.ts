import { EventEmitter, on } from "node:events";
import { isDeepStrictEqual } from "node:util";
import type { FlexibleSchema, InferToolInput, InferToolOutput, ModelMessage, ToolSet } from "ai";
import type { Json } from "../../base/json.ts";
import type { Agent } from "../../gate/agent.ts";
import type { Invocation, ToolOptions } from "../../gate/tool.ts";
import { DEFAULT_SIMULATION } from "../../gate/tool.ts";
import { answerTo } from "../answer.ts";
import { withoutComputedDefaults } from "../computed-defaults.ts";
import { type AnyOptions, checkNames, declareOptions, declareUnseen, fingerprint } from "../declare.ts";
import { progressOf } from "../progress.ts";
import { placeOf, type SentCall } from "../proposals.ts";
import { answeredCalls, nextStep } from "./calls.ts";
import { endLoop, takeEnding } from "./ending.ts";
import { hiddenDefaultError, jsonSchemaOf, remembering, sentAs, shapeOf } from "./schema.ts";
import { checkBeforeRuns, hold, release, watchLoops } from "./watch.ts";

/** The part of a call's options that versions 6 and 7 share. The rest, such as the context, is passed on unread. */
interface Call {
  readonly toolCallId: string;
  readonly messages?: readonly ModelMessage[];
}

interface SdkTool {
  readonly isProviderExecuted?: boolean;
  readonly id?: string;
  readonly args?: object;
  readonly description?: string | (() => string);
  readonly inputSchema?: FlexibleSchema;
  readonly outputSchema?: FlexibleSchema;
  readonly providerOptions?: object;
  readonly execute?: (input: unknown, call: Call) => unknown;
  readonly needsApproval?: boolean | ((input: unknown, call: Call) => boolean | PromiseLike<boolean>);
  readonly onInputAvailable?: (call: Call & { readonly input: unknown }) => unknown;
  readonly toModelOutput?: (result: { readonly output: unknown }) => unknown;
}

type OnOutput = (output: unknown) => void;

/** The gated tools' `args`. A model is shown no other part of a provider's tool that could tell it from the original. */
export const GATED_PROVIDER_ARGS = new WeakSet<object>();

/** Each call that a model has made, by its parsed arguments, which the SDK passes from one hook to the next. */
const ORIGINS = new WeakMap<object, SentCall>();

/**
 * Gives copies of AI SDK tools that are behind the gate.
 *
 * @example
 * await generateText({ model, prompt, tools: gateTools(support, { lookup_order, issue_refund }) });
 */
export function gateTools<Tools extends ToolSet>(
  agent: Agent,
  tools: Tools,
  options: {
    readonly [Name in keyof Tools]?: ToolOptions<InferToolInput<Tools[Name]>, InferToolOutput<Tools[Name]>>;
  } = {},
): Tools {
  checkNames(options, Object.keys(tools));
  watchLoops(agent);
  const gated = Object.entries(tools as Record<string, SdkTool>).map(([name, tool]) => {
    const args = tool.args && { ...tool.args };
    if (args) GATED_PROVIDER_ARGS.add(args);
    const providerOptions = { ...tool.providerOptions, shadowgate: { agent: agent.name } };
    const hooks = hooksFor(agent, name, tool, options[name] as AnyOptions | undefined);
    return [name, { ...tool, ...(args ? { args } : { providerOptions }), ...hooks }];
  });
  return Object.fromEntries(gated) as Tools;
}

function hooksFor(agent: Agent, name: string, tool: SdkTool, given: AnyOptions | undefined): SdkTool {
  const { execute, description, inputSchema, outputSchema, needsApproval, toModelOutput } = tool;
  const afresh = (): Json => jsonSchemaOf(name, inputSchema);
  const definition = tool.args
    ? { id: tool.id, ...tool.args }
    : { description: description?.toString(), input: withoutComputedDefaults(afresh(), afresh) };
  if (!tool.args) checkBeforeRuns(agent, hiddenDefaultError(name, inputSchema));
  if (!execute || tool.isProviderExecuted) {
    declareUnseen(agent, name, definition);
    return {};
  }
  fingerprint(agent, name, definition);
  agent.declare(
    tool.args
      ? { name }
      : {
          name,
          description: typeof description === "string" ? description : undefined,
          input: afresh(),
          shape: () => shapeOf(name, inputSchema),
        },
  );
  const options = declareOptions(agent, name, given, outputSchema && (() => jsonSchemaOf(name, outputSchema)));

  const invocation = (args: unknown, call: Call, onOutput?: OnOutput): Invocation<unknown, unknown> & SentCall => ({
    ...options,
    ...originOf(name, args, call),
    args,
    body: (checked, context) => lastOf(execute.call(tool, checked, { ...call, ...context }), onOutput),
  });
  const isGenerator = execute.constructor.name === "AsyncGeneratorFunction";
  return {
    inputSchema: remembering(agent, name, inputSchema),
    execute(args, call) {
      return isGenerator
        ? streamed((onOutput) => resultOf(agent, invocation(args, call, onOutput)))
        : resultOf(agent, invocation(args, call));
    },
    async needsApproval(args, call) {
      // Version 6 asks again on a resume, and denies the call unless it still needs approval.
      if (resumedCall(call)) return true;
      const run = agent.activeRun;
      if (run && (await run.mustWait(invocation(args, call)))) return true;
      return typeof needsApproval === "function" ? needsApproval(args, call) : needsApproval === true;
    },
    onInputAvailable(call) {
      const ending = takeEnding(agent);
      if (ending) throw ending;
      const { input, toolCallId: callId, messages = [] } = call;
      const origin = { tool: name, callId, step: nextStep(callId, messages), sent: sentAs(input) };
      if (input instanceof Object) ORIGINS.set(input, origin);
      hold(agent, placeOf(origin), callId);
      progressOf(agent)?.proposals.add({ ...origin, parse: async () => ({ args: input }) });
      return tool.onInputAvailable?.(call);
    },
    toModelOutput:
      toModelOutput &&
      ((result) => (isStandIn(agent, result.output) ? { type: "json", value: result.output } : toModelOutput(result))),
  };
}

function originOf(tool: string, args: unknown, call: Call): SentCall {
  const known = (args instanceof Object ? ORIGINS.get(args) : undefined) ?? resumedCall(call);
  return { tool, callId: call.toolCallId, step: known?.step, sent: known?.sent ?? sentAs(args) };
}

async function resultOf(agent: Agent, invocation: Invocation<unknown, unknown> & SentCall): Promise<unknown> {
  release(agent, placeOf(invocation));
  const arrival = await progressOf(agent)?.proposals.arrive(invocation);
  const answer = await answerTo(agent, { ...invocation, isEdited: arrival?.isEdited });
  if (answer.kind === "result") return answer.result;
  if (answer.kind !== "refused") endLoop(agent, answer.error);
  throw answer.error;
}

/** A generator has not acted until it has been run to its end, so that must happen inside the gate. */
async function lastOf(result: unknown, onOutput?: OnOutput): Promise<unknown> {
  if (!(result instanceof Object && Symbol.asyncIterator in result)) return result;
  let last: unknown;
  for await (last of result as AsyncIterable<unknown>) onOutput?.(last);
  return last;
}

/** Yields a body's outputs as they come, and then the gate's result if that is another: simulated, overlaid or recalled. */
async function* streamed(call: (onOutput: OnOutput) => Promise<unknown>): AsyncGenerator {
  const emitter = new EventEmitter();
  const outputs = on(emitter, "output", { close: ["end"] });
  const result = call((output) => emitter.emit("output", output));
  void Promise.allSettled([result]).then(() => emitter.emit("end"));
  let last: unknown;
  for await ([last] of outputs) yield last;
  if ((await result) !== last) yield await result;
}

/** The call, if the history ends with the answer to its request for approval. */
function resumedCall({ toolCallId, messages = [] }: Call): SentCall | undefined {
  return answeredCalls(messages).find(({ callId }) => callId === toolCallId);
}

/** The gate's generic result has none of the fields that a tool's own `toModelOutput` reads. */
function isStandIn(agent: Agent, output: unknown): boolean {
  return agent.activeRun?.context.mode !== "live" && isDeepStrictEqual(output, DEFAULT_SIMULATION);
}
