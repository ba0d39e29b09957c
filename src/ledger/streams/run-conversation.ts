import { spellingOf } from "../../base/spelling.ts";
import type { Imported, Said, Started } from "./run-events.ts";
import type { AttemptState, RunState } from "./run-state.ts";

/** Adds a turn that is new to the conversation. Turns with no name are told apart by their input. */
export function beginTurn(run: RunState, { turn: name, payload }: Started): AttemptState["said"] {
  const { input, context } = payload ?? {};
  let latest = run.latestTurns.get(name);
  const isAnother = name === "" && input !== undefined && spellingOf(input) !== spellingOf(latest?.turn.input ?? input);
  if (!latest || isAnother) {
    const start = { actions: run.actions.length, messages: run.messages.length };
    latest = { turn: { name, input, context, start }, said: new Map() };
    run.latestTurns.set(name, latest);
    run.conversation.push(latest.turn);
  }
  return { now: new Map(), ever: latest.said };
}

/** A redelivery or a resume says again what an earlier attempt did, and that is listed once. */
export function addMessages(run: RunState, event: Said): void {
  const attempt = run.attempts.get(event.attempt);
  if (!attempt) return;
  attempt.messagesHeard = event.heard;
  const { now, ever } = attempt.said;
  for (const { role, content, precedes } of event.payload?.messages ?? []) {
    const key = `${role} ${content}`;
    const times = (now.get(key) ?? 0) + 1;
    now.set(key, times);
    if (times <= (ever.get(key) ?? 0)) continue;
    ever.set(key, times);
    run.messages.push({ role, content, turn: attempt.turn, after: placeBefore(run, precedes) });
  }
}

/** How many actions came before a message that precedes these calls. Models reuse ids, so each means its latest call. */
function placeBefore({ actions, messages }: RunState, callIds: readonly string[] = []): number {
  const unfound = new Set<string | undefined>(callIds);
  const earliest = messages.at(-1)?.after ?? 0;
  let place = actions.length;
  for (let index = place - 1; index >= earliest && unfound.size > 0; index--) {
    if (unfound.delete(actions[index]?.callId)) place = index;
  }
  return place;
}

/** An imported run is one attempt. Its turns, numbered from 1, divide that attempt's actions among them. */
export function addImportedTurns(run: RunState, { payload }: Imported): void {
  const { turns, context } = payload ?? {};
  if (!turns) return;
  run.input = turns[0]?.input;
  run.conversation.length = 0;
  for (const [index, { input, after, messages }] of turns.entries()) {
    const name = turns.length === 1 && !input ? "" : String(index + 1);
    run.conversation.push({ name, input, context, start: { actions: after, messages: run.messages.length } });
    for (const message of messages) run.messages.push({ ...message, turn: name });
    for (const action of run.actions.slice(after, turns[index + 1]?.after)) action.turn = name;
  }
}
