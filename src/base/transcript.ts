import type { JsonObject } from "./json.ts";
import type { ChatMessage, Turn } from "./records.ts";

// A run as people read it. The terminal, the report and the console share this, so it loads in a browser too.

export interface Conversation<Call> {
  readonly conversation: readonly Turn[];
  readonly messages: readonly ChatMessage[];
  readonly actions: readonly Call[];
}

export type TranscriptEntry<Call> =
  | ({ readonly kind: "turn" } & Turn)
  | ({ readonly kind: "message" } & ChatMessage)
  | { readonly kind: "call"; readonly turn: string; readonly call: Call };

export const SPEAKERS: Readonly<Record<ChatMessage["role"], string>> = {
  user: "user",
  assistant: "agent",
  system: "system",
};

/** Turns, messages and calls in the order that they happened. A turn stands before the first thing said or done in it. */
export function transcriptOf<Call extends { readonly turn: string }>(run: Conversation<Call>): TranscriptEntry<Call>[] {
  const events = [
    ...run.messages.map((message) => ({ at: message.after, entry: { kind: "message", ...message } as const })),
    ...run.actions.map((call, at) => ({ at, entry: { kind: "call", turn: call.turn, call } as const })),
  ].sort((a, b) => a.at - b.at);
  const turns = withoutRepeats(run);
  const ends = new Map(turns.map(({ name }, at) => [name, at + 1]));
  let begun = 0;
  function turnsUpTo(end: number): TranscriptEntry<Call>[] {
    const next = turns.slice(begun, end).filter(({ name, input, context }) => name !== "" || input || context);
    begun = Math.max(begun, end);
    return next.map((turn) => ({ kind: "turn", ...turn }));
  }
  return [
    ...events.flatMap(({ entry }) => [...turnsUpTo(ends.get(entry.turn) ?? 0), entry]),
    ...turnsUpTo(turns.length),
  ];
}

/** Leaves out a context that has not changed since the last turn, and input that the turn also has as the user's message. */
function withoutRepeats({ conversation, messages }: Conversation<unknown>): Turn[] {
  const said = new Set(
    messages.filter(({ role }) => role === "user").map(({ turn, content }) => JSON.stringify([turn, content])),
  );
  return conversation.map(({ name, input = {}, context = {} }, at) => {
    const unsaid = Object.entries(input).filter(([, value]) => !said.has(JSON.stringify([name, value])));
    const isNew = JSON.stringify(context) !== JSON.stringify(conversation[at - 1]?.context ?? {});
    return {
      name,
      input: unsaid.length > 0 ? Object.fromEntries(unsaid) : undefined,
      context: isNew ? context : undefined,
    };
  });
}

/**
 * Each field of each fact, by its dotted path. A fact is often a whole record, and rules mostly read its plain values, so
 * those come before its lists and objects.
 */
export function factFields(facts: JsonObject = {}): [path: string, value: unknown][] {
  const isNested = (value: unknown): value is object => typeof value === "object" && value !== null;
  return Object.entries(facts)
    .flatMap(([name, fact]): [string, unknown][] => {
      const fields = isNested(fact) && !Array.isArray(fact) ? Object.entries(fact) : [];
      return fields.length === 0 ? [[name, fact]] : fields.map(([key, value]) => [`${name}.${key}`, value]);
    })
    .sort(([, a], [, b]) => Number(isNested(a)) - Number(isNested(b)));
}

interface NamedCall {
  readonly tool: string;
  readonly args?: unknown;
}

/** The recorded call that one side of a difference stands for. Of equal calls, the last is the one that went through. */
export function recordedCall<Call extends NamedCall>(calls: readonly Call[], side?: NamedCall): Call | undefined {
  const args = JSON.stringify(side?.args);
  return calls.findLast((call) => call.tool === side?.tool && JSON.stringify(call.args) === args);
}
