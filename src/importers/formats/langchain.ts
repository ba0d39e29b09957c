import { isList, isObject, type Json, type JsonObject } from "../../base/json.ts";
import { objectsIn, optional } from "../fields.ts";
import { anthropicBlock } from "./anthropic.ts";
import { chatCall } from "./openai-chat.ts";
import { openAiResponses } from "./openai-responses.ts";
import { answer, call, stepsInContent, type ToolStep, type TranscriptStep } from "./steps.ts";

/** Blocks in which a provider repeats the calls that LangChain lists. */
const LISTED_BLOCK = /^(tool_use|(invalid_|custom_)?tool_call(_chunk)?|function_?[cC]all|input_json_delta)$/;

/** LangChain messages: serialised (`lc`, `kwargs`), stored (`type`, `data`), or as flat dictionaries. */
export function langChain(message: JsonObject): TranscriptStep[] | undefined {
  const fields = [message.kwargs, message.data].find(isObject) ?? message;
  const kind = kindOfMessage(message.lc === 1 && isList(message.id) ? message.id.at(-1) : message.type);
  if (!("content" in fields || "tool_calls" in fields || "content_blocks" in fields)) return undefined;
  if (kind === "human" || kind === "system") {
    return stepsInContent(kind === "human" ? "user" : kind, fields.content, anthropicBlock);
  }
  if (kind === "tool" || kind === "function") {
    return [answer(fields.tool_call_id, fields.content, fields.status === "error")];
  }
  return kind === "ai" ? callsOf(fields) : undefined;
}

function kindOfMessage(name: Json | undefined): string | undefined {
  return typeof name === "string" ? name.replace(/Message(Chunk)?$/, "").toLowerCase() : undefined;
}

/** A call that the provider ran itself is not in LangChain's list. It is among the content, or in `tool_outputs`. */
function callsOf(fields: JsonObject): TranscriptStep[] | undefined {
  const raw = isObject(fields.additional_kwargs) ? fields.additional_kwargs : {};
  const listed = listedCalls(fields, raw);
  const ids = new Set(listed.map(({ id }) => id));
  const readBlock = (block: JsonObject): TranscriptStep[] | undefined => {
    if (listed.length > 0 && typeof block.type === "string" && LISTED_BLOCK.test(block.type)) return [];
    if (block.type === "reasoning_content") return [];
    const steps = block.type === "tool_call" ? [ownCall(block)] : (anthropicBlock(block) ?? openAiResponses(block));
    return steps?.filter((step) => step.kind !== "call" || step.id === "" || !ids.has(step.id));
  };
  const inContent = stepsInContent("assistant", fields.content ?? fields.content_blocks ?? null, readBlock);
  const seen = new Set(inContent?.flatMap((step) => (step.kind === "words" ? [] : step.id)));
  const inOutputs = stepsInContent("tool", raw.tool_outputs ?? null, readBlock)?.filter(
    (step) => step.kind === "words" || step.id === "" || !seen.has(step.id),
  );
  return inContent && inOutputs && [...inContent, ...inOutputs, ...listed];
}

/** One call may be written in three places. LangChain's own list is read first, and the provider's only without it. */
function listedCalls(fields: JsonObject, raw: JsonObject): ToolStep[] {
  const listed = ["tool_calls", "invalid_tool_calls"].flatMap((key) => optional(objectsIn, fields, key) ?? []);
  if (listed.length > 0) return listed.map(ownCall);
  const provided = optional(objectsIn, raw, "tool_calls") ?? [];
  if (provided.length > 0) return provided.map(chatCall);
  return isObject(raw.function_call) ? [chatCall({ function: raw.function_call })] : [];
}

function ownCall({ id, name, args }: JsonObject): ToolStep {
  return call(id, name, args);
}
