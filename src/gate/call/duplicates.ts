import { isDeepStrictEqual } from "node:util";
import type { Json } from "../../base/json.ts";
import type { ToolSpec } from "../../base/spec.ts";
import { type CallIdentity, isWithinTolerance } from "../../identity/call.ts";
import { format1CallKey, format1RepeatKey } from "../../identity/format-1.ts";
import { type AttemptState, idOf, type RecordedAction, type RunState } from "../../ledger/streams/run-state.ts";

/** A call as it arrives in one attempt at a run. */
export interface Arrival {
  readonly run: RunState;
  readonly attempt: AttemptState;
  readonly tool: ToolSpec | undefined;
  readonly identity: CallIdentity;
  readonly call: {
    readonly tool: string;
    readonly args: Json;
    readonly callId?: string;
    readonly step?: string;
    readonly request?: number;
    readonly mayBeResent?: boolean;
  };
}

/** The actions that were recorded under any of the keys, oldest first. */
function under(index: RunState["byCall"], keys: readonly string[]): readonly RecordedAction[] {
  let found: readonly RecordedAction[] = [];
  for (const key of keys) {
    const more = index.get(key);
    if (more) found = found.length === 0 ? more : [...new Set([...found, ...more])].sort((a, b) => a.number - b.number);
  }
  return found;
}

/** Earlier calls of the run with the same arguments. */
export function equalCalls({ run, identity, call }: Arrival): readonly RecordedAction[] {
  return under(
    run.byCall,
    run.hasFormat1Keys ? [...identity.call, format1CallKey(call.tool, call.args)] : identity.call,
  );
}

/** Earlier calls of the run that this one would repeat, had they happened. */
export function alikeCalls(arrival: Arrival): readonly RecordedAction[] {
  const { run, tool, identity, call } = arrival;
  if (!identity.repeat) return [];
  const isAlike = ({ args = null, digests, effect, state }: RecordedAction): boolean =>
    // A message is what it says, so one in other words is a retry only while the first is in doubt.
    (effect !== "contact" || state !== "succeeded" || tool?.target !== undefined) &&
    isWithinTolerance(tool, { args, digests }, identity);
  const older = run.hasFormat1Keys ? [format1RepeatKey(call.tool, tool, call.args)] : [];
  const candidates = under(run.byRepeat, identity.repeat.concat(identity.repeatAsSent ?? [], older));
  const equal = equalCalls(arrival);
  return candidates.length === 0 ? equal : [...new Set([...equal, ...candidates.filter(isAlike)])];
}

function mayHaveHappened({ state, origin }: RecordedAction): boolean {
  return state !== undefined && state !== "failed" && origin !== "overruled";
}

/** The earlier action of this run that a new call would repeat. */
export function repeated(arrival: Arrival): RecordedAction | undefined {
  return alikeCalls(arrival).find(mayHaveHappened);
}

/** The action that answered this same request, if it has been sent before. A number reused for another call is new. */
export function answeredBefore(arrival: Arrival): RecordedAction | undefined {
  const { attempt, call, identity } = arrival;
  if (call.request === undefined) return undefined;
  const isThisCall = (action: RecordedAction): boolean =>
    equalCalls(arrival).includes(action) ||
    isDeepStrictEqual([action.tool, action.args, action.digests], [call.tool, identity.args, identity.digests]);
  return attempt.byRequest.get(call.request)?.findLast(isThisCall);
}

/** The earlier action that this call is a second delivery of. Refusals are passed over, so they are judged afresh. */
export function sameCall(arrival: Arrival): RecordedAction | undefined {
  const { run, attempt } = arrival;
  const earlier = equalCalls(arrival).filter((action) => mayHaveHappened(action) && action.turn === attempt.turn);
  if (earlier.length === 0) return sameMessage(arrival);
  const unseen = earlier.filter(({ number }) => !attempt.seen.has(number));
  // A turn that starts over asks the model again, which gives its calls new ids. One that has paused, or has no name,
  // may be going on instead, and then a new id is a new call.
  const startsOver = attempt.turn !== "" && !run.pausedTurns.has(attempt.turn);
  return (
    unseen.find((action) => hasSameId(action, arrival)) ??
    earlier.findLast((action) => isRetryOf(action, arrival)) ??
    (startsOver ? unseen.find((action) => action.attempt !== attempt.number) : undefined)
  );
}

/** A model that is asked again words its prose anew, so a named turn that starts over has its messages in order. */
function sameMessage({ run, attempt, tool, identity }: Arrival): RecordedAction | undefined {
  const { turn, seen, number } = attempt;
  const isProse = tool?.effect === "contact" && tool.compare && tool.compare.prose !== undefined;
  if (!isProse || tool.target || !identity.repeat || turn === "") return undefined;
  if (run.pausedTurns.has(turn) && !run.completedTurns.has(turn)) return undefined;
  return under(run.byRepeat, identity.repeat).find(
    (action) =>
      action.turn === turn &&
      action.attempt !== number &&
      !seen.has(action.number) &&
      mayHaveHappened(action) &&
      isWithinTolerance(tool, { args: action.args ?? null, digests: action.digests }, identity),
  );
}

/** Two calls with no id count as having the same: they are told apart by their position among equal calls. */
export function hasSameId(action: RecordedAction, { call: { callId, step } }: Arrival): boolean {
  return action.callId === callId && action.step === step;
}

/** Whether the attempt is making a call of its own again. An id that is reused within a step names only its latest call. */
export function isRetryOf(action: RecordedAction, arrival: Arrival): boolean {
  const { call, attempt } = arrival;
  return hasSameId(action, arrival) && (call.mayBeResent || attempt.lastById.get(idOf(action)) === action.number);
}

/** The proposal with this call's id that was recorded when the framework's review step held it back. */
export function overruledProposal(arrival: Arrival): RecordedAction | undefined {
  const { run, attempt, call } = arrival;
  const candidates = call.callId === undefined ? equalCalls(arrival) : run.overruled;
  return candidates.findLast(
    (action) => action.origin === "overruled" && action.turn === attempt.turn && hasSameId(action, arrival),
  );
}
