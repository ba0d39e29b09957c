import { setImmediate } from "node:timers";
import type { ControlStream } from "../../ledger/streams/control.ts";
import { type CaseStep, commitSteps } from "./steps.ts";

/** More would hold the agent's lock, and so a kill, for longer, and gain little. */
const MOST_IN_A_TRANSACTION = 128;
/** A transaction that takes longer is stuck on a lock or a connection, and other cases stop waiting for it. */
const SLOW_MS = 250;

interface Queued {
  readonly step: CaseStep<unknown>;
  readonly resolve: (value: unknown) => void;
  readonly reject: (reason: unknown) => void;
}

const QUEUES = new WeakMap<ControlStream, StepQueue>();

/** Takes a step, in one transaction with any steps of the agent's other cases that are ready at the same time. */
export function takeStep<T>(step: CaseStep<T>): Promise<T> {
  const { control } = step.deployment;
  const queue = QUEUES.get(control) ?? new StepQueue();
  QUEUES.set(control, queue);
  return new Promise((resolve, reject) => queue.add({ step, resolve: resolve as Queued["resolve"], reject }));
}

/** Steps that arrive while a transaction is open go in the next. Those of one case are taken in order, one at a time. */
class StepQueue {
  /** By case: the steps that wait behind one that is ready or being taken. */
  readonly #behind = new Map<string, Queued[]>();
  readonly #ready = new Set<Queued>();
  /** The transaction that the ready steps wait for. */
  #open: object | undefined;
  #isScheduled = false;
  #patience: NodeJS.Timeout | undefined;

  add(queued: Queued): void {
    const behind = this.#behind.get(queued.step.case);
    if (behind) return void behind.push(queued);
    this.#behind.set(queued.step.case, []);
    this.#ready.add(queued);
    this.#schedule();
  }

  #schedule(): void {
    const [first] = this.#ready;
    if (!first || this.#isScheduled) return;
    if (this.#open) {
      this.#patience ??= setTimeout(() => this.#stopWaiting(), SLOW_MS);
      return;
    }
    this.#isScheduled = true;
    // A sync to disk costs far more than a turn of the event loop, in which other requests may arrive to share it.
    const defer = first.step.durable ? setImmediate : queueMicrotask;
    defer(() => void this.#commit());
  }

  #stopWaiting(): void {
    clearTimeout(this.#patience);
    this.#patience = undefined;
    this.#open = undefined;
    this.#schedule();
  }

  async #commit(): Promise<void> {
    const group = this.#takeGroup();
    this.#isScheduled = false;
    this.#open = group;
    this.#schedule();
    const results = await commitSteps(group.map(({ step }) => step));
    for (const [index, { step, resolve, reject }] of group.entries()) {
      const result = results[index];
      if (result?.status === "fulfilled") resolve(result.value);
      else reject(result?.reason);
      const next = this.#behind.get(step.case)?.shift();
      if (next) this.#ready.add(next);
      else this.#behind.delete(step.case);
    }
    if (this.#open === group) this.#stopWaiting();
    else this.#schedule();
  }

  #takeGroup(): Queued[] {
    const group: Queued[] = [];
    for (const queued of this.#ready) {
      const { spec, release } = queued.step.deployment;
      const first = (group[0] ?? queued).step.deployment;
      if (spec !== first.spec || release.id !== first.release.id) continue;
      this.#ready.delete(queued);
      if (group.push(queued) === MOST_IN_A_TRANSACTION) break;
    }
    return group;
  }
}
