import { parseExact } from "../exact-json.ts";
import { isList, isObject, type Json, type JsonObject, toJson } from "../json.ts";

const MCP_RESULT_KEYS = ["content", "structuredContent", "isError", "resultType", "_meta"];
const TEXT_PART_KEYS = ["type", "text", "annotations", "_meta", "providerData"];
const JSON_START = /^\s*[[{]/;

/**
 * What a tool answered, without what a protocol or framework put around it. So one rule reads a result alike, whether
 * it came as an object, as JSON text, from an MCP server, through LangChain or in an imported transcript.
 */
export function answerIn(result: Json): Json {
  if (typeof result === "string") return parsed(result);
  const inner =
    textOf(result) ?? (isObject(result) ? (mcpContent(result) ?? messageContent(result)) : pairContent(result));
  return inner === undefined ? result : answerIn(inner);
}

function parsed(text: string): Json {
  if (!JSON_START.test(text)) return text;
  try {
    return answerIn(toJson(parseExact(text), "result"));
  } catch {
    return text;
  }
}

/** The text of a text part, or of a list that holds nothing else. */
function textOf(content: Json | undefined): string | undefined {
  const parts = isList(content) ? content : [content];
  return parts.length > 0 && parts.every(isTextPart) ? parts.map(({ text }) => text).join("\n") : undefined;
}

function isTextPart(part: Json | undefined): part is { readonly text: string } {
  if (!isObject(part) || typeof part.text !== "string") return false;
  return (part.type === "text" || part.type === "input_text") && hasOnly(part, TEXT_PART_KEYS);
}

function mcpContent(result: JsonObject): Json | undefined {
  if (!hasOnly(result, MCP_RESULT_KEYS)) return undefined;
  const { content, structuredContent } = result;
  const text = isList(content) ? textOf(content.filter(isTextPart)) : undefined;
  if (!isObject(structuredContent)) return structuredContent ?? text;
  // Python servers put an answer that is no object under `result`, and leave that key out of the text.
  const isBoxed = hasOnly(structuredContent, ["result"]) && text !== undefined && !/^\s*\{\s*"result"/.test(text);
  return (isBoxed ? structuredContent.result : undefined) ?? structuredContent;
}

/** The content of a LangChain message, given alone or as the last of a `Command`'s update. */
function messageContent({ lc, kwargs, lg_name, update }: JsonObject): Json | undefined {
  if (lc === 1 && isObject(kwargs)) return kwargs.content;
  const last = lg_name === "Command" && isObject(update) ? [update.messages].flat().at(-1) : undefined;
  return isObject(last) ? (messageContent(last) ?? last.content) : undefined;
}

/** LangChain's pair of content and artifact. Only content that is JSON or text parts tells it from a plain list. */
function pairContent(result: Json): Json | undefined {
  if (!isList(result) || result.length !== 2 || typeof result[1] !== "object") return undefined;
  const [content, artifact] = result;
  if (typeof content === "string") return JSON_START.test(content) ? content : undefined;
  return isObject(artifact) && "type" in artifact ? undefined : textOf(content);
}

function hasOnly(object: JsonObject, keys: readonly string[]): boolean {
  return Object.keys(object).every((key) => keys.includes(key));
}
