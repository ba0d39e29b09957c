import { isList, isObject, type JsonObject } from "../../base/json.ts";
import { objectIn, objectsIn, textIn } from "../fields.ts";
import { answer, call, type ToolStep, type TranscriptStep, words } from "./steps.ts";

/** OpenAI chat completions, with the older `function_call`, and the servers that copy them. */
export function openAiChat(message: JsonObject): TranscriptStep[] | undefined {
  const { role, tool_calls: calls, function_call: legacy, content, refusal, audio } = message;
  if (role === "function" || (role === "tool" && ("tool_call_id" in message || typeof message.content === "string"))) {
    return [answer(message.tool_call_id, message.content, message.is_error === true || message.status === "error")];
  }
  if (role !== "assistant") return undefined;
  const transcript = isObject(audio) ? audio.transcript : undefined;
  const said = words(role, content || refusal || transcript);
  if (isList(calls) && calls.length > 0) return [...said, ...objectsIn(message, "tool_calls").map(chatCall)];
  if (isObject(legacy)) return [...said, call(undefined, legacy.name, legacy.arguments)];
  // Writers that drop nulls leave a refusal with no `content` at all.
  return typeof refusal === "string" || (content === null && transcript) ? said : undefined;
}

export function chatCall(item: JsonObject): ToolStep {
  if (isObject(item.custom)) return call(item.id, item.custom.name, { input: textIn(item.custom, "input") });
  const { name, arguments: args } = objectIn(item, "function");
  return call(item.id, name, args);
}
