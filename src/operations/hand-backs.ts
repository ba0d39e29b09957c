import type { Action, HandBack, Run } from "../base/records.ts";
import { sweep } from "../gate/hand-back.ts";
import { wasRefused } from "../gate/refusal.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { loadRuns, queuedRuns } from "../ledger/runs.ts";
import { now } from "../ledger/store.ts";
import { changeRun, doneBy, type Person } from "./change-run.ts";
import { refused } from "./control.ts";
import { type ActionView, actionView, iso } from "./views.ts";

export interface HandBackView {
  /** The run's id. */
  readonly id: string;
  readonly case: string;
  readonly release: string;
  readonly at: string;
  readonly cause: string;
  readonly error?: string;
  /** The blocked call that ended the run, if one did. It names the rule or tripwire, and gives the reason. */
  readonly blocked?: ActionView;
  /** What the agent did, or may have done, before it stopped. Whoever takes the case must not do it again. */
  readonly actions: readonly ActionView[];
  readonly acknowledged_by?: string;
}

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
    if (!handBack) throw refused(`run ${id} was not handed back`);
    if (handBack.acknowledgedBy !== undefined)
      throw refused(`${handBack.acknowledgedBy} has already taken case \`${stream.state.case}\``);
    yield* stream.append([{ type: "acknowledged", ...doneBy(person) }]);
    return handBackView(stream.state, { ...handBack, acknowledgedBy: person.by }, yield* now());
  });
}

function handBackView(run: Run, handBack: HandBack, now: number): HandBackView {
  const { at, cause, acknowledgedBy } = handBack;
  const blocked = endingBlock(run, handBack);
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

/** A halt hands its run back in the same step. Any other block does so later, if the agent lets the refusal out. */
function endingBlock({ actions, error }: Run, handBack: HandBack): Action | undefined {
  const blocked = actions.filter(({ verdict, at }) => verdict === "blocked" && at <= handBack.at);
  return handBack.cause === "errored"
    ? blocked.findLast(({ tool }) => error?.includes(wasRefused(tool)))
    : blocked.find(({ code, at }) => code === handBack.cause && at === handBack.at);
}
