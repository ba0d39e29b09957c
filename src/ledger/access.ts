import type { Access, Lock } from "./stores/store.ts";

// Who waits for whom. SQLite has one writer at a time, so there only `durable` and `patience` matter.

export interface LedgerAccess extends Access {
  /** The agent whose step this is. It is killed first if the ledger turns out to have been rolled back. */
  readonly agent?: string;
}

export function agentLock(agent: string, shared = false): Lock {
  return { name: `agent/${agent}`, shared };
}

/** Changes of authority and live claims: one at a time for an agent, and synced to disk. */
export function agentAccess(agent: string): LedgerAccess {
  return { agent, locks: [agentLock(agent)], durable: true };
}

/** Reading an agent's authority: it waits for a kill in progress, and for nothing else. */
export function authorityAccess(agent: string): LedgerAccess {
  return { agent, locks: [agentLock(agent, true)] };
}

/** Any other change of a case. Different cases do not wait for each other, and a kill waits for all of them. */
export function caseAccess(agent: string, caseId: string, durable: boolean): LedgerAccess {
  return casesAccess(agent, [caseId], { durable, claims: false });
}

/** Steps of several cases. Locks are taken in one order, so that no two transactions wait for each other. */
export function casesAccess(
  agent: string,
  cases: readonly string[],
  { durable, claims }: { readonly durable: boolean; readonly claims: boolean },
): LedgerAccess {
  if (claims) return agentAccess(agent);
  const locks = cases.toSorted().map((id) => ({ name: `case/${agent}/${id}` }));
  // A step that is not synced admits nothing and assigns nothing, so it need not look for a rollback.
  return { agent: durable ? agent : undefined, locks: [agentLock(agent, true), ...locks], durable };
}

/** A stream that belongs to no case, or a long job that must not hold up a kill. */
export function namedAccess(name: string, durable: boolean): Access {
  return { locks: [{ name }], durable };
}
