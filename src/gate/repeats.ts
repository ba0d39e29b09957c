import { digest } from "../base/digest.ts";
import type { Json } from "../base/json.ts";
import { valuesAt } from "../base/path.ts";
import type { ToolSpec } from "../base/spec.ts";
import type { AttemptState, RecordedAction, RunState } from "../ledger/streams/run-state.ts";

/** How a call is recognised when it comes again. */
export interface CallKeys {
  /** The tool and its exact arguments. */
  readonly callKey: string;
  /** What the call acts on. Absent where repeats are fine. */
  readonly repeatKey?: string;
}

export function keysOf(name: string, tool: ToolSpec | undefined, args: Json): CallKeys {
  const callKey = digest([name, args]);
  if (!tool || tool.oncePer === "call") return { callKey };
  if (!tool.target) return { callKey, repeatKey: callKey };
  // Order 17 and order "17" are one order, and the order in which a config lists its paths means nothing.
  const target = tool.target.map((path) => [path.join("."), valuesAt(args, path).filter(isPresent).map(asText)]);
  return { callKey, repeatKey: digest([name, Object.fromEntries(target)]) };
}

function isPresent(value: Json): boolean {
  return value !== null;
}

function asText(value: Json): Json {
  return typeof value === "number" ? String(value) : value;
}

function mayHaveHappened({ state }: RecordedAction): boolean {
  return state !== undefined && state !== "failed";
}

/** With an id, the id says which call this is. With none, it is the first equal call that the attempt has not met. */
function isSameCall(action: RecordedAction, attempt: AttemptState, callId: string | undefined): boolean {
  return (
    action.turn === attempt.turn &&
    action.callId === callId &&
    (callId !== undefined || !attempt.met.has(action.number))
  );
}

/** The earlier action that this call is a second delivery of. Refusals are passed over, so they are judged afresh. */
export function sameCall(
  run: RunState,
  attempt: AttemptState,
  keys: CallKeys,
  callId?: string,
): RecordedAction | undefined {
  return run.byCall.get(keys.callKey)?.find((action) => mayHaveHappened(action) && isSameCall(action, attempt, callId));
}

/** The earlier action of this run that a new call would repeat. */
export function repeated(run: RunState, { repeatKey }: CallKeys): RecordedAction | undefined {
  return repeatKey === undefined ? undefined : run.byRepeat.get(repeatKey)?.find(mayHaveHappened);
}

/** The request for approval that speaks for this call: one that was granted, else still waiting, else rejected. */
export function requestFor(
  run: RunState,
  attempt: AttemptState,
  { callKey, repeatKey }: CallKeys,
  callId?: string,
): RecordedAction | undefined {
  const requests = run.byCall.get(callKey) ?? [];
  const withStatus = (status: string): RecordedAction[] =>
    requests.filter(({ approval }) => approval?.status === status);
  // Where repeats are fine, each of several equal calls needs a request of its own.
  const isForThisCall = (request: RecordedAction): boolean =>
    repeatKey !== undefined || !attempt.met.has(request.number) || isSameCall(request, attempt, callId);
  return withStatus("approved")[0] ?? withStatus("waiting").find(isForThisCall) ?? withStatus("rejected")[0];
}
