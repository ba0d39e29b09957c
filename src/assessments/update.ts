import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { canonical, digest } from "../base/digest.ts";
import { ShadowgateError } from "../base/errors.ts";
import { assessRecorded } from "../evidence/assess.ts";
import { type AssessmentRow, rowOf } from "../evidence/stored/row.ts";
import { settingsOf } from "../evidence/stored/settings.ts";
import { namedAccess } from "../ledger/access.ts";
import type { Ledger } from "../ledger/ledger.ts";
import {
  type AssessmentSet,
  addSet,
  applyChange,
  FILLED,
  findSet,
  planChange,
  type SetKey,
  setsOf,
  shrinkSet,
} from "../ledger/queries/assessments.ts";
import { EVIDENCE_PAGE, loadEvidence, type RunKey, runsWithIds } from "../ledger/queries/evidence.ts";
import { runsOfCases, runsOfRelease } from "../ledger/queries/runs.ts";
import { markRuns, nextStaleCases, staleRuns } from "../ledger/queries/stale.ts";
import type { Work } from "../ledger/stores/store.ts";
import type { ReleaseState } from "../rollout/authority.ts";

// Each step reads and compares in a snapshot, which holds nobody up, and then writes in one short transaction. A reader
// that dies between steps leaves the next one to carry on.

/** No agent and no kill takes this lock. A reader that cannot soon write does without. */
const WRITING = { ...namedAccess("assessments", false), patience: 2_000 };

const LONGEST_REST_MS = 20;

export type OnProgress = (runs: number) => void;

/** A release, as one config sees it at one time. */
export type ReleaseAsOf = Pick<ReleaseState, "spec" | "release" | "now">;

export function setKeyOf({ spec, release }: ReleaseAsOf): SetKey {
  return { agent: spec.name, release, digest: digest(settingsOf(spec)) };
}

const UNDER_WAY = new WeakMap<Ledger, Map<string, Promise<boolean>>>();

/**
 * Brings a release's stored assessments up to date, or joins the update that this process has under way. It gives false
 * if the ledger could not be written, as with a replica or a role that may only read.
 */
export function updateAssessments(ledger: Ledger, subject: ReleaseAsOf, onProgress?: OnProgress): Promise<boolean> {
  const updates = UNDER_WAY.get(ledger) ?? new Map<string, Promise<boolean>>();
  UNDER_WAY.set(ledger, updates);
  const name = canonical(setKeyOf(subject));
  const update = updates.get(name) ?? tryUpdate(ledger, subject, onProgress).finally(() => updates.delete(name));
  updates.set(name, update);
  return update;
}

interface Progress {
  assessed: number;
  /** Running runs may move faster than they can be reassessed, so an update goes through them only once. */
  watchedAfter: string;
  readonly onProgress?: OnProgress;
}

async function tryUpdate(ledger: Ledger, subject: ReleaseAsOf, onProgress?: OnProgress): Promise<boolean> {
  const key = setKeyOf(subject);
  const progress: Progress = { assessed: 0, watchedAfter: "", onProgress };
  try {
    await repeat(ledger, () => passOnMarks(key.agent));
    await repeat(ledger, () => reassess(ledger, subject, key, progress));
  } catch (error) {
    if (error instanceof ShadowgateError && error.code === "ledger_unavailable") return false;
    throw error;
  }
  await ledger.loaded(progress.assessed);
  return true;
}

/** The writing half of a step. It gives whether another step is needed. */
type Write = () => Work<boolean>;

async function repeat(ledger: Ledger, step: () => Work<Write | undefined>): Promise<void> {
  for (;;) {
    const began = performance.now();
    const write = await ledger.read(step);
    const read = performance.now();
    if (!write || !(await ledger.transact(WRITING, write))) return;
    // SQLite has one writer and never awaits. So agents are left the file at least half of the time, and this thread gets a turn.
    const owed = performance.now() - read - (read - began);
    await (owed >= 1 ? sleep(Math.min(owed, LONGEST_REST_MS)) : setImmediate());
  }
}

function* passOnMarks(agent: string): Work<Write | undefined> {
  const stale = yield* nextStaleCases(agent);
  if (!stale) return undefined;
  const hadSets = (yield* setsOf(agent)).length > 0;
  const runs = hadSets ? yield* runsOfCases(agent, stale.cases) : [];
  return function* () {
    const sets = yield* setsOf(agent);
    if (sets.length > 0 && !hadSets) return true;
    for (const set of sets) {
      yield* markRuns(
        set,
        runs.flatMap(({ id, release }) => (release === set.release ? [id] : [])),
      );
    }
    yield* stale.done();
    return stale.hasMore;
  };
}

function* reassess(ledger: Ledger, subject: ReleaseAsOf, key: SetKey, progress: Progress): Work<Write | undefined> {
  const sets = yield* setsOf(key.agent);
  const retired = sets.find(({ filled_to }) => filled_to === null);
  if (retired) return andGoOn(() => shrinkSet(retired));
  const set = findSet(sets, key);
  if (!set) return andGoOn(() => addSet(key, canonical(settingsOf(subject.spec))));

  const isFilling = set.filled_to !== FILLED;
  const runs = isFilling
    ? yield* runsOfRelease(key.agent, key.release, set.filled_to ?? "", EVIDENCE_PAGE)
    : yield* nextStaleRuns(set, subject.now, progress);
  if (!isFilling && runs.length === 0) return undefined;
  const filledTo = (isFilling && runs[EVIDENCE_PAGE - 1]?.id) || FILLED;
  const change = yield* planChange({ ...set, filled_to: filledTo }, yield* assessRuns(ledger, subject, runs));
  return function* () {
    if (yield* applyChange(change)) {
      progress.assessed += runs.length;
      progress.onProgress?.(progress.assessed);
    }
    // Agents may never pause, so a short page ends the update. The reading that follows makes up the rest.
    return isFilling || runs.length === EVIDENCE_PAGE;
  };
}

function* nextStaleRuns(set: AssessmentSet, now: number, progress: Progress): Work<RunKey[]> {
  const ids = (yield* staleRuns(set, now, EVIDENCE_PAGE, progress.watchedAfter)).slice(0, EVIDENCE_PAGE);
  const last = ids.at(-1) ?? "";
  if (last > progress.watchedAfter) progress.watchedAfter = last;
  return yield* runsWithIds(ids);
}

function andGoOn(work: () => Work<void>): Write {
  return function* () {
    yield* work();
    return true;
  };
}

/** The rows that some runs should have now. */
export function* assessRuns(
  ledger: Ledger,
  { spec, now }: ReleaseAsOf,
  runs: readonly RunKey[],
): Work<AssessmentRow[]> {
  const rows: AssessmentRow[] = [];
  for (let from = 0; from < runs.length; from += EVIDENCE_PAGE) {
    for (const evidence of yield* loadEvidence(ledger, spec.name, runs.slice(from, from + EVIDENCE_PAGE))) {
      rows.push(rowOf(spec, assessRecorded(spec, evidence, now), evidence.seq, now));
    }
  }
  return rows;
}
