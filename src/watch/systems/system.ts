import type { Expectation, Intent } from "../../findings/intent/intent.ts";
import type { ServiceResponse, WriteRequest } from "../../findings/intent/request.ts";
import type { Gap, Lookup, RecordChange, SnapshotId, SnapshotRange } from "../../findings/records.ts";

/** What happened between two cutoffs. The changes of one record are in the order in which they were made. */
export interface ChangeSet {
  readonly changes: readonly RecordChange[];
  readonly gaps: readonly Gap[];
}

/**
 * What `watch` needs of a system of record. An implementation only reads, and never judges. A SQL database implements
 * `SqlDatabase`, which extends this.
 *
 * A baseline is taken before each write is forwarded, and a cutoff at each round of checks. The two are called one at a
 * time, with rising ids. Any other method may run beside them.
 */
export interface SystemOfRecord {
  /** It can attribute changes to the agent long after a write, so a recheck reads its changes too. */
  readonly hasAuditLog?: boolean;
  /** Two changes to one record show as one, unless a baseline with `isBoundary` comes between them. */
  readonly mergesChanges?: boolean;
  /** How many lookups it may be asked for at once. */
  readonly concurrency?: number;
  /** Marks the present state as a baseline. A write waits for this, so it must be quick unless `isBoundary`. */
  takeBaseline(snapshotId: SnapshotId, isBoundary?: boolean): Promise<void>;
  /** Marks the present state as the end of the next change set. `open` is what the writes under way expect. */
  takeCutoff(snapshotId: SnapshotId, open: readonly Expectation[]): Promise<void>;
  /** What changed up to a cutoff, since the one before. */
  changesUpTo(snapshotId: SnapshotId): Promise<ChangeSet>;
  /** The records under an expectation's key, or the one with this id. Nothing if the changes are enough. */
  find(expected: Expectation, id?: string): Promise<Lookup | undefined>;
  /** No write is open, so nothing needs to be kept until the next baseline. */
  idle(): void;
  close(): Promise<void>;
}

/** How a service's requests are to be understood. */
export interface ServiceProtocol {
  /** Reply bodies are needed, because they name the records. */
  readonly readsReplies: boolean;
  isRead(method: string, target: string): boolean;
  /** Reads what must be known before a write is forwarded. The result gives its intent, with or without a reply. */
  plan(request: WriteRequest): Promise<(response?: ServiceResponse) => Intent>;
}

/**
 * When a change happened, among snapshots in rising order. `sees` gives `undefined` where it cannot tell, which widens
 * the range. If even the first snapshot may have seen the change, the range starts at -1.
 */
export function rangeAmong<Snapshot extends { readonly snapshotId: SnapshotId }>(
  snapshots: readonly Snapshot[],
  sees: (snapshot: Snapshot) => boolean | undefined,
): SnapshotRange {
  let to = snapshots.at(-1)?.snapshotId ?? 0;
  const unseen = snapshots.findLast((snapshot) => {
    const isSeen = sees(snapshot);
    if (isSeen) to = snapshot.snapshotId;
    return isSeen === false;
  });
  return { from: unseen?.snapshotId ?? -1, to };
}

/** The net effect of the changes that share a name, such as the steps of one transaction on one row. */
export function netChanges<Step extends RecordChange>(
  changes: readonly Step[],
  nameOf: (change: Step) => string,
): Step[] {
  const wholes = new Map<string, Step>();
  for (const change of changes) {
    const first = wholes.get(nameOf(change));
    wholes.set(nameOf(change), first ? { ...first, after: change.after } : change);
  }
  return [...wholes.values()].filter(({ before, after }) => before ?? after);
}
