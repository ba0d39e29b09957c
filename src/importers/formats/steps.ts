import { spoken } from "../../base/content.ts";
import { jsonOrText } from "../../base/exact-json.ts";
import { isList, isObject, type Json, type JsonObject } from "../../base/json.ts";
import type { MessageInput } from "../../base/records.ts";
import { invalid, quoted } from "../input.ts";

/** What a message says of tools. The id joins an answer to its call, and is empty where a format has none. */
export type ToolStep =
  | { readonly kind: "call"; readonly id: string; readonly tool: string; readonly args: Json }
  | { readonly kind: "answer"; readonly id: string; readonly result?: Json; readonly isError: boolean };

export type TranscriptStep = ToolStep | { readonly kind: "words"; readonly message: MessageInput };

/** Reads a message, or a part of one. It gives `undefined` for a shape that is not its own. */
export type Format = (item: JsonObject) => TranscriptStep[] | undefined;

const ROLES = new Set<unknown>(["system", "developer", "user", "assistant", "tool"]);

const CALL_KEY = /tool|function|call|(?<!trans|inter|re)action/i;

/** Kinds of content that cannot hold a call. Any other kind might, so it is never passed over. */
const TALK =
  /^((input_|output_)?(text|image|audio|file)|image_url|document|refusal|(redacted_)?thinking|reasoning(-file)?|compaction|search_result|container_upload|source-(url|document)|step-start|data-.+|tool-approval-(request|response))$/;

export function call(id: Json | undefined, tool: Json | undefined, args: Json | undefined): ToolStep {
  if (typeof tool !== "string" || tool === "") throw invalid("a tool call has no name");
  if (args === undefined) throw invalid(`the call of ${quoted(tool)} has no arguments, so it cannot be compared`);
  return { kind: "call", id: idOf(id), tool, args: argumentsOf(args) };
}

export function answer(id: Json | undefined, content: Json | undefined, isError = false): ToolStep {
  return { kind: "answer", id: idOf(id), result: resultOf(content), isError };
}

export function words(role: Json | undefined, content: Json | undefined): TranscriptStep[] {
  return spoken(role, content).map((message) => ({ kind: "words", message }));
}

function idOf(id: Json | undefined): string {
  return typeof id === "string" || typeof id === "number" ? String(id) : "";
}

/** Text that is not JSON stays text, which the policy then blocks. Models send no text for no arguments. */
export function argumentsOf(args: Json): Json {
  if (typeof args !== "string") return args;
  return args.trim() === "" ? {} : jsonOrText(args);
}

/** What the tool returned before it was written out for the model, so that `failed` and `redact` see it as they would live. */
export function resultOf(content: Json | undefined): Json | undefined {
  const parts = isList(content) ? content : [content];
  const text = parts.length > 0 && parts.every(isTextPart) ? parts.map((part) => part.text).join("\n") : content;
  if (typeof text !== "string") return content;
  return /^\s*[[{]/.test(text) ? jsonOrText(text) : text;
}

function isTextPart(part: Json | undefined): part is { readonly text: string } {
  return isObject(part) && (part.type === "text" || part.type === "input_text") && typeof part.text === "string";
}

/** The steps in a message's content, provided that `readPart` knows every part which is more than talk. */
export function stepsInContent(
  role: Json | undefined,
  content: Json | undefined,
  readPart: Format,
): TranscriptStep[] | undefined {
  if (typeof content === "string" || content === null) return words(role, content);
  if (!isList(content)) return undefined;
  const steps = content.map((part) => {
    if (!isObject(part)) return typeof part === "string" ? words(role, part) : undefined;
    return typeof part.type === "string" && TALK.test(part.type) ? words(role, part) : readPart(part);
  });
  return steps.every((found) => found !== undefined) ? steps.flat() : undefined;
}

/** Whether a message has a known role, and no key beside its content under which some other format may keep calls. */
export function isBareMessage(message: JsonObject): boolean {
  return ROLES.has(message.role) && !mayHoldCalls(message) && !Object.values(message).some(mayHoldCalls);
}

function mayHoldCalls(value: Json): boolean {
  return isObject(value) && Object.keys(value).some((key) => CALL_KEY.test(key) && isStructure(value[key]));
}

/** A list or an object with something in it, or the JSON text of one. */
function isStructure(value: Json | undefined): boolean {
  return typeof value === "string" ? /^\s*[[{]\s*["{]/.test(value) : Object.keys(value ?? {}).length > 0;
}
