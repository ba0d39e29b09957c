import type { MessageInput } from "./records.ts";

// Providers and frameworks all write a message's content as text or as a list of typed parts.

const TEXT = /^((input_|output_)?text|refusal)$/;
const ATTACHMENT = /^(?:input_|output_)?(image|audio|video|file|document)(?:_url)?$/;

interface Part {
  readonly type?: unknown;
  readonly text?: unknown;
  readonly content?: unknown;
  readonly refusal?: unknown;
  readonly transcript?: unknown;
  /** OpenTelemetry's name for the kind of an attachment. */
  readonly modality?: unknown;
}

/** What content says to its reader: its text, and the kind of each attachment. Reasoning and tool calls say nothing. */
export function textOf(content: unknown): string {
  if (Array.isArray(content)) return content.map(textOf).filter(Boolean).join("\n");
  if (typeof content === "string") return content.trim() === "" ? "" : content;
  const part: Part = content ?? {};
  const type = part.modality ?? part.type;
  if (typeof type !== "string") return "";
  const text = TEXT.test(type) ? (part.text ?? part.refusal ?? part.content) : part.transcript;
  if (typeof text === "string") return textOf(text);
  const kind = ATTACHMENT.exec(type)?.[1];
  return kind === undefined ? "" : `[${kind}]`;
}

/** The message, if the user or the assistant said anything in it. A system prompt is part of the release instead. */
export function spoken(role: unknown, content: unknown): MessageInput[] {
  if (role !== "user" && role !== "assistant") return [];
  const text = textOf(content);
  return text === "" ? [] : [{ role, content: text }];
}

/** The user's messages that end a history, which are those that the assistant has yet to answer. */
export function unanswered<Message>(history: readonly Message[], roleOf: (message: Message) => unknown): Message[] {
  const isPrompt = (message: Message): boolean => ["user", "system", "developer"].includes(roleOf(message) as string);
  const answered = history.findLastIndex((message) => !isPrompt(message));
  return history.slice(answered + 1).filter((message) => roleOf(message) === "user");
}
