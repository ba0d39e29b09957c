import type { Ledger } from "../ledger.ts";
import { Stream, type StreamKind } from "../log/stream.ts";

/** From this event on, the runs and decisions that an import staged count. */
export interface Published {
  readonly type: "published";
  readonly id: string;
  readonly records: number;
}

/** One stream for each agent. Its state is the ids of the imports that were published. */
export const IMPORTS: StreamKind<Set<string>, Published> = {
  prefix: "imports",
  initial: () => new Set(),
  apply(published, { id }) {
    published.add(id);
    return [];
  },
};

export function importStream(ledger: Ledger, agent: string): Stream<Set<string>, Published> {
  return new Stream(ledger.id, IMPORTS, agent);
}
