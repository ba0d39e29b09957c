import { parseLoopback } from "../base/address.ts";
import type { WatchSpec } from "../config/watch.ts";
import { Checker } from "./checker.ts";
import { Drafter } from "./drafter.ts";
import type { Tap } from "./http/connection.ts";
import { overridesOf } from "./http/override.ts";
import { startRelay } from "./http/relay.ts";
import { Journal, type JournalOptions } from "./journal.ts";
import { type OpenSystem, openSystem } from "./open-system.ts";
import { settingsOf } from "./settings.ts";
import type { Protocol } from "./system.ts";

const READS = new Set(["GET", "HEAD", "OPTIONS", "TRACE"]);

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
  stop(): Promise<Stopped>;
}

export interface Stopped {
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
  const relay = await startRelay({ listen, upstream, host, patienceMs: holdMs, tap, warn }).catch(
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

function tapOf(checker: Checker, protocol: Protocol): Tap {
  return {
    request(head) {
      const overrides = overridesOf(head);
      // A service may heed an override or not, so a request is a read only if it is one either way.
      const isRead = [head.method, ...overrides].every((one) => READS.has(one) || protocol.isRead(one, head.target));
      return isRead ? undefined : checker.begin({ ...head, method: overrides[0] ?? head.method });
    },
    unreadable(raw) {
      // Only what is plainly a request line is recorded. Other bytes could be the middle of a secret.
      const text = raw.toString("latin1", 0, 2_000);
      const [, method = "?", target = ""] = /^([A-Z]{3,16}) (\S+) [^\r\n]*HTTP\//.exec(text) ?? [];
      const key = /\r\nidempotency-key:[^\r\n]*/i.exec(text)?.[0] ?? "";
      return checker.begin({ text: `${key}\r\n\r\n`, method, target, status: 0 });
    },
  };
}
