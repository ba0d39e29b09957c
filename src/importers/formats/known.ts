import type { JsonObject } from "../../base/json.ts";
import type { RecordedRun } from "../../gate/record/recorded-run.ts";
import type { JsonRecord } from "../json-records.ts";
import { aiSdk } from "./ai-sdk.ts";
import { anthropic } from "./anthropic.ts";
import { langChain } from "./langchain.ts";
import { openAiAgents } from "./openai-agents.ts";
import { openAiChat } from "./openai-chat.ts";
import { openAiResponses } from "./openai-responses.ts";
import { Traces } from "./otel.ts";
import type { Format } from "./steps.ts";

// Every format that `import runs` reads. To add one, write a file in this folder, and list it here.

/** A tracer's export, whose records are not one for each run. */
export interface TraceFormat {
  recognizes(record: JsonObject): boolean;
  /** `caseAttribute` is where the user says that the case's id is. */
  open(caseAttribute: string | undefined): TraceReader;
}

/** It is given each of a file's records that its format recognizes, and is then asked for their runs. */
export interface TraceReader {
  add(record: JsonRecord): void;
  runs(file: string): Iterable<RecordedRun>;
  close(): void;
}

export const TRACE_FORMATS: readonly TraceFormat[] = [
  { recognizes: (record) => "resourceSpans" in record, open: (caseAttribute) => new Traces(caseAttribute) },
];

/**
 * The shapes of a message in a run's `messages`. The first that recognizes a message reads it. A message with only text
 * has the same shape in most of them.
 */
export const MESSAGE_FORMATS: readonly Format[] = [
  langChain,
  openAiAgents,
  openAiResponses,
  openAiChat,
  anthropic,
  aiSdk,
];
