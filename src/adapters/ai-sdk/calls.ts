import type { ModelMessage } from "ai";
import { stepAfter } from "../answer.ts";
import type { SentCall } from "../proposals.ts";

/** A call whose request for approval is answered at the end of a history. */
export interface AnsweredCall extends SentCall {
  /** The arguments as they were parsed when the request was made. */
  readonly input: unknown;
  readonly isApproved: boolean;
}

/** How often each id has been used, by the history that a step began with. Its calls are counted as they come. */
const USES = new WeakMap<readonly ModelMessage[], Map<string, number>>();

/** The step of a call that the model has just made. */
export function nextStep(callId: string, messages: readonly ModelMessage[]): string | undefined {
  const uses = USES.get(messages) ?? usesIn(messages);
  const earlier = uses.get(callId) ?? 0;
  USES.set(messages, uses.set(callId, earlier + 1));
  return stepAfter(earlier);
}

/** The calls that a history resumes. Like the SDK, it takes an id to mean the latest call that has it. */
export function answeredCalls(messages: readonly ModelMessage[]): AnsweredCall[] {
  const last = messages.at(-1);
  const responses = last?.role === "tool" ? last.content.filter((part) => part.type === "tool-approval-response") : [];
  if (responses.length === 0) return [];
  const parts = assistantParts(messages);
  const uses = usesIn(messages);
  const calls = new Map(parts.flatMap((part) => (part.type === "tool-call" ? [[part.toolCallId, part]] : [])));
  const requests = new Map(
    parts.flatMap((part) => (part.type === "tool-approval-request" ? [[part.approvalId, part]] : [])),
  );
  return responses.flatMap(({ approvalId, approved }) => {
    const request = requests.get(approvalId);
    const call = request && calls.get(request.toolCallId);
    if (!call) return [];
    const { toolName: tool, toolCallId: callId, input } = call;
    const step = stepAfter((uses.get(callId) ?? 1) - 1);
    return [{ tool, callId, step, input, sent: request.inputSchemaInput ?? input, isApproved: approved }];
  });
}

function usesIn(messages: readonly ModelMessage[]): Map<string, number> {
  const uses = new Map<string, number>();
  for (const part of assistantParts(messages)) {
    if (part.type === "tool-call") uses.set(part.toolCallId, (uses.get(part.toolCallId) ?? 0) + 1);
  }
  return uses;
}

function assistantParts(
  messages: readonly ModelMessage[],
): Exclude<Extract<ModelMessage, { role: "assistant" }>["content"], string> {
  return messages.flatMap(({ role, content }) => (role === "assistant" && typeof content !== "string" ? content : []));
}
