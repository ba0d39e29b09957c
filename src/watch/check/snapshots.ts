import { setImmediate } from "node:timers/promises";
import type { Expectation } from "../../findings/intent/intent.ts";
import type { SnapshotId } from "../../findings/records.ts";
import type { SystemOfRecord } from "../systems/system.ts";

/** Takes snapshots of a system one at a time, so that each sees all that the one before it saw. */
export class SnapshotQueue {
  readonly #system: SystemOfRecord;
  #latest: SnapshotId = 0;
  #queue: Promise<unknown> = Promise.resolve();
  #nextBaseline: Promise<SnapshotId> | undefined;
  #isNextBoundary = false;

  constructor(system: SystemOfRecord) {
    this.#system = system;
  }

  /** The last snapshot that has begun. */
  get latest(): SnapshotId {
    return this.#latest;
  }

  /** A snapshot that begins after this call. Writes that arrive together share one. */
  takeBaseline(isBoundary = false): Promise<SnapshotId> {
    this.#isNextBoundary ||= isBoundary;
    this.#nextBaseline ??= this.#enqueue(async () => {
      await setImmediate();
      const isBoundaryWanted = this.#isNextBoundary;
      this.#nextBaseline = undefined;
      this.#isNextBoundary = false;
      const snapshotId = ++this.#latest;
      await this.#system.takeBaseline(snapshotId, isBoundaryWanted);
      return snapshotId;
    });
    return this.#nextBaseline;
  }

  /** A snapshot that ends windows. If it fails it still has an id, and those windows end in doubt. */
  takeCutoff(open: readonly Expectation[]): Promise<{ snapshotId: SnapshotId; failure?: unknown }> {
    return this.#enqueue(async () => {
      const snapshotId = ++this.#latest;
      try {
        await this.#system.takeCutoff(snapshotId, open);
        return { snapshotId };
      } catch (failure) {
        return { snapshotId, failure };
      }
    });
  }

  /** Tells the system that it is idle, if it still is once every queued snapshot has been taken. */
  async idle(isIdle: () => boolean): Promise<void> {
    await this.#enqueue(async () => isIdle() && this.#system.idle());
  }

  #enqueue<T>(take: () => Promise<T>): Promise<T> {
    const taken = this.#queue.then(take);
    this.#queue = taken.catch(() => {});
    return taken;
  }
}
