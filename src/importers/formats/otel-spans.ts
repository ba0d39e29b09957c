import { jsonOrText } from "../../base/exact-json.ts";
import { isObject, type Json, type JsonObject } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import type { RecordedCall } from "../../gate/record/recorded-run.ts";
import { objectsIn, optional, textIn } from "../fields.ts";
import { invalid } from "../input.ts";
import { type ModelReply, replyIn, showsCall } from "./otel-replies.ts";
import { type SpanWords, wordsIn } from "./otel-words.ts";
import { argumentsOf, resultOf } from "./steps.ts";

export const RECORD_ARGUMENTS =
  "turn on content capture: `gen_ai.tool.call.arguments` is opt-in, in most instrumentations by " +
  "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT; the AI SDK needs `recordInputs` and `recordOutputs`";

export interface SpanCall extends Omit<RecordedCall, "args"> {
  readonly id?: Json;
  /** Absent where the span does not record them. */
  readonly args?: Json;
}

/** What a span of a model, an agent or a tool says of its run. */
export interface SpanWork {
  readonly start: number;
  readonly end: number;
  readonly executed?: SpanCall;
  /** Only a model's span has one. */
  readonly reply?: ModelReply;
  readonly words?: SpanWords;
  /** It shows that a tool was called, whether or not it says which in a form that can be read. */
  readonly showsCall: boolean;
  readonly error?: string;
}

export interface Span {
  readonly trace: string;
  readonly id: string;
  readonly parent?: string;
  readonly case?: string;
  /** Absent from other spans, such as an HTTP request's, which matter only as parents. */
  readonly work?: SpanWork;
}

/** The spans in one OTLP JSON export. */
export function spansIn(record: JsonObject, caseAttribute: string): Span[] {
  return objectsIn(record, "resourceSpans").flatMap((batch) => {
    const shared = isObject(batch.resource) ? keyValues(batch.resource, "attributes") : {};
    const spans = listed(batch, "scopeSpans").flatMap((scope) => listed(scope, "spans"));
    return spans.map((span) => {
      const attributes = { ...shared, ...keyValues(span, "attributes") };
      const id = attributes[caseAttribute];
      return {
        trace: textIn(span, "traceId"),
        id: textIn(span, "spanId"),
        parent: typeof span.parentSpanId === "string" ? span.parentSpanId : undefined,
        case: typeof id === "string" || typeof id === "number" ? String(id) : undefined,
        work: workOf(span, attributes),
      };
    });
  });
}

function listed(record: JsonObject, key: string): readonly JsonObject[] {
  return optional(objectsIn, record, key) ?? [];
}

function keyValues(record: JsonObject, key: string, depth = 0): JsonObject {
  return Object.fromEntries(listed(record, key).map((pair) => [textIn(pair, "key"), anyValue(pair.value, depth)]));
}

function anyValue(value: Json | undefined, depth: number): Json {
  if (!isObject(value)) return null;
  if (depth > LIMITS.depth) throw invalid(`an attribute is nested more than ${LIMITS.depth} levels deep`);
  if (isObject(value.kvlistValue)) return keyValues(value.kvlistValue, "values", depth + 1);
  if (isObject(value.arrayValue)) return listed(value.arrayValue, "values").map((item) => anyValue(item, depth + 1));
  if (typeof value.intValue === "string") return jsonOrText(value.intValue);
  return Object.values(value)[0] ?? null;
}

function workOf(span: JsonObject, attributes: JsonObject): SpanWork | undefined {
  const hasCall = showsCall(attributes, span.events);
  if (!hasCall && !Object.keys(attributes).some((key) => /^(gen_ai|ai|llm)\./.test(key))) return undefined;
  const operation = JSON.stringify([attributes["gen_ai.operation.name"], attributes["ai.operationId"]]);
  const failure = failureOf(span);
  const isModel =
    /"(chat|generate_content|text_completion)"|\.do(Generate|Stream)"/.test(operation) ||
    attributes["openinference.span.kind"] === "LLM";
  const isAgent = /"(invoke_agent|ai\.(generate|stream)Text)"/.test(operation);
  const isTool = /"(execute_tool|ai\.toolCall)"/.test(operation) || (!isModel && !isAgent && hasTool(attributes));
  return {
    start: milliseconds(span, "startTimeUnixNano"),
    end: milliseconds(span, "endTimeUnixNano"),
    executed: isTool ? executedCall(attributes, failure) : undefined,
    reply: isModel ? replyIn(attributes, failure) : undefined,
    words: isModel || isAgent ? wordsIn(attributes, isModel ? "model" : "agent") : undefined,
    showsCall: hasCall,
    error: isAgent ? failure : undefined,
  };
}

function hasTool(attributes: JsonObject): boolean {
  return "gen_ai.tool.name" in attributes || "ai.toolCall.name" in attributes;
}

function failureOf({ status }: JsonObject): string | undefined {
  if (!isObject(status) || (status.code !== 2 && status.code !== "STATUS_CODE_ERROR")) return undefined;
  return typeof status.message === "string" && status.message !== "" ? status.message : "error";
}

function milliseconds(span: JsonObject, key: string): number {
  const nanoseconds = Number(span[key]);
  if (!Number.isFinite(nanoseconds)) throw invalid(`a span has no \`${key}\``);
  return nanoseconds / 1e6;
}

function executedCall(attributes: JsonObject, failure: string | undefined): SpanCall {
  const tool = textIn(attributes, "ai.toolCall.name" in attributes ? "ai.toolCall.name" : "gen_ai.tool.name");
  const args = attributes["gen_ai.tool.call.arguments"] ?? attributes["ai.toolCall.args"];
  const result = attributes["gen_ai.tool.call.result"] ?? attributes["ai.toolCall.result"] ?? failure;
  return {
    id: attributes["gen_ai.tool.call.id"] ?? attributes["ai.toolCall.id"],
    tool,
    args: args === undefined ? undefined : argumentsOf(args),
    // Many tracers write every result as JSON, so text arrives in quotes.
    result: resultOf(typeof result === "string" && result.startsWith('"') ? jsonOrText(result) : result),
    isError: failure !== undefined,
  };
}
