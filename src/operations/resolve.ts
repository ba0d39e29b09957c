import type { Ledger } from "../ledger/ledger.ts";
import { awaitingActions } from "../ledger/queries/actions.ts";
import { findAction } from "../ledger/queries/runs.ts";
import { now } from "../ledger/stores/store.ts";
import { changeRun, doneBy, type Person } from "./change-run.ts";
import { refused } from "./control.ts";
import type { ActionView } from "./schemas.ts";
import { actionView, iso, stateAt } from "./views.ts";

export interface Resolution extends Person {
  readonly state: "succeeded" | "failed";
  /** Resolve an action whose lease has not run out, because its process is known to be dead. */
  readonly force?: boolean;
}

/** Live actions, and compensations, that have not reported how they ended: `running` or `unknown`. Oldest first. */
export function listUnsettled(ledger: Ledger, agent: string, limit: number): Promise<ActionView[]> {
  return ledger.read(function* () {
    const at = yield* now();
    return (yield* awaitingActions(ledger, agent, "ending", limit)).map((found) => actionView(found, at));
  });
}

/** Records what a person found in the system of record. Only `failed` lets the action be tried again. */
export function resolve(
  ledger: Ledger,
  agent: string,
  id: string,
  { state, force, ...person }: Resolution,
): Promise<ActionView> {
  return changeRun(ledger, agent, id, function* (stream) {
    const at = yield* now();
    const action = findAction(stream.state, id);
    const isUndo = action.undo === "running" || action.undo === "unknown";
    const current = isUndo ? action.undo : action.claim && stateAt(action, at);
    if (current === "running" && !force) {
      const until = isUndo ? "" : ` until ${iso(action.dueAt)}`;
      throw refused(
        `${isUndo ? "the undo of " : ""}action ${id} may still be running${until}`,
        "if you know that its process is dead, add --force",
      );
    }
    if (current !== "running" && current !== "unknown")
      throw refused(`action ${id} is not a live action whose ending is unknown`);
    yield* stream.append([{ type: isUndo ? "undo" : "resolved", action: action.number, state, ...doneBy(person) }]);
    return actionView({ run: stream.state, action }, at);
  });
}
