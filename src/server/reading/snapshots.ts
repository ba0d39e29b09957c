import { setTimeout as sleep } from "node:timers/promises";
import { ShadowgateError } from "../../base/errors.ts";
import type { AgentSpec } from "../../base/spec.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { readControl } from "../../operations/control.ts";
import { chooseRelease } from "../../rollout/releases.ts";
import type { Thread } from "../thread.ts";
import type { Snapshot } from "./snapshot.ts";

/** A release that is read this quickly is read again for each request. */
const QUICK_MS = 150;
/** The longest that a request waits for a reading. */
const WAIT_MS = 2_000;
/** A slower release is left alone for this many times as long as its reading took. */
const REST = 3;

interface Kept {
  /** How the last reading ended. A failure replaces a snapshot, so that old figures never pass for current ones. */
  last?: PromiseSettledResult<Snapshot>;
  tookMs: number;
  endedAt: number;
  reading?: Promise<void>;
}

/** The latest snapshot of each release that someone is looking at. Nothing is read while nobody asks. */
export class Snapshots {
  readonly #ledger: Ledger;
  readonly #thread: Thread;
  readonly #kept = new Map<string, Kept>();

  constructor(ledger: Ledger, thread: Thread) {
    this.#ledger = ledger;
    this.#thread = thread;
  }

  async latest(spec: AgentSpec, wanted: string | undefined): Promise<Snapshot> {
    const release = chooseRelease(await readControl(this.#ledger, spec.name), wanted).id;
    const key = `${spec.name}/${release}`;
    const kept = this.#kept.get(key) ?? { tookMs: 0, endedAt: 0 };
    this.#kept.set(key, kept);

    const isQuick = kept.tookMs < QUICK_MS;
    if (isQuick || performance.now() - kept.endedAt > REST * kept.tookMs)
      kept.reading ??= this.#read(kept, spec.name, release);
    if (isQuick) await Promise.race([kept.reading, sleep(WAIT_MS, undefined, { ref: false })]);
    if (!kept.last) throw new ShadowgateError("in_progress", "the release's runs are still being read: ask again soon");
    if (kept.last.status === "rejected") throw kept.last.reason;
    return kept.last.value;
  }

  async #read(kept: Kept, agent: string, release: string): Promise<void> {
    const began = performance.now();
    [kept.last] = await Promise.allSettled([this.#thread.run("snapshot", { agent, release })]);
    kept.endedAt = performance.now();
    kept.tookMs = kept.endedAt - began;
    kept.reading = undefined;
  }
}
