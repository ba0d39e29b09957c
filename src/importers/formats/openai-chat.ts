import { isList, isObject, type JsonObject } from "../../base/json.ts";
import { objectIn, objectsIn, textIn } from "../fields.ts";
import { answer, call, type TranscriptStep } from "./steps.ts";

/** OpenAI chat completions, with the older `function_call`, and the servers that copy them. */
export function openAiChat(message: JsonObject): TranscriptStep[] | undefined {
  const { role, tool_calls: calls, function_call: legacy } = message;
  if (role === "function" || (role === "tool" && ("tool_call_id" in message || typeof message.content === "string"))) {
    return [answer(message.tool_call_id, message.content, message.is_error === true || message.status === "error")];
  }
  if (role !== "assistant") return undefined;
  if (isList(calls) && calls.length > 0) return objectsIn(message, "tool_calls").map(chatCall);
  if (isObject(legacy)) return [call(undefined, legacy.name, legacy.arguments)];
  // Writers that drop nulls leave a refusal with no `content` at all.
  return typeof message.refusal === "string" ? [] : undefined;
}

export function chatCall(item: JsonObject): TranscriptStep {
  if (isObject(item.custom)) return call(item.id, item.custom.name, { input: textIn(item.custom, "input") });
  const { name, arguments: args } = objectIn(item, "function");
  return call(item.id, name, args);
}
