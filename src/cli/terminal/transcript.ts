import { clipped, counted } from "../../base/text.ts";
import {
  isInstruction,
  type RunSteps,
  SPEAKERS,
  type TranscriptEntry,
  transcriptOf,
  wordsOf,
} from "../../base/transcript.ts";
import type { ActionView } from "../../operations/schemas.ts";
import { callText, FACTS_LENGTH, groundLines, indented } from "./records.ts";

type Entry = TranscriptEntry<ActionView>;

/** In a list of runs: the characters of one message, and the messages of one run. */
const BRIEF_LENGTH = 240;
const BRIEF_MESSAGES = 12;
const RESULT_LENGTH = 2_000;

/** A run in a list: every call, among the start of its first message and of its last ones. */
export function briefTranscript(run: RunSteps<ActionView>): string[] {
  const entries = transcriptOf(run).filter((entry) => !isInstruction(entry));
  const skipped = entries.filter(({ kind }) => kind === "message").length - BRIEF_MESSAGES;
  let seen = 0;
  return entries.flatMap((entry) => {
    if (entry.kind === "turn") return turnLines(entry).map((line) => clipped(line, BRIEF_LENGTH));
    if (entry.kind === "call") return callLines(entry.call, FACTS_LENGTH);
    const at = seen++;
    if (at > 0 && at <= skipped) return at === 1 ? [`(${counted(skipped, "message")} left out)`] : [];
    return [`${SPEAKERS[entry.role]}: ${clipped(entry.content.replace(/\s+/g, " "), BRIEF_LENGTH)}`];
  });
}

/** One run, with all that was said and the start of each result. */
export function fullTranscript(run: RunSteps<ActionView>): string[] {
  return transcriptOf(run).flatMap((entry) => {
    if (entry.kind === "turn") return turnLines(entry);
    if (entry.kind === "message") return messageLines(entry);
    const { result, error } = entry.call;
    const ending = [
      ...(result === undefined ? [] : [`result: ${clipped(JSON.stringify(result), RESULT_LENGTH)}`]),
      ...(error === undefined ? [] : [`error: ${error}`]),
    ];
    return [...callLines(entry.call), ...indented(ending)];
  });
}

function turnLines({ name, input, context }: Extract<Entry, { kind: "turn" }>): string[] {
  return [
    ...(name === "" ? [] : [`turn ${name}`]),
    ...(input ? [`input: ${JSON.stringify(input)}`] : []),
    ...(context ? [`context: ${JSON.stringify(context)}`] : []),
  ];
}

/** Each further line is behind a bar, so that a message cannot pose as a call or as another speaker. */
function messageLines({ role, content }: Extract<Entry, { kind: "message" }>): string[] {
  const [first, ...rest] = wordsOf(content).split("\n");
  return [`${SPEAKERS[role]}: ${first}`, ...rest.map((line) => `  | ${line}`.trimEnd())];
}

function callLines(action: ActionView, factsLength?: number): string[] {
  const { effect, verdict, state, rule, code, reason } = action;
  const why = reason ?? rule ?? code;
  return [
    `${effect === "read" && verdict !== "blocked" ? "read" : verdict}${state && state !== "succeeded" ? ` (${state})` : ""}: ${callText(action)}`,
    ...indented([
      ...(why ? [`why: ${why}`] : []),
      ...(action.needs_approval ? ["live, it would have waited for approval"] : []),
      ...groundLines(action, factsLength),
    ]),
  ];
}
