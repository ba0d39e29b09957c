import { checkId } from "../base/id.ts";
import { caseAccess } from "../ledger/access.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { refresh } from "../ledger/log/stream.ts";
import { findRun } from "../ledger/queries/runs.ts";
import type { Work } from "../ledger/stores/store.ts";
import type { RunStream } from "../ledger/streams/run.ts";

const NOTE_LENGTH = 10_000;

/** Who did something, for the record. */
export interface Person {
  readonly by: string;
  readonly note?: string;
}

/** A person's part in an event. The note is a payload, so `erase` removes it. */
export function doneBy({ by, note }: Person): { by: string; payload?: { note: string } } {
  return { by: checkId(by, "the person's name"), payload: note ? { note: note.slice(0, NOTE_LENGTH) } : undefined };
}

/** Changes the run that a run's or an action's id names, durably and under its case's lock. It works while killed. */
export async function changeRun<T>(
  ledger: Ledger,
  agent: string,
  id: string,
  change: (run: RunStream) => Work<T>,
): Promise<T> {
  const run = await ledger.read(() => findRun(ledger, agent, id));
  return ledger.transact(caseAccess(agent, run.state.case, true), function* () {
    yield* refresh(run);
    return yield* change(run);
  });
}
