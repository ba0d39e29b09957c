import { setImmediate } from "node:timers/promises";
import type { Expected, Mark } from "../findings/facts.ts";
import type { System } from "./system.ts";

/** Takes looks at a system one at a time, so that each sees all that the one before it saw. */
export class Looks {
  readonly #system: System;
  #latest: Mark = 0;
  #turn: Promise<unknown> = Promise.resolve();
  #nextPin: Promise<Mark> | undefined;
  #isNextSharp = false;

  constructor(system: System) {
    this.#system = system;
  }

  /** The last look that has begun. */
  get latest(): Mark {
    return this.#latest;
  }

  /** A look that begins after this call. Writes that arrive together share one. */
  pin(isSharp = false): Promise<Mark> {
    this.#isNextSharp ||= isSharp;
    this.#nextPin ??= this.#inTurn(async () => {
      await setImmediate();
      const isWantedSharp = this.#isNextSharp;
      this.#nextPin = undefined;
      this.#isNextSharp = false;
      const mark = ++this.#latest;
      await this.#system.pin(mark, isWantedSharp);
      return mark;
    });
    return this.#nextPin;
  }

  /** A look that ends windows. One that fails still has a mark, at which they end in doubt. */
  cut(open: readonly Expected[]): Promise<{ mark: Mark; failure?: unknown }> {
    return this.#inTurn(async () => {
      const mark = ++this.#latest;
      try {
        await this.#system.cut(mark, open);
        return { mark };
      } catch (failure) {
        return { mark, failure };
      }
    });
  }

  /** Lets the system rest, if it is still idle once every look that was asked for has been taken. */
  async rest(isIdle: () => boolean): Promise<void> {
    await this.#inTurn(async () => isIdle() && this.#system.rest());
  }

  #inTurn<T>(look: () => Promise<T>): Promise<T> {
    const taken = this.#turn.then(look);
    this.#turn = taken.catch(() => {});
    return taken;
  }
}
