import { caseAccess } from "../../ledger/access.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { loadRuns, overdueRuns } from "../../ledger/queries/runs.ts";
import { now, type Work } from "../../ledger/stores/store.ts";
import type { RunStream } from "../../ledger/streams/run.ts";
import { approvalDeadline } from "../../ledger/streams/run-state.ts";

const SWEEP_PAGE = 100;

/** Returns a live case to people, for good. */
export function* handBack(run: RunStream, cause: string, blocked?: number): Work<void> {
  if (run.state.mode === "live" && !run.state.handBack) yield* run.append([{ type: "handed_back", cause, blocked }]);
}

/**
 * Gives a case to people once that is due: its run has handed it off, or outlived its lease or an approval. Every step
 * of a run begins with this.
 */
export function* handBackIfDue(run: RunStream): Work<void> {
  yield* followHandoff(run);
  const { dueAt } = run.state;
  if (dueAt === undefined) return;
  const at = yield* now();
  if (at >= (approvalDeadline(run.state) ?? Number.POSITIVE_INFINITY)) yield* handBack(run, "approval_expired");
  else if (at >= dueAt) yield* handBack(run, "lease_expired");
}

/** Hands back every overdue run of an agent. A process that has died takes no next step, so someone else must look. */
export async function sweep(ledger: Ledger, agent: string): Promise<void> {
  for (let isMore = true; isMore; ) {
    const overdue = await ledger.read(function* () {
      return yield* overdueRuns(agent, yield* now(), SWEEP_PAGE);
    });
    let swept = 0;
    for (const row of overdue) {
      await ledger.transact(caseAccess(agent, row.case_id, true), function* () {
        for (const run of yield* loadRuns(ledger, [row.id])) {
          const before = run.head;
          yield* handBackIfDue(run);
          if (run.head !== before) swept += 1;
        }
      });
    }
    isMore = overdue.length === SWEEP_PAGE && swept > 0;
  }
}

/** A handoff that may or may not have reached anyone is queued like any hand-back, so that someone has the case. */
export function* followHandoff(run: RunStream): Work<void> {
  const { handoffs, handBack: earlier } = run.state;
  if (earlier) return;
  if (handoffs.some(({ state }) => state === "succeeded")) yield* run.append([{ type: "handed_off" }]);
  else if (handoffs.some(({ state }) => state === "unknown")) yield* handBack(run, "handoff_unknown");
}
