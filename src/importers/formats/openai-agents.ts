import { isObject, type JsonObject } from "../../base/json.ts";
import { openAiResponses } from "./openai-responses.ts";
import { answer, call, type TranscriptStep } from "./steps.ts";

/** The `history` of the OpenAI Agents SDK for JavaScript: Responses items, with some names changed. */
export function openAiAgents(item: JsonObject): TranscriptStep[] | undefined {
  const { type, callId, providerData } = item;
  if (type === "hosted_tool_call") {
    const original = { ...item, type: item.name ?? null, ...(isObject(providerData) && providerData) };
    return openAiResponses(original) ?? [call(item.id, item.name, item.arguments ?? {})];
  }
  if (callId === undefined) return undefined;
  if (type === "function_call_result" || type === "computer_call_result") return [answer(callId, item.output)];
  return openAiResponses({ ...item, call_id: callId });
}
