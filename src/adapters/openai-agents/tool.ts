import type { FunctionTool, RunContext } from "@openai/agents-core";
import { ToolRefusal } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { mayWait, mustWait } from "../../gate/act.ts";
import type { Agent } from "../../gate/agent.ts";
import type { Invocation } from "../../gate/tool.ts";
import { answerTo } from "../answer.ts";
import { type AnyOptions, declareOptions } from "../declare.ts";
import {
  hasDynamicFunctionToolApprovalPolicy,
  prepareFunctionToolInput,
  setFunctionToolPreparedInput,
} from "./framework.ts";
import { countTokens } from "./tokens.ts";

type Details = Parameters<FunctionTool["invoke"]>[2];

/** What the SDK returns in place of a tool's error, before any wrapper can see that error. */
const SWALLOWED_ERROR = "An error occurred while running the tool. Please try again.";

class SwallowedError extends Error {}

/** A copy of a function tool that is behind the gate. */
export function gateTool(agent: Agent, tool: FunctionTool, given: AnyOptions | undefined): FunctionTool {
  const { name, outputSchema } = tool;
  const options = declareOptions(agent, name, given, outputSchema && (() => outputSchema as Json));
  const needsApproval: FunctionTool["needsApproval"] = async (context, input, callId) => {
    countTokens(agent, context);
    const run = agent.activeRun;
    const call = invocationOf(tool, context, JSON.stringify(input));
    if (!call) return false;
    if (run && (await mustWait(run.attempt, { ...call, callId }))) return true;
    return tool.needsApproval(context, call.args as never, callId);
  };
  const gated: FunctionTool = {
    ...tool,
    // Under a computed policy the runner pauses on malformed JSON, so a tool is given one only where it needs it.
    get needsApproval() {
      const run = agent.activeRun;
      run?.pauses.add(gated);
      const isUnchanged = run && !mayWait(run.attempt, name) && !hasDynamicFunctionToolApprovalPolicy(tool);
      return isUnchanged ? tool.needsApproval : needsApproval;
    },
    async invoke(context, input, details) {
      const call = invocationOf(tool, context, input, details);
      if (!call) return SWALLOWED_ERROR;
      return outputOf(agent, { ...options, ...call })
        .catch(toldOf)
        .catch((error: unknown) => {
          // The loop ends in an error, which is the caller's to handle, and not in a pause.
          agent.activeRun?.pauses.delete(gated);
          throw error;
        });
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

/** What the model is told of an error. Any other ends the loop: it is the gate's, or the tool was set to throw it. */
function toldOf(error: unknown): string {
  if (error instanceof SwallowedError) return SWALLOWED_ERROR;
  if (error instanceof ToolRefusal) return error.message;
  throw error;
}

/** The call with its arguments as the tool's own schema parses them. There is none if that schema refuses them. */
function invocationOf(
  tool: FunctionTool,
  context: RunContext,
  input: string,
  details: Details = {},
): Invocation<unknown, unknown> | undefined {
  const prepared = prepareFunctionToolInput(tool, input);
  if (prepared?.result.success === false) return undefined;
  return {
    tool: tool.name,
    args: prepared ? prepared.result.value : JSON.parse(input),
    callId: details.toolCall?.callId,
    async body(args, { idempotencyKey }) {
      // So that `execute` gets the very arguments that were judged, and a default or a transform is not computed again.
      if (prepared) setFunctionToolPreparedInput(details, { ...prepared, result: { success: true, value: args } });
      const result = await tool.invoke(context, input, Object.assign(details, { idempotencyKey }));
      if (result === SWALLOWED_ERROR)
        throw new SwallowedError("the tool threw an error, which the Agents SDK kept to itself");
      return result;
    },
  };
}
