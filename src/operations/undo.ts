import { messageOf, ToolRefusal } from "../base/errors.ts";
import type { Action, ActionState } from "../base/records.ts";
import type { Undo } from "../gate/agent.ts";
import { errorText } from "../gate/call/ending.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { type ActionFilter, readActions } from "../ledger/queries/actions.ts";
import { findAction } from "../ledger/queries/runs.ts";
import { now } from "../ledger/stores/store.ts";
import { changeRun, doneBy } from "./change-run.ts";
import type { ActionView } from "./schemas.ts";
import { actionView, stateAt } from "./views.ts";

export interface UndoPlan {
  /** Newest first, which is the order they are undone in. */
  readonly undo: readonly ActionView[];
  /** Actions that may have had an effect, and that will be left as they are. */
  readonly skipped: readonly { readonly action: ActionView; readonly reason: string }[];
}

export interface Undone {
  readonly id: string;
  /** `skipped`: someone else began it first. */
  readonly state: Exclude<ActionState, "running"> | "skipped";
  readonly error?: string;
}

type Undos = ReadonlyMap<string, Undo>;

/** The preview: which live actions would be compensated. It changes nothing. */
export async function planUndo(ledger: Ledger, agent: string, undos: Undos, filter: ActionFilter): Promise<UndoPlan> {
  const at = await ledger.read(now);
  const plan = { undo: [] as ActionView[], skipped: [] as UndoPlan["skipped"][number][] };
  for await (const found of readActions(ledger, agent, { ...filter, verdict: "allowed" })) {
    const { action } = found;
    if (!action.claim || action.state === "failed" || action.undo === "succeeded") continue;
    const reason = obstacle(action, undos, at);
    if (reason === undefined) plan.undo.push(actionView(found, at));
    else plan.skipped.push({ action: actionView(found, at), reason });
  }
  return plan;
}

function obstacle(action: Action, undos: Undos, at: number): string | undefined {
  if (action.state !== "succeeded") return `it is ${stateAt(action, at)}: resolve it first`;
  if (action.undo !== undefined && action.undo !== "failed")
    return "its undo was begun, and is never sent twice: resolve it";
  if (action.args === undefined) return "its case was erased";
  return undos.has(action.tool) ? undefined : `the module gives \`${action.tool}\` no \`undo\``;
}

/** Compensates one action, at most once: like the action itself, it is claimed on disk, run, and then settled. */
export async function undoAction(ledger: Ledger, agent: string, undos: Undos, id: string, by: string): Promise<Undone> {
  const action = await changeRun(ledger, agent, id, function* (stream) {
    const found = findAction(stream.state, id);
    if (obstacle(found, undos, yield* now()) !== undefined) return undefined;
    yield* stream.append([{ type: "undo", action: found.number, state: "running", ...doneBy({ by }) }]);
    return found;
  });
  const undo = action && undos.get(action.tool);
  if (!action || !undo) return { id, state: "skipped" };

  let ending: { state: Exclude<ActionState, "running">; error?: string } = { state: "succeeded" };
  try {
    await undo(action.args, action.result, { idempotencyKey: `${id}.undo` });
  } catch (error) {
    ending = { state: error instanceof ToolRefusal ? "failed" : "unknown", error: errorText(messageOf(error)) };
  }
  const event = {
    type: "undo",
    action: action.number,
    state: ending.state,
    ...doneBy({ by, note: ending.error }),
  } as const;
  await changeRun(ledger, agent, id, (stream) => stream.append([event]));
  return { id, ...ending };
}
