import type { FunctionTool, RunContext, Agent as SdkAgent, Span } from "@openai/agents-core";
import { ShadowgateError, ToolRefusal } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Agent } from "../../gate/agent.ts";
import type { Invocation } from "../../gate/tool.ts";
import { answerTo } from "../answer.ts";
import { type AnyOptions, declareOptions } from "../declare.ts";
import { progressOf } from "../progress.ts";
import {
  hasDynamicFunctionToolApprovalPolicy,
  prepareFunctionToolInput,
  sdk,
  setFunctionToolPreparedInput,
} from "./framework.ts";
import { watchingMcp } from "./mcp-errors.ts";
import { noteReplies } from "./messages.ts";
import { countTokens } from "./tokens.ts";

type Details = Parameters<FunctionTool["invoke"]>[2];

/** What the SDK tells the model of a tool's error, unless the tool has an `errorFunction`. */
const USUAL_ERROR = "An error occurred while running the tool. Please try again.";
/** What it notes on the current span when it turns an error into a result, whichever the text of that result. */
const CAUGHT = "Error running tool (non-fatal)";

/** A call, and what became of its real body. */
interface SdkCall extends Invocation<unknown, unknown> {
  readonly sent: unknown;
  readonly wasEntered: () => boolean;
}

/** The SDK says nothing when it pauses. So a tool that has asked for approval is waiting until the runner moves on. */
export function endStep({ activeRun }: Agent, { tools }: SdkAgent): void {
  for (const tool of tools) activeRun?.pauses.delete(tool);
}

/** A copy of a function tool that is behind the gate. */
export function gateTool(agent: Agent, tool: FunctionTool, given: AnyOptions | undefined): FunctionTool {
  const { name, outputSchema } = tool;
  const options = declareOptions(agent, name, given, outputSchema && (() => outputSchema as Json));
  const needsApproval: FunctionTool["needsApproval"] = async (context, input, callId) => {
    countTokens(agent, context);
    noteReplies(progressOf(agent));
    const run = agent.activeRun;
    const call = invocationOf(tool, context, JSON.stringify(input));
    if (!call) return false;
    const isHeld =
      (run && (await run.mustWait({ ...options, ...call, callId }))) ||
      (await tool.needsApproval(context, call.args as never, callId));
    if (!isHeld) return false;
    run?.pauses.add(gated);
    progressOf(agent)?.proposals.add({ tool: name, callId, sent: call.sent, parse: async () => call });
    return true;
  };
  // A fixed policy reads none of its arguments.
  let isAlwaysHeld = false;
  const isFixed = !hasDynamicFunctionToolApprovalPolicy(tool);
  if (isFixed) void tool.needsApproval(undefined as never, "", "").then((isHeld) => (isAlwaysHeld = isHeld));
  const gated: FunctionTool = {
    ...tool,
    // Under a computed policy the runner pauses on malformed JSON, so a tool is given one only where it needs it.
    get needsApproval() {
      const run = agent.activeRun;
      return run && isFixed && !isAlwaysHeld && !run.mayWait(name) ? tool.needsApproval : needsApproval;
    },
    async invoke(context, input, details) {
      const call = invocationOf(tool, context, input, details);
      if (!call) return USUAL_ERROR;
      await progressOf(agent)?.proposals.arrive(call);
      try {
        return await outputOf(agent, { ...options, ...call });
      } catch (error) {
        if (error instanceof ToolRefusal) return error.message;
        // The error of a simulation or a rehearsed fault must reach the model as a real one would.
        if (!call.wasEntered() && !(error instanceof ShadowgateError)) return USUAL_ERROR;
        // It is the gate's, or the tool was set to throw it. So the loop ends in an error, and not in a pause.
        agent.activeRun?.pauses.delete(gated);
        throw error;
      }
    },
  };
  return gated;
}

async function outputOf(agent: Agent, invocation: Invocation<unknown, unknown>): Promise<unknown> {
  const answer = await answerTo(agent, invocation);
  if (answer.kind === "result") return answer.result;
  if (answer.kind === "refused") return answer.error.message;
  throw answer.error;
}

/** The call with its arguments as the tool's own schema parses them. There is none if that schema refuses them. */
function invocationOf(
  tool: FunctionTool,
  context: RunContext,
  input: string,
  details: Details = {},
): SdkCall | undefined {
  const prepared = prepareFunctionToolInput(tool, input);
  if (prepared?.result.success === false) return undefined;
  let [wasEntered, hasFailed] = [false, false];
  return {
    tool: tool.name,
    args: prepared ? prepared.result.value : JSON.parse(input),
    sent: JSON.parse(input),
    callId: details.toolCall?.callId,
    async body(args, { idempotencyKey }) {
      // So that `execute` gets the very arguments that were judged, and a default or a transform is not computed again.
      if (prepared) setFunctionToolPreparedInput(details, { ...prepared, result: { success: true, value: args } });
      wasEntered = true;
      const onError = (): void => void (hasFailed = true);
      const invoke = (): Promise<unknown> => tool.invoke(context, input, Object.assign(details, { idempotencyKey }));
      return watchingForErrors(() => watchingMcp(invoke, onError), onError);
    },
    wasEntered: () => wasEntered,
    isError: (result) => hasFailed || result === USUAL_ERROR,
  };
}

/** The SDK catches a tool's error before any wrapper can, and leaves a sign of it only on the current span. */
function watchingForErrors(invoke: () => Promise<unknown>, onCaught: () => void): Promise<unknown> {
  if (!sdk.getCurrentTrace()) return invoke();
  const parent = sdk.getCurrentSpan();
  const watch = (span: Pick<Span<never>, "setError">): Promise<unknown> => {
    span.setError = (error): void => {
      if (error.message === CAUGHT) onCaught();
      parent?.setError(error);
    };
    return invoke();
  };
  return sdk.withCustomSpan(watch, { data: { name: "shadowgate", data: {} } });
}
