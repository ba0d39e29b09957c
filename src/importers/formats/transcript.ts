import { ShadowgateError } from "../../base/errors.ts";
import type { Json, JsonObject } from "../../base/json.ts";
import type { Transcript } from "../../gate/record/recorded-run.ts";
import type { RecordedMessage } from "../../gate/record/turns.ts";
import { invalid, quoted, some } from "../input.ts";
import { MESSAGE_FORMATS } from "./known.ts";
import type { ToolStep, TranscriptStep } from "./steps.ts";

/** A recorded call, whose result is filled in when its answer is read. */
interface Call {
  readonly tool: string;
  readonly args: Json;
  result?: Json;
  isError?: boolean;
}

/** What was said, and the calls with their results. A message of unknown shape is an error, as it may hold a call. */
export function readTranscript(messages: readonly JsonObject[]): Transcript {
  const calls: Call[] = [];
  const said: RecordedMessage[] = [];
  /** By id: the calls with no answer yet, in groups that were made together. */
  const open = new Map<string, { readonly batch: number; readonly calls: Call[] }[]>();
  let batch = 0;

  function take(step: ToolStep): void {
    const waiting = open.get(step.id) ?? [];
    open.set(step.id, waiting);
    if (step.kind === "call") {
      const made = { tool: step.tool, args: step.args };
      calls.push(made);
      const latest = waiting.at(-1);
      if (latest && (latest.batch === batch || step.id === "")) latest.calls.push(made);
      else waiting.push({ batch, calls: [made] });
      return;
    }
    // Models reuse ids, so an answer belongs to the latest calls. Among those, or with no ids, answers come in order.
    const answered = waiting.at(-1)?.calls.shift();
    if (waiting.at(-1)?.calls.length === 0) waiting.pop();
    if (!answered) {
      throw invalid(`the result ${quoted(step.id)} answers no call`, "import the whole transcript, from its start");
    }
    answered.result = step.result;
    answered.isError = step.isError;
  }

  for (const [index, message] of messages.entries()) {
    // The Responses API gives each of a reply's calls an item of its own.
    if (message.type !== "function_call" || messages[index - 1]?.type !== "function_call") batch++;
    try {
      for (const step of joinWords(stepsOf(message))) {
        if (step.kind === "words") said.push({ ...step.message, after: calls.length });
        else take(step);
      }
    } catch (error) {
      if (!(error instanceof ShadowgateError)) throw error;
      throw invalid(`message ${index + 1}: ${error.problem}`, error.help);
    }
  }
  return { calls, messages: said };
}

/** The parts of one message are one text, unless a call comes between them. */
function joinWords(steps: readonly TranscriptStep[]): TranscriptStep[] {
  const joined: TranscriptStep[] = [];
  for (const step of steps) {
    const last = joined.at(-1);
    if (last?.kind === "words" && step.kind === "words") {
      const content = `${last.message.content}\n${step.message.content}`;
      joined[joined.length - 1] = { ...last, message: { ...last.message, content } };
    } else joined.push(step);
  }
  return joined;
}

function stepsOf(message: JsonObject): TranscriptStep[] {
  for (const format of MESSAGE_FORMATS) {
    const steps = format(message);
    if (steps) return steps;
  }
  throw invalid(
    `its shape is not known (it has ${some(Object.keys(message)) || "no keys"})`,
    "give OpenAI, Anthropic, LangChain or AI SDK messages, or list the calls as `actions: [{ tool, args }]`",
  );
}
