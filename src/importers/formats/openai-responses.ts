import { isObject, type Json, type JsonObject } from "../../base/json.ts";
import { answer, call, type TranscriptStep } from "./steps.ts";

const NO_ACTION = /^(reasoning|compaction|mcp_list_tools|mcp_approval_response|additional_tools)$/;
const BUILT_IN =
  /^(web_search|file_search|code_interpreter|image_generation|computer|(?:local_)?shell|apply_patch)_call$/;

/** Items of the OpenAI Responses API, which are also the histories of the Python Agents SDK. */
export function openAiResponses(item: JsonObject): TranscriptStep[] | undefined {
  const { type } = item;
  if (typeof type !== "string") return undefined;
  const id = item.call_id ?? item.id;
  if (NO_ACTION.test(type)) return [];
  if (type === "function_call" || type === "mcp_approval_request") return [call(id, nameOf(item), item.arguments)];
  if (type === "custom_tool_call") return [call(id, nameOf(item), { input: item.input ?? "" })];
  if (type === "mcp_call") return mcpCall(item);
  if (type.endsWith("_call_output")) return [answer(id, item.output)];
  return builtInCall(type, item);
}

/** `update` in `crm` is another tool than `update` in `billing`. A tool that is loaded alone is its own namespace. */
function nameOf({ name, namespace }: JsonObject): Json | undefined {
  const isQualified = typeof name === "string" && typeof namespace === "string" && ![name, ""].includes(namespace);
  return isQualified ? `${namespace}.${name}` : name;
}

/** A call that needed approval was counted when it was requested, so that one which was denied counts too. */
function mcpCall({
  id,
  approval_request_id: request,
  name,
  arguments: args,
  output,
  error,
}: JsonObject): TranscriptStep[] {
  const ending = answer(request ?? id, error ?? output, Boolean(error));
  return request ? [ending] : [call(id, name, args), ending];
}

/** A call of one of OpenAI's own tools. It is named after its type: `web_search_call` is the tool `web_search`. */
function builtInCall(type: string, item: JsonObject): TranscriptStep[] | undefined {
  const tool = BUILT_IN.exec(type)?.[1];
  const args = item.action ?? item.operation;
  return tool === undefined ? undefined : [call(item.call_id, tool, isObject(args) ? args : {})];
}
