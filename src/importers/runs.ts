import { at } from "../base/errors.ts";
import { isList, isObject, type Json, type JsonObject } from "../base/json.ts";
import { closest } from "../base/suggest.ts";
import type { RecordedRun, Transcript } from "../gate/record/recorded-run.ts";
import { amountIn, caseIn, objectIn, objectsIn, optional, textIn, unreadKeys } from "./fields.ts";
import { plainActions } from "./formats/actions.ts";
import { TRACE_FORMATS, type TraceFormat, type TraceReader } from "./formats/known.ts";
import { readTranscript } from "./formats/transcript.ts";
import { type Input, invalid, quoted, some } from "./input.ts";
import { jsonRecords } from "./json-records.ts";

const KEYS = ["case", "messages", "actions", "release", "at", "cost", "duration_ms", "error", "context"];
const ERROR_KEY = /^(exception|traceback|error_?(message|msg))$/i;
const CALLS_KEY = /^((tool|function)_?calls?|calls|intermediate_?steps)$/i;

export interface RunsInput extends Input {
  /** The span attribute that holds the case id, in a file of traces. */
  readonly caseAttribute?: string;
}

/** The runs in a file, in whichever formats it holds. */
export async function* readRuns(input: RunsInput): AsyncGenerator<RecordedRun> {
  const warnOfUnread = unreadKeys(KEYS, input.warn);
  const readers = new Map<TraceFormat, TraceReader>();
  let records = 0;
  try {
    for await (const record of jsonRecords(input)) {
      const { place, value } = record;
      const format = TRACE_FORMATS.find((known) => known.recognizes(value));
      if (format) {
        const reader = readers.get(format) ?? format.open(input.caseAttribute);
        readers.set(format, reader);
        reader.add(record);
      } else {
        const { inputs, rest } = takeInputs(value);
        yield at(place, () => runOf(rest, place, inputs));
        warnOfUnread(rest, place);
      }
      input.progress?.(++records);
    }
    for (const reader of readers.values()) yield* reader.runs(input.file);
  } finally {
    for (const reader of readers.values()) reader.close();
  }
}

/** Other tools write `input` as text and `turns` as a count. Those are left in the record, to be reported as not read. */
function takeInputs(record: JsonObject): { readonly inputs?: readonly JsonObject[]; readonly rest: JsonObject } {
  const { turns, input } = record;
  const without = (key: string): JsonObject =>
    Object.fromEntries(Object.entries(record).filter(([name]) => name !== key));
  if (isList(turns) && turns.length > 0 && turns.every(isObject)) return { inputs: turns, rest: without("turns") };
  return isObject(input) ? { inputs: [input], rest: without("input") } : { rest: record };
}

function runOf(record: JsonObject, place: string, inputs: RecordedRun["inputs"]): RecordedRun {
  const error = errorIn(record);
  const { calls, messages } = transcriptOf(record, error !== undefined);
  if (error === undefined) refuseUnreadError(record);
  if (calls.length === 0) refuseUnreadCalls(record);
  return {
    place,
    calls,
    messages,
    inputs,
    case: caseIn(record),
    release: isObject(record.release) ? record.release : optional(textIn, record, "release"),
    at: optional(timeIn, record, "at"),
    cost: optional(amountIn, record, "cost"),
    durationMs: optional(amountIn, record, "duration_ms"),
    context: optional(objectIn, record, "context"),
    error,
  };
}

function transcriptOf(record: JsonObject, crashed: boolean): Transcript {
  const messages = optional(objectsIn, record, "messages");
  const actions = optional(plainActions, record, "actions");
  if (messages && actions) throw invalid("this run has both `messages` and `actions`", "keep one of them");
  if (actions) return { calls: actions };
  if (messages?.length) return readTranscript(messages);
  if (crashed) return { calls: [] };
  throw invalid(
    messages
      ? "`messages` is empty"
      : `this run has no \`messages\` or \`actions\` (it has ${some(Object.keys(record))})`,
    'write { "case": "…", "messages": [ … ] }; for a run that did nothing, give "actions": []',
  );
}

/** A crash that is passed over leaves a run that did nothing, which matches people who did nothing. */
function refuseUnreadError(record: JsonObject): void {
  const key = Object.keys(record).find((name) => {
    const value = record[name];
    if (name === "status") return typeof value === "string" && /^(error(ed)?|failed|crashed)$/i.test(value);
    return (ERROR_KEY.test(name) || closest(name, ["error"]) !== undefined) && hasContent(value);
  });
  if (key === undefined) return;
  throw invalid(
    `${quoted(key)} is not read, and may say that this run crashed`,
    "give the cause as `error`, or remove the key",
  );
}

function refuseUnreadCalls(record: JsonObject): void {
  const key = Object.keys(record).find((name) => CALLS_KEY.test(name) && hasContent(record[name]));
  if (key === undefined) return;
  throw invalid(
    `${quoted(key)} is not read, and may hold this run's calls`,
    "list them as `actions: [{ tool, args }]`",
  );
}

function hasContent(value: Json | undefined): boolean {
  return typeof value === "object" ? Object.keys(value ?? {}).length > 0 : Boolean(value);
}

/** Loggers write no error as `null`, `false` or `""`, and an error as text or as an object. */
function errorIn({ error }: JsonObject): string | undefined {
  if (!error) return undefined;
  const message = isObject(error) ? (error.message ?? error) : error;
  return typeof message === "string" ? message : JSON.stringify(message);
}

function timeIn(record: JsonObject, key: string): number {
  const value = record[key];
  // As seconds, 1e11 is three thousand years off; as milliseconds it is 1973. So the two cannot be confused.
  if (typeof value === "number" && value > 1e9 && value < 1e13) return Math.round(value < 1e11 ? value * 1000 : value);
  const text = typeof value === "string" ? value : "";
  const day = /^(\d{4}-\d\d-\d\d)([T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|[+-]\d\d:?\d\d))?$/.exec(text)?.[1];
  const time = Date.parse(text);
  if (day && !Number.isNaN(time) && new Date(day).toISOString().startsWith(day)) return time;
  throw invalid(`\`${key}\` is not a time with its zone`, "write it as `2030-01-31T09:00:00Z`, or as Unix time");
}
