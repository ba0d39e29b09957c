import type { ModelMessage } from "ai";
import type { Agent } from "../../gate/agent.ts";
import { wasSought } from "./stop-condition.ts";

export interface Step {
  readonly finishReason: string;
  readonly rawFinishReason?: string;
  readonly toolCalls: readonly {
    readonly toolCallId: string;
    readonly toolName: string;
    readonly invalid?: boolean;
    readonly providerExecuted?: boolean;
  }[];
  readonly content: readonly { readonly type: string; readonly isAutomatic?: boolean }[];
}

type StopCondition = (loop: { readonly steps: readonly Step[] }) => boolean | PromiseLike<boolean>;

interface OfferedTool {
  readonly execute?: unknown;
  readonly outputSchema?: unknown;
  readonly providerOptions?: { readonly shadowgate?: { readonly agent?: string } };
}

/** What is read of the SDK's telemetry events. Only version 7 has `callId` and `stoppedBy`, and only 6 `stopWhen`. */
export interface StartEvent {
  readonly callId?: string;
  readonly tools?: Readonly<Record<string, OfferedTool | undefined>>;
  readonly prompt?: string | ModelMessage[];
  readonly messages?: ModelMessage[];
  readonly stopWhen?: StopCondition | StopCondition[];
}

export interface EndEvent {
  readonly callId?: string;
  readonly steps?: readonly Step[];
  readonly stoppedBy?: string;
}

interface Outcome {
  readonly isPaused?: true;
  readonly problem?: string;
}

const CUT_OFF = { problem: "the loop failed or was aborted before the model had answered" };
const AT_LIMIT = {
  problem: "`stopWhen` ended the loop before the model had finished: allow more steps, or end it with `hasToolCall`",
};

/** How a loop ended. The SDK reports an end even if a later step failed, so the last step must be one that ends a loop. */
export async function outcomeOf(
  agent: Agent,
  start: StartEvent,
  { steps = [], stoppedBy }: EndEvent,
): Promise<Outcome> {
  const last = steps.at(-1);
  if (!last) return CUT_OFF;
  const { finishReason, rawFinishReason, content } = last;
  // With no word from the provider, "other" is a stream that broke off.
  const isSound = ["stop", "tool-calls"].includes(finishReason) || (finishReason === "other" && rawFinishReason);
  if (!isSound) return { problem: `the model's reply was cut short, with the reason \`${finishReason}\`` };
  if (content.some((part) => part.type === "tool-approval-request" && !part.isAutomatic)) return { isPaused: true };

  const calls = last.toolCalls.filter(({ providerExecuted }) => !providerExecuted);
  if (calls.length === 0) return {};
  const forClient = calls.flatMap(({ toolName, invalid }) => {
    const tool = start.tools?.[toolName];
    return tool && !tool.execute && !invalid ? [tool] : [];
  });
  // A tool with no `execute` ends the loop. It is a question if it expects an answer.
  if (forClient.length > 0) return forClient.some(({ outputSchema }) => outputSchema) ? { isPaused: true } : {};

  const hasActed = calls.some(({ toolName, invalid }) => !invalid && agent.tools.get(toolName)?.effect !== "read");
  const cause = start.stopWhen ? await causeAmong([start.stopWhen].flat(), steps) : causeOf(last, stoppedBy);
  if (cause === undefined) return CUT_OFF;
  return cause === "content" || (steps.length === 1 && hasActed) ? {} : AT_LIMIT;
}

/** What met a stop condition: something that the model did, or a count of steps or tokens. */
type Cause = "content" | "count" | undefined;

function causeOf({ content }: Step, stoppedBy: string | undefined): Cause {
  if (stoppedBy !== "stop-condition") return undefined;
  return wasSought(content) ? "content" : "count";
}

/** A count is met by empty steps too. */
async function causeAmong(conditions: readonly StopCondition[], steps: readonly Step[]): Promise<Cause> {
  const emptied = steps.map((step): Step => Object.create(step, { content: { value: [] } }));
  let cause: Cause;
  for (const isMet of conditions) {
    if (!(await isMet({ steps }))) continue;
    if (!(await isMet({ steps: emptied }))) return "content";
    cause = "count";
  }
  return cause;
}
