import type { HandBack, Run } from "../base/records.ts";
import { sweep } from "../gate/run/hand-back.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { loadRuns, queuedRuns } from "../ledger/queries/runs.ts";
import { now } from "../ledger/stores/store.ts";
import { changeRun, doneBy, type Person } from "./change-run.ts";
import { refused } from "./control.ts";
import type { HandBackView } from "./schemas.ts";
import { actionView, iso } from "./views.ts";

/** Live cases that are back with people, and that nobody has acknowledged. Oldest first. */
export async function listHandBacks(ledger: Ledger, agent: string, limit: number): Promise<HandBackView[]> {
  await sweep(ledger, agent);
  return ledger.read(function* () {
    const at = yield* now();
    const runs = yield* loadRuns(
      ledger,
      (yield* queuedRuns(agent, limit)).map(({ id }) => id),
    );
    return runs.flatMap(({ state }) => (state.handBack ? [handBackView(state, state.handBack, at)] : []));
  });
}

/** Takes a hand-back off the queue. Only one person can, so two never pick up the same case. */
export function acknowledge(ledger: Ledger, agent: string, id: string, person: Person): Promise<HandBackView> {
  return changeRun(ledger, agent, id, function* (stream) {
    const { handBack } = stream.state;
    if (!handBack || stream.state.status !== "handed_back") throw refused(`run ${id} was not handed back`);
    if (handBack.acknowledgedBy !== undefined)
      throw refused(`${handBack.acknowledgedBy} has already taken case \`${stream.state.case}\``);
    yield* stream.append([{ type: "acknowledged", ...doneBy(person) }]);
    return handBackView(stream.state, { ...handBack, acknowledgedBy: person.by }, yield* now());
  });
}

function handBackView(run: Run, handBack: HandBack, now: number): HandBackView {
  const { at, cause, acknowledgedBy } = handBack;
  const blocked = handBack.blocked === undefined ? undefined : run.actions[handBack.blocked - 1];
  const actions = run.actions
    .filter(({ effect, verdict, state }) => effect !== "read" && verdict === "allowed" && state !== "failed")
    .map((action) => actionView({ run, action }, now));
  return {
    id: run.id,
    case: run.case,
    release: run.release,
    at: iso(at),
    cause,
    error: run.error,
    blocked: blocked && actionView({ run, action: blocked }, now),
    actions,
    acknowledged_by: acknowledgedBy,
  };
}
