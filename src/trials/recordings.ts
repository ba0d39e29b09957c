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

/** A run's case. A turn that was imported, or has no input, also gives the handler the case's id and its context. */
export function recordedCase({ case: id, conversation, imported }: Run): Case {
  const turns = conversation.map(({ name, input, context }) => ({
    name,
    input: input && !imported ? input : { case: id, ...(context && { context }), ...input },
    context,
  }));
  return { id, turns };
}

export function hasInput({ conversation }: Run): boolean {
  return conversation.every(({ input }) => input !== undefined);
}

/** A recorded case with what a file of cases says of it. */
function amended(run: Run, { id, turns }: Case): Case {
  const recorded = recordedCase(run);
  const [first, ...later] = recorded.turns;
  const [given] = turns;
  if (!first || !given || turns.length > 1 || given.name !== "") {
    const contexts = new Map(recorded.turns.map(({ name, context }) => [name, context]));
    return { id, turns: turns.map((turn) => ({ ...turn, context: turn.context ?? contexts.get(turn.name) })) };
  }
  if (hasInput(run) && Object.keys(given.input).length === 1) return recorded;
  // An import only infers its turns, so the input that the agent was really given takes the place of them all.
  if (run.imported) return { id, turns: [{ ...given, context: given.context ?? first.context }] };
  return { id, turns: [{ name: first.name, input: given.input, context: given.context ?? first.context }, ...later] };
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
    if (!given && !hasInput(run) && !hasWarned) {
      warn(`cases such as \`${run.case}\` were recorded without their input; give it with --cases`);
      hasWarned = true;
    }
    yield { ...(given ? amended(run, given) : recordedCase(run)), reads: readsOf(run), evidence };
  }
  const [missing] = wanted?.keys() ?? [];
  if (missing !== undefined) {
    warn(`left out the cases that release ${short(source.release)} has no run of: ${wanted?.size}, as \`${missing}\``);
  }
}
