import { setTimeout as sleep } from "node:timers/promises";
import { authorityAccess } from "../../ledger/access.ts";
import { findAction, findRun, runsOfCase } from "../../ledger/queries/runs.ts";
import { effectOf, type Halt, switchedOff, unlock } from "../../rollout/authority.ts";
import { loadReleaseState } from "../deployment.ts";
import type { Attempt } from "../run/attempt.ts";
import { HANDED_BACK } from "./decide.ts";

const APPROVAL_POLL_MS = 500;

/** What now stops an admitted action that has paused part way, if anything does. */
export function haltOf({ deployment, run: { id } }: Attempt, tool: string): Promise<Halt | undefined> {
  const { ledger, spec } = deployment;
  return ledger.transact(authorityAccess(spec.name), function* () {
    const releaseState = yield* loadReleaseState(deployment);
    const { handBack, terms } = (yield* findRun(ledger, spec.name, id)).state;
    const lock =
      terms && effectOf(releaseState, tool) !== "read" ? unlock(releaseState, terms.bucket, tool) : undefined;
    return switchedOff(releaseState) ?? (handBack && HANDED_BACK) ?? (lock && "code" in lock ? lock : undefined);
  });
}

/** Waits until a pending call is no longer waiting for a person, and says false if the signal aborts first. */
export async function untilAnswered({ deployment }: Attempt, action: string, signal: AbortSignal): Promise<boolean> {
  const { ledger, spec } = deployment;
  while (await sleep(APPROVAL_POLL_MS, true, { signal }).catch(() => false)) {
    const { state } = await ledger.read(() => findRun(ledger, spec.name, action));
    if (state.handBack || findAction(state, action).approval?.status !== "waiting") return true;
  }
  return false;
}

/** Whether any release has had this run's case live. */
export async function hasBeenLive({ deployment: { ledger, spec }, run }: Attempt): Promise<boolean> {
  return (await ledger.read(() => runsOfCase(spec.name, run.case))).some(({ mode }) => mode === "live");
}
