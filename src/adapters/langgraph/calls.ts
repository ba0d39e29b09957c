import { isDeepStrictEqual } from "node:util";
import type { AIMessage, ToolCall } from "@langchain/core/messages";
import { stepAfter } from "../answer.ts";
import { messages } from "./framework.ts";

/** One of the calls in the model's latest message. */
export interface LatestCall {
  readonly messageId: string | undefined;
  readonly call: ToolCall;
  readonly step: string | undefined;
  readonly isIdReused: boolean;
  readonly isAnswered: boolean;
}

/** The calls of the message that a graph's state ends with, not counting their answers. */
export function latestCalls(state: unknown): LatestCall[] {
  const history = Array.isArray(state) ? state : (state as { messages?: unknown } | null | undefined)?.messages;
  if (!Array.isArray(history)) return [];
  const latest = history.findLastIndex((message) => messages.AIMessage.isInstance(message));
  const message = history[latest] as AIMessage | undefined;
  if (!message?.tool_calls?.length) return [];
  const later = history.slice(latest + 1);
  const answers = later.filter((each) => messages.ToolMessage.isInstance(each));
  const uses = new Map<string, number>();
  const use = ({ id = "" }: ToolCall): number => {
    const earlier = uses.get(id) ?? 0;
    uses.set(id, earlier + 1);
    return earlier;
  };
  for (const earlier of history.slice(0, latest)) {
    if (messages.AIMessage.isInstance(earlier)) earlier.tool_calls?.forEach(use);
  }
  return message.tool_calls.map((call) => {
    const earlierUses = use(call);
    const isAnswered = answers.length < later.length || answers.some((answer) => answer.tool_call_id === call.id);
    const isIdReused = call.id !== undefined && earlierUses > 0;
    return { messageId: message.id, call, step: stepAfter(earlierUses), isIdReused, isAnswered };
  });
}

/** Which of those calls a tool was given. Siblings may share an id and their arguments, and an edit changes those. */
export function callAmong(calls: readonly LatestCall[], given: ToolCall, taskPath: unknown): LatestCall | undefined {
  const namesakes = calls.filter(({ call }) => call.id === given.id);
  const twins = namesakes.filter(({ call }) => call.name === given.name && isDeepStrictEqual(call.args, given.args));
  // `createAgent` sends each call to a task of its own, and the task's path ends with the call's index.
  const sent = Array.isArray(taskPath) ? calls[Number(taskPath[1])] : undefined;
  const candidates = twins.length > 0 ? twins : namesakes;
  return twins.find(({ call }) => call.args === given.args) ?? candidates.find((one) => one === sent) ?? candidates[0];
}
