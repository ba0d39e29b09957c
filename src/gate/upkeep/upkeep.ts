import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../base/errors.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { authorityAccess } from "../../ledger/access.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { refresh } from "../../ledger/log/stream.ts";
import { witnessNewest } from "../../ledger/log/witness.ts";
import { clearAbandonedImports } from "../../ledger/maintenance/imports.ts";
import { together } from "../../ledger/stores/store.ts";
import { type ControlStream, controlStream } from "../../ledger/streams/control.ts";
import { sweep } from "../run/hand-back.ts";
import { checkSecret, countdown, sendNotices, WEBHOOK_TIMEOUT_MS } from "./notify.ts";

const EVERY_MS = 10_000;
/** How long a start waits for the first round. A process that is frozen or exits after its case gets no other. */
const FIRST_ROUND_MS = 1_000;
/** Past the webhook's time, for the ledger to record what was sent. */
const RECORDING_MS = 1_000;

/** Those that have not been stopped, and so take their last round when the process runs out of work. */
const unstopped = new Set<Upkeep>();

process.on("beforeExit", () => {
  for (const upkeep of unstopped) upkeep.beforeExit();
});

/**
 * The chores that a process does for an agent, beside its actions and never in their path: handing back the runs of
 * processes that died, and sending notices. There is a round at the start, at the end and every few seconds between, so
 * a process of any length does them. Any number of processes may do them at once.
 */
export class Upkeep {
  /** The first round has ended, or has had its time. */
  readonly started: Promise<void>;
  readonly #ledger: Ledger;
  readonly #spec: AgentSpec;
  readonly #onProblem: (problem: string) => void;
  readonly #control: ControlStream;
  readonly #timer: NodeJS.Timeout;
  #rounds: Promise<void> = Promise.resolve();
  #isQueued = false;
  /** Set once the process is ending: what is left of the time for sending. */
  #timeLeft: (() => number) | undefined;
  #stopped: Promise<void> | undefined;
  #isOver = false;

  constructor(ledger: Ledger, spec: AgentSpec, onProblem: (problem: string) => void) {
    checkSecret(spec.notify);
    this.#ledger = ledger;
    this.#spec = spec;
    this.#onProblem = onProblem;
    this.#control = controlStream(ledger, spec.name);
    this.#timer = setInterval(() => this.soon(), EVERY_MS).unref();
    unstopped.add(this);
    this.soon();
    this.started = within(FIRST_ROUND_MS, this.#rounds);
  }

  /** Asks for a round now, without waiting for it. */
  soon(): void {
    if (this.#isQueued || this.#stopped) return;
    this.#isQueued = true;
    this.#rounds = this.#rounds.then(() => this.#round());
  }

  /** The process may yet be given more work, so the timer goes on. */
  beforeExit(): void {
    unstopped.delete(this);
    this.soon();
  }

  /** Takes a last round, and waits for it a bounded time. What it leaves undone falls to the next process. */
  stop(): Promise<void> {
    clearInterval(this.#timer);
    unstopped.delete(this);
    this.#timeLeft ??= countdown(WEBHOOK_TIMEOUT_MS);
    this.soon();
    return (this.#stopped ??= within(WEBHOOK_TIMEOUT_MS + RECORDING_MS, this.#rounds).then(() => {
      this.#isOver = true;
    }));
  }

  async #round(): Promise<void> {
    this.#isQueued = false;
    const { name, notify } = this.#spec;
    // Any step notices a ledger that was rolled back. This one is for a process that is idle or ending, or that only
    // sees other processes work.
    await this.#ledger
      .transact(authorityAccess(name), () => together(refresh(this.#control), witnessNewest(name)))
      .catch(() => undefined);
    // A run that cannot be handed back must not keep a kill from being told.
    await sweep(this.#ledger, name).catch((error: unknown) => this.#report(messageOf(error)));
    const ownTime = countdown(EVERY_MS);
    try {
      const [failure] = await sendNotices(this.#ledger, name, notify, () => (this.#timeLeft ?? ownTime)());
      if (failure) this.#report(`the webhook of \`${name}\` failed, and will be tried again: ${failure}`);
    } catch (error) {
      this.#report(messageOf(error));
    }
    // What a dead import left may be personal. A few batches a round keep a large one from holding up this process.
    await clearAbandonedImports(this.#ledger, name, { batches: 10 }).catch((error: unknown) =>
      this.#report(messageOf(error)),
    );
  }

  /** A round that outlasts `stop` fails only because the ledger has been closed. */
  #report(problem: string): void {
    if (!this.#isOver) this.#onProblem(problem);
  }
}

/** Waits for work, but no longer than this. */
async function within(ms: number, work: Promise<void>): Promise<void> {
  const done = new AbortController();
  await Promise.race([work, sleep(ms, undefined, { signal: done.signal })]);
  done.abort();
}
