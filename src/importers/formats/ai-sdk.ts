import { isObject, type Json, type JsonObject } from "../../base/json.ts";
import { answer, call, isBareMessage, stepsInContent, type TranscriptStep } from "./steps.ts";

/** The Vercel AI SDK's UI messages, which have `parts`, and its model messages, which have `content`. */
export function aiSdk(message: JsonObject): TranscriptStep[] | undefined {
  if (!isBareMessage(message)) return undefined;
  const { role, parts, content } = message;
  return "parts" in message ? stepsInContent(role, parts, uiPart) : stepsInContent(role, content, modelPart);
}

function modelPart(part: JsonObject): TranscriptStep[] | undefined {
  if (part.type === "tool-call") return [call(part.toolCallId, part.toolName, part.input ?? part.args)];
  if (part.type !== "tool-result") return undefined;
  if (!isObject(part.output)) return [answer(part.toolCallId, part.output ?? part.result, part.isError === true)];
  // A call that a person denied is not marked as an error: the agent did propose it, and that is what is judged.
  const { type, value } = part.output;
  return [answer(part.toolCallId, value, type === "error-text" || type === "error-json")];
}

function uiPart(part: JsonObject): TranscriptStep[] | undefined {
  const { toolCallId: id, state } = part;
  const tool = toolOf(part);
  if (id === undefined || tool === undefined) return undefined;
  const isError = state === "output-error";
  return [
    call(id, tool, part.input ?? part.rawInput ?? null),
    answer(id, isError ? part.errorText : part.output, isError),
  ];
}

function toolOf({ type, toolName }: JsonObject): Json | undefined {
  if (type === "dynamic-tool") return toolName;
  return typeof type === "string" ? /^tool-(.+)$/.exec(type)?.[1] : undefined;
}
