import { short } from "../base/digest.ts";
import { ShadowgateError } from "../base/errors.ts";
import type { Run, RunEvidence } from "../base/records.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { readEvidence } from "../ledger/queries/evidence.ts";
import { countRuns } from "../ledger/queries/runs.ts";
import { loadControl } from "../ledger/streams/control.ts";
import { chooseRelease } from "../rollout/releases.ts";
import type { Case } from "./cases.ts";
import { type RecordedRead, readsOf } from "./reads.ts";

/** A case as an earlier run recorded it. */
export interface Recording extends Case {
  readonly reads: readonly RecordedRead[];
  readonly evidence: RunEvidence;
}

export interface RecordedRelease {
  readonly agent: string;
  readonly release: string;
  readonly runs: number;
}

/** The release that `wanted` names, or else the newest that has runs: an eval records a release and no run. */
export function recordedRelease(ledger: Ledger, agent: string, wanted?: string): Promise<RecordedRelease> {
  return ledger.read(function* () {
    const control = (yield* loadControl(ledger, agent)).state;
    const counts = new Map((yield* countRuns(agent)).map(({ release, runs }) => [release, runs]));
    const newest = [...control.releases.keys()].findLast((id) => counts.has(id));
    const release = chooseRelease(control, wanted ?? newest).id;
    const runs = counts.get(release);
    if (runs) return { agent, release, runs };
    throw new ShadowgateError("not_found", `release ${short(release)} has no runs`, {
      help: "record some with `shadowgate run` or `shadowgate import runs`",
    });
  });
}

/** A run's case. One that was recorded without its input gives the handler what there is: the id and the context. */
export function recordedCase({ case: id, input, context }: Run): Case {
  return { id, input: input ?? { case: id, ...(context && { context }) }, context };
}

/** A release's cases with their reads, oldest first. `only` picks among them, and gives each its input. */
export async function* recordingsOf(
  ledger: Ledger,
  source: RecordedRelease,
  only: readonly Case[] | undefined,
  warn: (message: string) => void,
): AsyncGenerator<Recording> {
  const wanted = only && new Map(only.map((given) => [given.id, given]));
  let hasWarned = false;
  for await (const evidence of readEvidence(ledger, source)) {
    const { run } = evidence;
    const given = wanted?.get(run.case);
    if (run.erased || (wanted && !wanted.delete(run.case))) continue;
    if (!given && !run.input && !hasWarned) {
      warn(`cases such as \`${run.case}\` were recorded without their input; give it with --cases`);
      hasWarned = true;
    }
    yield { ...(given ?? recordedCase(run)), context: given?.context ?? run.context, reads: readsOf(run), evidence };
  }
  const [missing] = wanted?.keys() ?? [];
  if (missing !== undefined) {
    warn(`left out the cases that release ${short(source.release)} has no run of: ${wanted?.size}, as \`${missing}\``);
  }
}
