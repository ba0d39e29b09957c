import { spoken, unanswered } from "../base/content.ts";
import type { MessageInput } from "../base/records.ts";
import type { RunContext } from "../gate/run/active-run.ts";

/** A message in any framework's history, by the roles that providers use. */
export interface FrameworkMessage {
  readonly role?: unknown;
  readonly content?: unknown;
}

/** Passes on what is said in one attempt. What an earlier attempt of the turn has said, the gate itself lists once. */
export class Conversation {
  readonly #run: RunContext;
  /** The user's latest words, until the assistant has given its answer. */
  #question: string | undefined;

  constructor(run: RunContext) {
    this.#run = run;
  }

  /** Records what is new in a loop's prompt: the user's messages at its end, unless a failed loop was given them too. */
  hear(prompt: string | readonly FrameworkMessage[]): void {
    const history = typeof prompt === "string" ? [{ role: "user", content: prompt }] : prompt;
    const asked = unanswered(history, ({ role }) => role).flatMap(({ content }) => spoken("user", content));
    const question = JSON.stringify(asked);
    if (asked.length === 0 || question === this.#question) return;
    this.#question = question;
    for (const message of asked) this.#run.addMessage(message);
  }

  /** Records one reply of the assistant's. `precedes` names its calls, if they may have reached the gate already. */
  say(content: unknown, { hasCalls, precedes }: { readonly hasCalls: boolean } & Pick<MessageInput, "precedes">): void {
    if (!hasCalls) this.#question = undefined;
    for (const message of spoken("assistant", content)) this.#run.addMessage({ ...message, precedes });
  }
}
