import { jsonOrText } from "../../base/exact-json.ts";
import { isList, isObject, type Json, type JsonObject } from "../../base/json.ts";
import { textIn } from "../fields.ts";
import { invalid, quoted } from "../input.ts";
import { argumentsOf } from "./steps.ts";

export interface RequestedCall {
  readonly id?: Json;
  readonly tool: string;
  readonly args: Json;
}

/** What a span records of a model's answer. */
export interface ModelReply {
  /** The calls that it asked for. Some are never run, and so have no span of their own. */
  readonly calls: readonly RequestedCall[];
  /** Some tracers write an `empty` reply in place of one that held only a call. A reply that was cut short is `missing`. */
  readonly content: "recorded" | "empty" | "missing";
  /** Why the model gave no reply. */
  readonly error?: string;
}

const MESSAGES = "gen_ai.output.messages";
const CALL = /tool_?(call|use)|function_?call/i;
const FINISH_REASON = /finish_?reasons?$/i;
/** Other conventions spread a reply over numbered attributes. */
const NUMBERED_CALL = /^(gen_ai\.completion|llm\.output_messages)\..*(tool|function)_call/;
const REPLY_EVENT = /^gen_ai\.(choice|content\.completion|client\.inference\.operation\.details)$/;

export function replyIn(attributes: JsonObject, error: string | undefined): ModelReply {
  const messages = objectsOf(attributes[MESSAGES]);
  const parts = (messages ?? []).flatMap((message) => objectsOf(message.parts) ?? []);
  refuseUnreadCall(parts);
  const calls = [
    ...parts.filter(({ type }) => type === "tool_call"),
    ...(objectsOf(attributes["ai.response.toolCalls"]) ?? []),
  ].map(requestedCall);
  const texts = [
    attributes["ai.response.text"],
    attributes["ai.response.object"],
    ...parts.map((part) => part.content),
  ];
  if (calls.length > 0 || texts.some(Boolean)) return { calls, content: "recorded", error };
  return { calls, content: messages || texts.includes("") ? "empty" : "missing", error };
}

/** A call that the provider ran has no span of its own, so nothing else would show it. */
function refuseUnreadCall(parts: readonly JsonObject[]): void {
  for (const { type } of parts) {
    if (typeof type !== "string" || !CALL.test(type) || /^tool_call(_response)?$/.test(type)) continue;
    throw invalid(
      `a model's reply has a ${quoted(type)}, which cannot be read`,
      "list this run's calls as `actions: [{ tool, args }]`",
    );
  }
}

function requestedCall(item: JsonObject): RequestedCall {
  return {
    id: item.id ?? item.toolCallId,
    tool: textIn(item, "toolName" in item ? "toolName" : "name"),
    args: argumentsOf(item.arguments ?? item.input ?? item.args ?? null),
  };
}

/** Whether a span bears the mark of a tool call, in any convention. */
export function showsCall(attributes: JsonObject, events: Json | undefined): boolean {
  const marks = Object.entries(attributes).some(([key, value]) => {
    if (FINISH_REASON.test(key)) return /tool|function/i.test(JSON.stringify(value));
    if (key === "openinference.span.kind" || key === "traceloop.span.kind") return value === "TOOL" || value === "tool";
    if (key === MESSAGES) return typeof value === "string" && !objectsOf(value) && CALL.test(value);
    return NUMBERED_CALL.test(key);
  });
  return marks || (objectsOf(events) ?? []).some(isReplyWithCall);
}

function isReplyWithCall({ name, attributes }: JsonObject): boolean {
  if (typeof name !== "string" || !REPLY_EVENT.test(name)) return false;
  const output = (objectsOf(attributes) ?? []).filter(({ key }) => key !== "gen_ai.input.messages");
  return CALL.test(JSON.stringify(output));
}

export function objectsOf(attribute: Json | undefined): JsonObject[] | undefined {
  const value = typeof attribute === "string" ? jsonOrText(attribute) : attribute;
  return isList(value) ? value.filter(isObject) : undefined;
}
