import { ShadowgateError } from "../../base/errors.ts";
import { type JsonObject, toJson } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import type { ChatMessage } from "../../base/records.ts";
import { withoutCredentials, withoutSecrets } from "../../base/redact.ts";
import type { AgentSpec } from "../../base/spec.ts";
import type { ImportedTurn } from "../../ledger/streams/run-events.ts";
import { keptInput } from "../run/case-data.ts";
import { keptMessage, NO_MORE } from "../run/messages.ts";

export type RecordedMessage = Omit<ChatMessage, "turn">;

export interface RecordedConversation {
  readonly calls: readonly unknown[];
  readonly messages?: readonly RecordedMessage[];
  /** What each turn was given, where the record says so itself. */
  readonly inputs?: readonly JsonObject[];
}

/** A recorded run's turns as the ledger keeps them, if it has any. `secretsOf` gives the run's redacted values. */
export function turnsOf(
  spec: AgentSpec,
  run: RecordedConversation,
  secretsOf: () => readonly string[],
): ImportedTurn[] | undefined {
  const { messages = [], inputs } = run;
  if (!spec.messages || (!inputs && messages.length === 0)) return undefined;
  if (inputs && inputs.length > LIMITS.messages) {
    throw new ShadowgateError("limit_exceeded", `a run may have ${LIMITS.messages} turns`);
  }
  const secrets = secretsOf();
  const turns = splitIntoTurns(keptMessages(messages, secrets));
  if (!inputs) return turns.map((turn) => ({ ...turn, input: inputOf(turn) }));
  // The record's own last turn takes whatever else the transcript has.
  return inputs.map((input, index) => ({
    input: masked(keptInput(spec, toJson(input, "input") as JsonObject), secrets),
    after: index === 0 ? 0 : (turns[index]?.after ?? run.calls.length),
    messages: turns.slice(index, index === inputs.length - 1 ? undefined : index + 1).flatMap((turn) => turn.messages),
  }));
}

function masked(input: JsonObject | undefined, secrets: readonly string[]): JsonObject {
  const mask = (_key: string, value: unknown): unknown =>
    typeof value === "string" ? withoutCredentials(withoutSecrets(value, secrets)) : value;
  return JSON.parse(JSON.stringify(input, mask)) as JsonObject;
}

function keptMessages(messages: readonly RecordedMessage[], secrets: readonly string[]): RecordedMessage[] {
  return messages.slice(0, LIMITS.messages + 1).map((message, index) => ({
    ...(index < LIMITS.messages ? keptMessage(message, secrets) : NO_MORE),
    after: message.after,
  }));
}

/** A turn begins when the user speaks after the assistant has. A greeting belongs to the turn that follows it. */
function splitIntoTurns(messages: readonly RecordedMessage[]): ImportedTurn[] {
  let turn = { after: 0, messages: [] as RecordedMessage[] };
  const turns = [turn];
  let asked: RecordedMessage | undefined;
  for (const message of messages) {
    if (message.role === "user") {
      if (asked && (turn.messages.at(-1) !== asked || asked.after < message.after)) {
        turn = { after: message.after, messages: [] };
        turns.push(turn);
      }
      asked = message;
    }
    turn.messages.push(message);
  }
  return turns;
}

function inputOf({ messages }: ImportedTurn): JsonObject | undefined {
  const asked = messages.filter(({ role }) => role === "user").map(({ content }) => content);
  return asked.length > 0 ? { message: asked.join("\n\n") } : undefined;
}
