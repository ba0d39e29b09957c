import { rmSync, statSync, writeFileSync } from "node:fs";

const LOOK_EVERY_MS = 5;
const RENEW_AFTER_MS = 500;
/** A waiter that died or froze holds others up for this long, which is well within their patience. */
const EXPIRE_AFTER_MS = 5_000;

/**
 * SQLite has no queue: the lock goes to whoever asks next. So an urgent writer that must wait keeps a file fresh beside the
 * ledger, and other writers stand back while it is.
 */
export class UrgentMarker {
  readonly #path: string;
  #waiters = 0;
  #clearAt = Number.NEGATIVE_INFINITY;

  constructor(ledgerPath: string) {
    this.#path = `${ledgerPath}-urgent`;
  }

  get isSet(): boolean {
    return this.#age() < EXPIRE_AFTER_MS;
  }

  /** For writers that admit nothing, and so only have to make way. A look costs a tenth of their transaction. */
  get wasSetJustNow(): boolean {
    const now = performance.now();
    if (now - this.#clearAt < LOOK_EVERY_MS) return false;
    if (this.isSet) return true;
    this.#clearAt = now;
    return false;
  }

  enter(): void {
    this.#waiters += 1;
  }

  renew(): void {
    if (this.#age() > RENEW_AFTER_MS) ignoringFailure(() => writeFileSync(this.#path, ""));
  }

  leave(): void {
    this.#waiters -= 1;
    if (this.#waiters === 0) ignoringFailure(() => rmSync(this.#path, { force: true }));
  }

  /** The distance either way, so that a clock that was set back cannot keep a marker fresh. */
  #age(): number {
    const file = statSync(this.#path, { throwIfNoEntry: false });
    return file ? Math.abs(Date.now() - file.mtimeMs) : Number.POSITIVE_INFINITY;
  }
}

function ignoringFailure(change: () => void): void {
  try {
    change();
  } catch {
    // A writer that may not change the folder still takes its turn among the others.
  }
}
