import { setTimeout as sleep } from "node:timers/promises";
import type { ShadowgateError } from "../base/errors.ts";
import type { Access } from "../ledger/store.ts";
import { Outage } from "../ledger/stores/unavailable.ts";

const PAUSE_MS = 200;

/** For what a kill must read on its way. */
export const URGENT_READ: Access = { locks: [], urgent: true };

export interface Persistence {
  /** No attempt begins after this moment of `performance.now()`. */
  readonly deadline: number;
  readonly signal?: AbortSignal;
  readonly onOutage?: (error: ShadowgateError) => void;
}

export function persistFor(ms: number): Persistence {
  return { deadline: performance.now() + ms };
}

/** Tries again for as long as the ledger fails in a way that may pass. `attempt` is told how much time is left. */
export async function persist<T>(
  { deadline, signal, onOutage }: Persistence,
  attempt: (patience: number) => Promise<T>,
): Promise<T> {
  for (;;) {
    try {
      return await attempt(deadline - performance.now());
    } catch (error) {
      if (!(error instanceof Outage) || signal?.aborted || performance.now() + PAUSE_MS > deadline) throw error;
      onOutage?.(error);
      await sleep(PAUSE_MS);
    }
  }
}
