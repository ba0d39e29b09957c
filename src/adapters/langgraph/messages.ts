import type { BaseMessage, BaseMessageLike } from "@langchain/core/messages";
import { isInsideCall } from "../answer.ts";
import type { Conversation, FrameworkMessage } from "../conversation.ts";
import type { Progress } from "../progress.ts";
import { isCommand, messages } from "./framework.ts";

const ROLES: Readonly<Record<string, string>> = { human: "user", ai: "assistant" };

interface Runnable {
  readonly runId: string;
  readonly parentRunId?: string;
  readonly runName?: string;
  readonly isGraph: boolean;
}

interface Place {
  readonly messages: GraphMessages;
  /** How many graphs lie around its own. */
  readonly depth: number;
  readonly isGraph: boolean;
}

const WATCHERS = new WeakMap<Progress, MessageWatcher>();

/** `createAgent` sends its tool node only the call. The state, with the words that came with it, goes to the tool. */
export function noteToolState(progress: Progress | undefined, nodeRunId: string | undefined, state: unknown): void {
  if (progress) WATCHERS.get(progress)?.note(nodeRunId, state);
}

/** Finds the states among all that LangChain's callbacks report: a node's input, and a graph's output. */
export class MessageWatcher {
  readonly #conversation: Conversation;
  readonly #places = new Map<string | undefined, Place>();

  constructor(progress: Progress) {
    this.#conversation = progress.conversation;
    WATCHERS.set(progress, this);
  }

  start({ runId, parentRunId, runName, isGraph }: Runnable, input: unknown): void {
    // A graph inside a tool is that tool's body.
    if (isInsideCall()) return;
    const parent = this.#places.get(parentRunId);
    if (parent) {
      this.#places.set(runId, { messages: parent.messages, depth: parent.depth + Number(isGraph), isGraph });
      // The first node is given the input, before it has been merged into the state.
      if (parent.isGraph && runName !== "__start__") this.note(parentRunId, input);
    } else if (isGraph) {
      this.#places.set(runId, { messages: new GraphMessages(this.#conversation, input), depth: 0, isGraph });
    }
  }

  end(runId: string, output: unknown): void {
    if (this.#places.get(runId)?.isGraph) this.note(runId, output);
    this.#places.delete(runId);
  }

  note(runId: string | undefined, state: unknown): void {
    const place = this.#places.get(runId);
    place?.messages.note(state, place.depth);
  }
}

/**
 * Follows `messages` in the state of one invocation of a graph. The state is read, and not the model, since it has what
 * a node says by itself and lacks what a model is asked in private.
 */
class GraphMessages {
  readonly #conversation: Conversation;
  /** The messages that have been in the conversation's state, by id if they have one. */
  readonly #seen = new Set<unknown>();
  /** Whether the input is known to hold all that is new from the user. A node may instead make the first message. */
  readonly #isHeard: boolean;
  /** How deep among subgraphs the conversation's own state is, once one with messages has been seen. */
  #depth: number | undefined;

  constructor(conversation: Conversation, input: unknown) {
    this.#conversation = conversation;
    const given = messagesIn(isCommand(input) ? input.update : input);
    // LangGraph reports the `null` that resumes a graph under this key.
    this.#isHeard = given.length > 0 || isCommand(input) || (input as { input?: unknown } | null)?.input === null;
    conversation.hear(given.flatMap(readable).map(plain));
  }

  /** Records what a state has gained. A sub-agent's state that shares no message with the conversation is its own. */
  note(state: unknown, depth: number): void {
    const history = messagesIn(state);
    if (history.length === 0) return;
    const known = history.findLastIndex((message) => this.#seen.has(keyOf(message)));
    const ownDepth = this.#depth;
    if (ownDepth !== undefined && depth > ownDepth && known < 0) return;
    const added = history.slice(known + 1);
    for (const message of added) this.#seen.add(keyOf(message));
    this.#depth = Math.min(ownDepth ?? depth, depth);
    if (ownDepth !== undefined) this.#record(added.flatMap(readable), depth > ownDepth);
    else if (!this.#isHeard) this.#conversation.hear(added.flatMap(readable).map(plain));
  }

  /** In a subgraph, a further message in the user's name is an instruction from the program. */
  #record(added: readonly BaseMessage[], isSubgraph: boolean): void {
    for (const message of added) {
      if (message.type === "human" && !isSubgraph) this.#conversation.hear([plain(message)]);
      if (!messages.AIMessage.isInstance(message)) continue;
      this.#conversation.say(message.content, { hasCalls: Boolean(message.tool_calls?.length) });
    }
  }
}

function messagesIn(state: unknown): unknown[] {
  return [(state as { messages?: unknown } | null | undefined)?.messages ?? []].flat();
}

function keyOf(message: unknown): unknown {
  return (message as { id?: unknown } | null)?.id ?? message;
}

/** A state may keep something else under `messages`, and that is no conversation. */
function readable(message: unknown): BaseMessage[] {
  try {
    return [messages.coerceMessageLikeToMessage(message as BaseMessageLike)];
  } catch {
    return [];
  }
}

function plain({ type, content }: BaseMessage): FrameworkMessage {
  return { role: ROLES[type] ?? type, content };
}
