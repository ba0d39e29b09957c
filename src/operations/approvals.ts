import { handBackIfDue, sweep } from "../gate/run/hand-back.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { awaitingActions } from "../ledger/queries/actions.ts";
import { findAction } from "../ledger/queries/runs.ts";
import { now } from "../ledger/stores/store.ts";
import { changeRun, doneBy, type Person } from "./change-run.ts";
import { refused } from "./control.ts";
import type { ActionView } from "./schemas.ts";
import { actionView } from "./views.ts";

/** Calls that wait for a person, oldest first. */
export async function listApprovals(ledger: Ledger, agent: string, limit: number): Promise<ActionView[]> {
  await sweep(ledger, agent);
  return ledger.read(function* () {
    const at = yield* now();
    return (yield* awaitingActions(ledger, agent, "approval", limit)).map((found) => actionView(found, at));
  });
}

/** Answers a request. An approval runs nothing: the agent must make the call again, and the gate checks it afresh. */
export function answer(
  ledger: Ledger,
  agent: string,
  id: string,
  approved: boolean,
  person: Person,
): Promise<ActionView> {
  return changeRun(ledger, agent, id, function* (stream) {
    yield* handBackIfDue(stream);
    const run = stream.state;
    const action = findAction(run, id);
    const { approval } = action;
    if (!approval) throw refused(`action ${id} did not ask for approval`);
    if (approval.status === "superseded") {
      throw refused(
        `the call of action ${id} has since changed`,
        "`shadowgate approvals` lists the requests that are open",
      );
    }
    // An approval that is not yet used can still be taken back.
    const isOpen = approval.status === "waiting" || (approval.status === "approved" && !approved);
    if (!isOpen)
      throw refused(
        `action ${id} was already ${approval.status === "rejected" ? "rejected" : "approved"} by ${approval.by}`,
      );
    if (run.handBack)
      throw refused(`case \`${run.case}\` is back with people (${run.handBack.cause}), so its request has lapsed`);
    yield* stream.append([{ type: "answered", action: action.number, approved, ...doneBy(person) }]);
    return actionView({ run, action }, yield* now());
  });
}
