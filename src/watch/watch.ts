import { parseLoopback } from "../base/address.ts";
import type { WatchSpec } from "../config/watch.ts";
import { Checker } from "./check/checker.ts";
import { settingsOf } from "./check/settings.ts";
import { tapOf } from "./check/tap.ts";
import { startRelay } from "./relay/relay.ts";
import { Drafter } from "./results/drafter.ts";
import { Journal, type JournalOptions } from "./results/journal.ts";
import { type OpenSystem, openSystem } from "./systems/open.ts";

export interface WatchOptions extends JournalOptions {
  readonly spec: WatchSpec;
  readonly listen: string;
  /** Also learn contracts from the traffic. */
  readonly draft?: boolean;
}

export interface Watch {
  readonly url: string;
  readonly journal: Journal;
  /** Stops listening, judges what is open and lets go of the system. */
  stop(): Promise<WatchResult>;
}

export interface WatchResult {
  /** How many findings the ledger would not take. */
  readonly unsaved: number;
  /** YAML, if a draft was asked for. */
  readonly draft?: string;
}

/** Starts the proxy. `opened` replaces the system that the config names. */
export async function startWatch(options: WatchOptions, opened?: OpenSystem): Promise<Watch> {
  const { spec, listen, warn } = options;
  parseLoopback(listen);
  const { system, protocol } = opened ?? (await openSystem(spec, warn));
  const journal = new Journal(options);
  const drafter = options.draft ? new Drafter(spec) : undefined;
  const checker = new Checker({ settings: settingsOf(spec), system, protocol, journal, observer: drafter });
  const { upstream, host, holdMs } = spec;
  const tap = tapOf(checker, protocol);
  const relay = await startRelay({ listen, upstream, host, headTimeoutMs: holdMs, tap, warn }).catch(
    async (error: unknown) => {
      await system.close();
      throw error;
    },
  );
  return {
    url: relay.url,
    journal,
    async stop() {
      await relay.close();
      await checker.finish();
      await system.close();
      return { unsaved: await journal.flush(), draft: drafter?.yaml() };
    },
  };
}
