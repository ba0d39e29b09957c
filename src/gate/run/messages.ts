import { ShadowgateError } from "../../base/errors.ts";
import { kindOf } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { MESSAGE_ROLES, type MessageInput } from "../../base/records.ts";
import { withoutCredentials, withoutSecrets } from "../../base/redact.ts";
import type { Work } from "../../ledger/stores/store.ts";
import type { RunStream } from "../../ledger/streams/run.ts";
import type { AttemptState } from "../../ledger/streams/run-state.ts";
import { heldSecrets } from "../call/secrets.ts";

/** Some of an attempt's messages, and how many of them came before these. By that number none is recorded twice. */
export interface MessageBatch {
  readonly messages?: readonly MessageInput[];
  readonly before?: number;
}

const CUT = "\n[the rest is not kept]";
export const NO_MORE: MessageInput = { role: "system", content: "[later messages are not kept]" };

export function checkMessage(given: MessageInput): MessageInput {
  const { role, content, precedes }: Partial<MessageInput> = Object(given);
  if (role === undefined || !MESSAGE_ROLES.includes(role)) {
    throw new ShadowgateError("invalid_input", `a message's \`role\` must be one of ${MESSAGE_ROLES.join(", ")}`);
  }
  if (typeof content !== "string") {
    throw new ShadowgateError("invalid_input", `a message's \`content\` must be text, but is ${kindOf(content)}`);
  }
  const isLong = content.length > LIMITS.messageLength;
  return {
    role,
    content: (isLong ? content.slice(0, LIMITS.messageLength - CUT.length) + CUT : content).toWellFormed(),
    ...(precedes?.length && { precedes }),
  };
}

/** A message as the ledger keeps it. */
export function keptMessage(given: MessageInput, secrets: readonly string[]): MessageInput {
  const message = checkMessage(given);
  return { ...message, content: withoutCredentials(withoutSecrets(message.content, secrets)) };
}

/** `secrets` are the redacted values of the call that the messages came with. */
export function* appendMessages(
  run: RunStream,
  attempt: AttemptState,
  batch: MessageBatch,
  secrets: readonly string[],
): Work<void> {
  const { messages = [], before = attempt.messagesHeard } = batch;
  const unheard = messages.slice(Math.max(0, attempt.messagesHeard - before));
  const room = LIMITS.messages - run.state.messages.length;
  if (unheard.length === 0 || room < 0) return;
  const known = [...secrets, ...heldSecrets(run.state.actions, attempt.seen)];
  const kept = unheard.slice(0, room).map((message) => keptMessage(message, known));
  const payload = { messages: unheard.length > room ? [...kept, NO_MORE] : kept };
  yield* run.append([{ type: "said", attempt: attempt.number, heard: before + messages.length, payload }]);
}

/** The messages of an attempt that the gate has yet to acknowledge. They go with each request until it has. */
export class UnsentMessages {
  #messages: MessageInput[] = [];
  #before = 0;

  add(message: MessageInput): void {
    this.#messages.push(message);
  }

  /** The fields for a request, and what to call once that has been answered. */
  peek(): { readonly fields: { messages?: MessageInput[]; messages_before?: number }; readonly onAnswer: () => void } {
    const end = this.#before + this.#messages.length;
    const onAnswer = (): void => {
      if (end <= this.#before) return;
      this.#messages = this.#messages.slice(end - this.#before);
      this.#before = end;
    };
    const fields = end > this.#before ? { messages: [...this.#messages], messages_before: this.#before } : {};
    return { fields, onAnswer };
  }
}
