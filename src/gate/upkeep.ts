import { messageOf } from "../base/errors.ts";
import type { AgentSpec } from "../base/spec.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { sweep } from "./hand-back.ts";
import { sendNotices } from "./notify.ts";

const EVERY_MS = 10_000;

/**
 * The chores that a long-lived process does for an agent, beside its actions and never in their path: handing back the
 * runs of processes that died, and sending notices. Any number of processes may do them at once.
 */
export class Upkeep {
  readonly #ledger: Ledger;
  readonly #spec: AgentSpec;
  readonly #onProblem: (problem: string) => void;
  readonly #timer: NodeJS.Timeout;
  #rounds: Promise<void> = Promise.resolve();
  #isQueued = false;

  constructor(ledger: Ledger, spec: AgentSpec, onProblem: (problem: string) => void) {
    this.#ledger = ledger;
    this.#spec = spec;
    this.#onProblem = onProblem;
    this.#timer = setInterval(() => this.soon(), EVERY_MS).unref();
  }

  /** Asks for a round now, without waiting for it. */
  soon(): void {
    if (this.#isQueued) return;
    this.#isQueued = true;
    this.#rounds = this.#rounds.then(() => this.#round());
  }

  /** Waits for the rounds already asked for. */
  stop(): Promise<void> {
    clearInterval(this.#timer);
    return this.#rounds;
  }

  async #round(): Promise<void> {
    this.#isQueued = false;
    const { name, notify } = this.#spec;
    try {
      await sweep(this.#ledger, name);
      const [failure] = await sendNotices(this.#ledger, name, notify);
      if (failure) this.#onProblem(`the webhook of \`${name}\` failed, and will be tried again: ${failure}`);
    } catch (error) {
      this.#onProblem(messageOf(error));
    }
  }
}
