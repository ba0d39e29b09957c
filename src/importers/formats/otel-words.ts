import { spoken, textOf, unanswered } from "../../base/content.ts";
import type { JsonObject } from "../../base/json.ts";
import type { RecordedMessage } from "../../gate/record/turns.ts";
import { objectsOf } from "./otel-replies.ts";

/** What a model or an agent was newly told, and what it answered. */
export interface SpanWords {
  readonly of: "model" | "agent";
  readonly heard: readonly string[];
  readonly said: string;
  /** How many messages of the user's its whole prompt held. */
  readonly asked: number;
}

/** A span of one conversation, with the number of calls that it stands for. */
export interface SpanInOrder {
  readonly trace: string;
  readonly start: number;
  readonly end: number;
  readonly calls: number;
  readonly words?: SpanWords;
}

const NUMBERED_PROMPT = /^(?:gen_ai\.prompt|llm\.input_messages)\.(\d+)\.(?:message\.)?(role|content)$/;
const NUMBERED_REPLY = /^(?:gen_ai\.completion|llm\.output_messages)\.(\d+)\.(?:message\.)?(role|content)$/;

/** Each prompt repeats the conversation so far, so only its end is kept. */
export function wordsIn(attributes: JsonObject, of: SpanWords["of"]): SpanWords | undefined {
  const prompt =
    objectsOf(attributes["gen_ai.input.messages"] ?? attributes["ai.prompt.messages"]) ??
    numbered(attributes, NUMBERED_PROMPT);
  // Any further ones are other choices, which the user did not see.
  const [reply] = objectsOf(attributes["gen_ai.output.messages"]) ?? numbered(attributes, NUMBERED_REPLY);
  const heard = unanswered(prompt, roleOf).map(contentOf).filter(Boolean);
  const said = reply ? contentOf(reply) : textOf(attributes["ai.response.text"]);
  const asked = prompt.filter((message) => roleOf(message) === "user").length;
  return heard.length > 0 || said !== "" ? { of, heard, said, asked } : undefined;
}

/** Some providers send a tool's result in the user's name. */
function roleOf({ role, parts }: JsonObject): unknown {
  return objectsOf(parts)?.some(({ type }) => type === "tool_call_response") ? "tool" : role;
}

function contentOf({ parts, content }: JsonObject): string {
  return textOf(parts ?? content);
}

function numbered(attributes: JsonObject, pattern: RegExp): JsonObject[] {
  const messages = new Map<number, JsonObject>();
  for (const [key, value] of Object.entries(attributes)) {
    const [, index, field] = pattern.exec(key) ?? [];
    if (field) messages.set(Number(index), { ...messages.get(Number(index)), [field]: value });
  }
  return [...messages].sort(([a], [b]) => a - b).map(([, message]) => message);
}

/** The messages in spans that are given oldest first. An agent's span repeats its model's, so it is read only without them. */
export function messagesOf(spans: readonly SpanInOrder[]): RecordedMessage[] {
  const source = spans.some(({ words }) => words?.of === "model") ? "model" : "agent";
  const messages: RecordedMessage[] = [];
  let after = 0;
  let last: { readonly trace: string; readonly prompt: string; readonly after: number } | undefined;
  let answer: { readonly text: string; readonly at: number } | undefined;
  const add = (role: string, text: string | undefined): void => {
    for (const message of spoken(role, text)) messages.push({ ...message, after });
  };
  for (const { trace, start, end, calls, words } of spans) {
    if (answer && answer.at <= start) {
      add("assistant", answer.text);
      answer = undefined;
    }
    // An agent that starts before another has answered works for that one.
    if (words?.of === source && !answer) {
      const prompt = JSON.stringify([words.asked, words.heard]);
      const isUnanswered = messages.at(-1)?.role === "user" && last?.after === after;
      // A retry, or a second model, is given the same prompt again.
      const isRepeat = last?.prompt === prompt && (last.trace === trace || isUnanswered);
      if (!isRepeat) for (const text of words.heard) add("user", text);
      if (words.heard.length > 0) last = { trace, prompt, after };
      if (source === "model") add("assistant", words.said);
      else answer = { text: words.said, at: end };
    }
    after += calls;
  }
  add("assistant", answer?.text);
  return messages;
}
