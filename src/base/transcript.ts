import type { JsonObject } from "./json.ts";
import type { ChatMessage, Turn } from "./records.ts";

// A run as people read it. The terminal, the report and the console share this, so it loads in a browser too.

export interface RunSteps<Call> {
  readonly conversation: readonly Turn[];
  readonly messages: readonly ChatMessage[];
  readonly actions: readonly Call[];
}

export type TranscriptEntry<Call> =
  | ({ readonly kind: "turn" } & Turn)
  | ({ readonly kind: "message" } & ChatMessage)
  | { readonly kind: "call"; readonly call: Call };

/** An entry, by how many actions and messages came before it. */
interface Placed<Call> {
  readonly actions: number;
  readonly messages: number;
  readonly entry: TranscriptEntry<Call>;
}

export const SPEAKERS: Readonly<Record<ChatMessage["role"], string>> = {
  user: "user",
  assistant: "agent",
  system: "system",
};

/** Turns, messages and calls in the order that they happened. */
export function transcriptOf<Call>(run: RunSteps<Call>): TranscriptEntry<Call>[] {
  const placed = (actions: number, messages: number, entry: TranscriptEntry<Call>): Placed<Call> => ({
    actions,
    messages,
    entry,
  });
  // The sort is stable, so at one place a turn begins, then something is said, and then a call is made.
  return [
    ...turnsToShow(run).map((turn) => placed(turn.start.actions, turn.start.messages, { kind: "turn", ...turn })),
    ...run.messages.map((message, at) => placed(message.after, at, { kind: "message", ...message })),
    ...run.actions.map((call, at) => placed(at, run.messages.length, { kind: "call", call })),
  ]
    .sort((a, b) => a.actions - b.actions || a.messages - b.messages)
    .map(({ entry }) => entry);
}

/** The instructions are the same in every run, so whatever shows many runs leaves them out. */
export function isInstruction(entry: TranscriptEntry<unknown>): boolean {
  return entry.kind === "message" && entry.role === "system";
}

/** The turns that were given something to show: a context that has changed, or input other than the user's own message. */
function turnsToShow({ conversation, messages }: RunSteps<unknown>): Turn[] {
  return conversation
    .map(({ name, start, input = {}, context = {} }, at) => {
      const own = messages.slice(start.messages, conversation[at + 1]?.start.messages);
      const said = new Set<unknown>(own.filter(({ role }) => role === "user").map(({ content }) => content));
      const unsaid = Object.entries(input).filter(([, value]) => !said.has(value));
      const isNew = JSON.stringify(context) !== JSON.stringify(conversation[at - 1]?.context ?? {});
      return {
        name,
        start,
        input: unsaid.length > 0 ? Object.fromEntries(unsaid) : undefined,
        context: isNew ? context : undefined,
      };
    })
    .filter(({ input, context }) => input ?? context);
}

/**
 * The fields of a call's facts or result, two levels deep, by dotted path. Rules and reviewers mostly read a record's plain
 * values, so those come before its lists and objects.
 */
export function outlineOf(record: JsonObject = {}): [path: string, value: unknown][] {
  const isNested = (value: unknown): value is object => typeof value === "object" && value !== null;
  return Object.entries(record)
    .flatMap(([name, part]): [string, unknown][] => {
      const fields = isNested(part) && !Array.isArray(part) ? Object.entries(part) : [];
      return fields.length === 0 ? [[name, part]] : fields.map(([key, value]) => [`${name}.${key}`, value]);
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

/** Prose as it would be read. Anything but text is JSON. */
export function wordsOf(value: unknown): string {
  return typeof value === "string" ? value.replaceAll("\r\n", "\n") : (JSON.stringify(value) ?? "(none)");
}
