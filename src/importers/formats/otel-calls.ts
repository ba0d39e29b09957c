import type { RecordedCall } from "../../gate/record/recorded-run.ts";
import { invalid, quoted } from "../input.ts";
import { RECORD_ARGUMENTS, type SpanCall, type SpanWork } from "./otel-spans.ts";

const UNREAD = `${RECORD_ARGUMENTS}; calls in another convention, such as OpenInference, must be listed as \`actions\``;

/**
 * The calls in each of a conversation's spans. A call that is lost would match people who did nothing, so spans
 * that may hide one are refused. `trustSilence` says that a reply need not be recorded, as where tools have their own spans.
 */
export function callsOf(id: string, spans: readonly SpanWork[], trustSilence: boolean): RecordedCall[][] {
  const hasRun = matcherOf(spans.flatMap((span) => span.executed ?? []));
  const calls = spans.map(({ executed, reply }): readonly SpanCall[] =>
    executed ? [executed] : (reply?.calls.filter((call) => !hasRun(call)) ?? []),
  );
  const unread = spans.filter(({ showsCall, reply }) => showsCall && reply?.calls.length === 0).length;
  if (calls.flat().length < Math.max(unread, Number(spans.some((span) => span.showsCall)))) {
    throw invalid(`the model called tools on ${quoted(id)}, but no span says which`, UNREAD);
  }
  if (!trustSilence && !showsEveryReply(spans)) {
    throw invalid(`no span shows whether the model called a tool on ${quoted(id)}`, UNREAD);
  }
  return calls.map((ofSpan) => ofSpan.map(recorded));
}

function showsEveryReply(spans: readonly SpanWork[]): boolean {
  const contents = spans.flatMap(({ reply }) => (reply && !reply.error ? [reply.content] : []));
  return contents.includes("recorded") && !contents.includes("missing");
}

/** Tells whether a call in a reply has a span. They are paired by id, or one for one by tool where either side has none. */
function matcherOf(executed: readonly SpanCall[]): (requested: SpanCall) => boolean {
  const keyOf = (tool: string, part?: unknown): string => JSON.stringify([tool, part ?? null]);
  const withId = new Set(executed.flatMap(({ tool, id }) => (id ? [keyOf(tool, id)] : [])));
  const unpaired = new Map<string, number>();
  for (const { tool, id } of executed) {
    for (const key of id ? [keyOf(tool)] : [keyOf(tool), keyOf(tool, "no id")]) {
      unpaired.set(key, (unpaired.get(key) ?? 0) + 1);
    }
  }
  return ({ tool, id }) => {
    if (id && withId.has(keyOf(tool, id))) return true;
    const key = id ? keyOf(tool, "no id") : keyOf(tool);
    const left = unpaired.get(key) ?? 0;
    unpaired.set(key, left - 1);
    return left > 0;
  };
}

function recorded({ tool, args, result, isError }: SpanCall): RecordedCall {
  if (args !== undefined) return { tool, args, result, isError };
  throw invalid(`the span of ${quoted(tool)} has no arguments, so it cannot be compared`, RECORD_ARGUMENTS);
}
