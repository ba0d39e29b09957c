import { isList, isObject, type Json, type JsonObject } from "../../base/json.ts";
import { objectsIn, optional } from "../fields.ts";
import { anthropicBlock } from "./anthropic.ts";
import { chatCall } from "./openai-chat.ts";
import { answer, call, type Step, stepsInContent } from "./steps.ts";

/** LangChain messages: serialised (`lc`, `kwargs`), stored (`type`, `data`), or as flat dictionaries. */
export function langChain(message: JsonObject): Step[] | undefined {
  const fields = [message.kwargs, message.data].find(isObject) ?? message;
  const kind = kindOfMessage(message.lc === 1 && isList(message.id) ? message.id.at(-1) : message.type);
  if (!("content" in fields || "tool_calls" in fields || "content_blocks" in fields)) return undefined;
  if (kind === "human" || kind === "system") return stepsInContent(fields.content, anthropicBlock);
  if (kind === "tool" || kind === "function") {
    return [answer(fields.tool_call_id, fields.content, fields.status === "error")];
  }
  return kind === "ai" ? callsOf(fields) : undefined;
}

function kindOfMessage(name: Json | undefined): string | undefined {
  return typeof name === "string" ? name.replace(/Message(Chunk)?$/, "").toLowerCase() : undefined;
}

/** One call may be written in three places. LangChain's own list is read first, and the provider's only without it. */
function callsOf(fields: JsonObject): Step[] | undefined {
  const listed = ["tool_calls", "invalid_tool_calls"].flatMap((key) => optional(objectsIn, fields, key) ?? []);
  if (listed.length > 0) return listed.map(ownCall);
  const raw = isObject(fields.additional_kwargs) ? fields.additional_kwargs : {};
  const provided = optional(objectsIn, raw, "tool_calls") ?? [];
  if (provided.length > 0) return provided.map(chatCall);
  if (isObject(raw.function_call)) return [chatCall({ function: raw.function_call })];
  return stepsInContent(fields.content ?? fields.content_blocks, (block) =>
    block.type === "tool_call" ? [ownCall(block)] : anthropicBlock(block),
  );
}

function ownCall({ id, name, args }: JsonObject): Step {
  return call(id, name, args);
}
