import type { Charge } from "../../rollout/limits.ts";
import type { Ledger } from "../ledger.ts";
import type { Projection } from "../log/projections.ts";
import { type Position, Stream, type StreamKind } from "../log/stream.ts";
import { notice } from "./notice.ts";
import type { Claim, RunEvent } from "./run-events.ts";
import { applyRun } from "./run-fold.ts";
import { emptyRun, type RecordedAction, type RunState } from "./run-state.ts";
import { staleMark } from "./stale-mark.ts";

/** One stream for each run. */
export const RUN: StreamKind<RunState, RunEvent> = {
  prefix: "run",
  initial: emptyRun,
  apply(run, event, position) {
    const { status, dueAt, handler } = run;
    const changed = applyRun(run, event, position.seq, position.at);
    const projections = noticesOf(run, event, position);
    const isRowChanged = ["opened", "imported", "assigned", "handed_off", "acknowledged"].includes(event.type);
    if (isRowChanged || run.status !== status || run.dueAt !== dueAt) projections.push(runRow(run));
    // Readers watch the head of a run that they last saw running, so its steps need no mark. Other releases' runs
    // depend on who has the case, and on how its live run ends.
    const isWatched = status === "running" && event.type !== "opened";
    const affectsOthers = run.handler !== handler || (run.mode === "live" && run.status !== status);
    if (!isWatched || affectsOthers) projections.push(staleMark(run.agent, { case: run.case }, position));
    for (const action of changed) {
      // Settling a read or a simulation changes nothing that can be searched for.
      if (event.type !== "settled" || action.claim) projections.push(actionRow(run, action));
      if (action.claim && (event.type === "called" || action.claim.target))
        projections.push(claimRow(run, action, action.claim));
      for (const charge of action.charges ?? []) projections.push(chargeRow(action, charge));
    }
    return projections;
  },
};

export type RunStream = Stream<RunState, RunEvent>;

export function runStream(ledger: Ledger, id: string): RunStream {
  return new Stream(ledger.id, RUN, id);
}

function runRow(run: RunState): Projection {
  const { id, agent, release, mode, at, status, handler, dueAt, handBack } = run;
  const queuedAt = status === "handed_back" && handBack && handBack.acknowledgedBy === undefined ? handBack.at : null;
  return {
    table: "runs",
    row: {
      id,
      agent,
      release,
      case_id: run.case,
      mode,
      at,
      status,
      handler: handler ?? null,
      due_at: dueAt ?? null,
      queued_at: queuedAt,
    },
  };
}

function actionRow(run: RunState, action: RecordedAction): Projection {
  const { at, number, tool, verdict } = action;
  return {
    table: "actions",
    row: { agent: run.agent, at, run: run.id, number, tool, verdict, awaits: awaitedBy(run, action) },
  };
}

/** What an action waits for: a person's `approval`, or word of its `ending`. */
export type Awaited = "approval" | "ending";

function awaitedBy(run: RunState, { approval, claim, state, undo }: RecordedAction): Awaited | null {
  if (approval?.status === "waiting" && !run.handBack) return "approval";
  return claim && [state, undo].some((step) => step === "running" || step === "unknown") ? "ending" : null;
}

function claimRow({ agent }: RunState, { id, tool, state }: RecordedAction, claim: Claim): Projection {
  const { ordinal, at, epoch } = claim;
  const [target = null, sent_target = null] = state === "failed" ? [] : [claim.target, claim.sentTarget];
  return {
    table: "claims",
    row: { agent, ordinal, action: id, tool, at, epoch, target, sent_target, tally: JSON.stringify(claim.tally) },
  };
}

function chargeRow({ id, state }: RecordedAction, { meter, ordinal, at, amount, total }: Charge): Projection {
  return {
    table: "charges",
    row: { meter, ordinal, at, action: id, amount, total, is_released: Number(state === "failed") },
  };
}

function noticesOf(run: RunState, event: RunEvent, position: Position): Projection[] {
  if (event.type === "handed_back") {
    return [notice("handed_back", run.agent, position, { run: run.id, case: run.case, cause: event.cause })];
  }
  if (event.type !== "called" || event.verdict !== "pending") return [];
  const details = { run: run.id, case: run.case, action: run.actions.at(-1)?.id, tool: event.tool };
  return [notice("approval_requested", run.agent, position, details)];
}
