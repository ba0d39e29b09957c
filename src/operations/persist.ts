import { setTimeout as sleep } from "node:timers/promises";
import type { ShadowgateError } from "../base/errors.ts";
import { type Access, DEFAULT_SILENCE } from "../ledger/stores/store.ts";
import { Outage } from "../ledger/stores/unavailable.ts";

const PAUSE_MS = 200;
const LONGEST_SILENCE = 120_000;

export interface Persistence {
  /** No attempt begins after this moment of `performance.now()`. */
  readonly deadline: number;
  readonly signal?: AbortSignal;
  readonly onOutage?: (error: ShadowgateError) => void;
}

export function persistFor(ms: number): Persistence {
  return { deadline: performance.now() + ms };
}

/**
 * Tries again for as long as the ledger fails in a way that may pass. `attempt` is given urgent access, with no locks.
 * Each attempt waits longer for an answer than the last, so that a slow server or a busy pooler is reached in the end.
 */
export async function persist<T>(
  { deadline, signal, onOutage }: Persistence,
  attempt: (access: Access) => Promise<T>,
): Promise<T> {
  const began = performance.now();
  for (;;) {
    const now = performance.now();
    const silence = Math.min(Math.max(DEFAULT_SILENCE, Math.round((now - began) / 3)), LONGEST_SILENCE);
    try {
      return await attempt({ locks: [], urgent: true, patience: deadline - now, silence });
    } catch (error) {
      if (!(error instanceof Outage) || signal?.aborted || performance.now() + PAUSE_MS > deadline) throw error;
      onOutage?.(error);
      await sleep(PAUSE_MS);
    }
  }
}
