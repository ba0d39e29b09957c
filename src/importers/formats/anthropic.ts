import type { JsonObject } from "../../base/json.ts";
import { answer, call, isBareMessage, stepsInContent, type TranscriptStep } from "./steps.ts";

/** Anthropic messages, whose calls and results are blocks of content. */
export function anthropic(message: JsonObject): TranscriptStep[] | undefined {
  if (!isBareMessage(message) || "parts" in message) return undefined;
  return stepsInContent(message.role, message.content, anthropicBlock);
}

export function anthropicBlock(block: JsonObject): TranscriptStep[] | undefined {
  const type = typeof block.type === "string" ? block.type : "";
  if (type.endsWith("tool_use")) return [call(block.id, block.name, block.input)];
  if (type.endsWith("tool_result")) return [answer(block.tool_use_id, block.content, block.is_error === true)];
  return undefined;
}
