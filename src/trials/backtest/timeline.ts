import type { Action, RunEvidence } from "../../base/records.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { EVIDENCE_PAGE, loadEvidence, type RunKey } from "../../ledger/queries/evidence.ts";
import { runsOfRelease } from "../../ledger/queries/runs.ts";
import type { RecordedRelease } from "../recordings.ts";

const KEYS_PAGE = 10_000;

interface Timed<Opened> {
  readonly opened: Opened;
  readonly action: Action;
  /** Never earlier than the action before it in its run, even if the clock stepped back. */
  readonly at: number;
}

/**
 * Every action of a release in time order, across its runs, with what `open` made of its run. Memory holds the runs'
 * ids, and only those runs that are under way at one time.
 */
export async function* timeline<Opened>(
  ledger: Ledger,
  source: RecordedRelease,
  open: (evidence: RunEvidence) => Opened,
): AsyncGenerator<Timed<Opened>> {
  const keys = await runsByStart(ledger, source);
  const waiting: Timed<Opened>[] = [];
  for (let from = 0; from < keys.length; from += EVIDENCE_PAGE) {
    const page = keys.slice(from, from + EVIDENCE_PAGE);
    for (const evidence of await ledger.read(() => loadEvidence(ledger, source.agent, page))) {
      const opened = open(evidence);
      let { at } = evidence.run;
      for (const action of evidence.run.actions) {
        at = Math.max(at, action.at);
        waiting.push({ opened, action, at });
      }
    }
    const nextStart = keys[from + EVIDENCE_PAGE]?.at ?? Number.POSITIVE_INFINITY;
    waiting.sort((a, b) => a.at - b.at);
    yield* waiting.splice(0, waiting.findLastIndex(({ at }) => at <= nextStart) + 1);
  }
}

/** An imported run's id tells when it was imported, and not when it happened. */
async function runsByStart(ledger: Ledger, { agent, release }: RecordedRelease): Promise<(RunKey & { at: number })[]> {
  const keys: (RunKey & { at: number })[] = [];
  for (;;) {
    const page = await ledger.read(() => runsOfRelease(agent, release, keys.at(-1)?.id ?? "", KEYS_PAGE));
    for (const { id, case_id, mode, at } of page) keys.push({ id, case_id, mode, at });
    if (page.length < KEYS_PAGE) return keys.sort((a, b) => a.at - b.at);
  }
}
