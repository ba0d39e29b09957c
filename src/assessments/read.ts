import { setImmediate } from "node:timers/promises";
import { type Assessment, assessRecorded } from "../evidence/assess.ts";
import { type AssessmentRow, rowOf } from "../evidence/stored/row.ts";
import type { PlacedRow } from "../evidence/stored/sums.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { type AssessmentSet, FILLED, findSet, rowsOfRuns, setsOf } from "../ledger/queries/assessments.ts";
import { EVIDENCE_PAGE, readEvidence, runsWithIds } from "../ledger/queries/evidence.ts";
import { runsOfCases } from "../ledger/queries/runs.ts";
import { allStaleCases, staleRuns } from "../ledger/queries/stale.ts";
import type { Work } from "../ledger/stores/store.ts";
import { assessRuns, type OnProgress, type ReleaseAsOf, setKeyOf, updateAssessments } from "./update.ts";

/** Up to so many stale runs are reassessed in memory, in the snapshot that reads the stored rows. */
const MOST_STALE = 2_000;
/** An import can be published between an update and the reading. */
const UPDATES = 3;

/** The stored rows of the runs that are stale, by run. A collector must leave them out of what it reads. */
export type Superseded = ReadonlyMap<string, PlacedRow>;

/** Works something out from all of a release's assessments. Each run comes to it once, in one of two ways. */
export interface Collector {
  /** Takes in the stored rows, without reading each one. It is called first, if at all. */
  addStored(set: AssessmentSet, superseded: Superseded): Work<void>;
  /** Takes in a run that has just been assessed. */
  add(row: AssessmentRow): void;
}

/** Gives the collectors the stored assessments. Where those are far behind and cannot be written, it folds every run. */
export async function readStored(
  ledger: Ledger,
  subject: ReleaseAsOf,
  collectors: readonly Collector[],
  onProgress?: OnProgress,
): Promise<void> {
  for (let updates = 0, canWrite = true; canWrite && updates < UPDATES; updates++) {
    canWrite = await updateAssessments(ledger, subject, onProgress);
    if (await ledger.read(() => collectStored(ledger, subject, collectors))) return;
  }
  let runs = 0;
  await foldRuns(ledger, subject, collectors, () => onProgress?.(++runs));
}

function* collectStored(ledger: Ledger, subject: ReleaseAsOf, collectors: readonly Collector[]): Work<boolean> {
  const set = findSet(yield* setsOf(subject.spec.name), setKeyOf(subject));
  const stale = set?.filled_to === FILLED ? yield* allStaleRuns(set, subject.now) : undefined;
  if (!set || !stale) return false;
  const superseded = new Map((yield* rowsOfRuns(set, stale)).map((row) => [row.run, row]));
  const fresh = yield* assessRuns(ledger, subject, yield* runsWithIds(stale));
  for (const collector of collectors) {
    yield* collector.addStored(set, superseded);
    for (const row of fresh) collector.add(row);
  }
  return true;
}

/** There is no list if there are too many. */
function* allStaleRuns(set: AssessmentSet, now: number): Work<string[] | undefined> {
  const cases = yield* allStaleCases(set.agent, MOST_STALE);
  const known = yield* staleRuns(set, now, MOST_STALE);
  if (!cases || known.length >= MOST_STALE) return undefined;
  const ofCases = cases.size > 0 ? yield* runsOfCases(set.agent, [...cases]) : [];
  return [...new Set([...known, ...ofCases.flatMap(({ id, release }) => (release === set.release ? [id] : []))])];
}

/** Assesses every run from its events, oldest first and in constant memory. It checks each chain, and trusts no stored row. */
export async function foldRuns(
  ledger: Ledger,
  { spec, release, now }: ReleaseAsOf,
  collectors: readonly Collector[],
  onRun: (assessment: Assessment, row: AssessmentRow) => void | Promise<void>,
): Promise<void> {
  let runs = 0;
  for await (const evidence of readEvidence(ledger, { agent: spec.name, release })) {
    const assessment = assessRecorded(spec, evidence, now);
    const row = rowOf(spec, assessment, evidence.seq, now);
    for (const collector of collectors) collector.add(row);
    await onRun(assessment, row);
    if (++runs % EVIDENCE_PAGE === 0) await setImmediate();
  }
}
