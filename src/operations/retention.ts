import { setTimeout as sleep } from "node:timers/promises";
import { formatDuration } from "../base/duration.ts";
import type { AgentConfig } from "../config/load.ts";
import { sweep } from "../gate/run/hand-back.ts";
import { agentAccess, namedAccess } from "../ledger/access.ts";
import type { Ledger } from "../ledger/ledger.ts";
import {
  activityOf,
  type CaseAge,
  caseAges,
  type OpenReason,
  pagesOfCases,
  pagesOfUnjoinedWrites,
} from "../ledger/maintenance/case-ages.ts";
import { clearAbandonedImports, TURN_MS } from "../ledger/maintenance/imports.ts";
import { pruneRuns } from "../ledger/maintenance/prune.ts";
import { importOfRun, unpublishedImports } from "../ledger/queries/imports.ts";
import { lock, now, type Work } from "../ledger/stores/store.ts";
import { loadDecisions } from "../ledger/streams/decisions.ts";
import { NOTING, writeStream } from "../ledger/streams/writes.ts";
import { refused } from "./control.ts";
import { checkEraser, clearUp, type Eraser, eraseCases, eraseWrites } from "./erase.ts";

/** A batch holds its agent's steps up, and a kill too, so it has about this many events at most. */
const BATCH_EVENTS = 500;
/** Each watched write has a lock of its own, which costs a round trip. */
const EVENTS_PER_WRITE = 25;

export type RetentionStep = "erase" | "prune";

export interface RetentionCounts {
  cases: number;
  runs: number;
  /** Watched writes that joined no action. They are erased by their own age. */
  unjoined_writes: number;
  /** Cases that are old enough, and are left because they are open. */
  readonly open: Record<OpenReason, number>;
}

export interface RetentionPlan {
  readonly step: RetentionStep;
  /** Only what was last active before this moment is touched, however much later the plan is carried out. */
  readonly before: number;
  readonly counts: RetentionCounts;
}

/** Counts what is older than `age` milliseconds, and erases nothing. */
export async function planRetention(
  ledger: Ledger,
  { name, retainAtLeast = 0 }: AgentConfig,
  step: RetentionStep,
  age: number,
): Promise<RetentionPlan> {
  if (!(age >= retainAtLeast)) {
    throw refused(
      `\`retain_at_least\` keeps the cases of \`${name}\` for ${formatDuration(retainAtLeast)}, which is longer than --older-than`,
      "give a longer duration. `shadowgate erase --case ID` erases one case at any age",
    );
  }
  await sweep(ledger, name);
  const plan = { step, before: (await ledger.read(now)) - age, counts: noCounts() };
  for await (const page of pagesOfCases(ledger, name)) {
    countOpen(plan.counts, page, plan);
    countCases(plan.counts, dueIn(page, plan));
  }
  for await (const ids of pagesOfUnjoinedWrites(ledger, name))
    plan.counts.unjoined_writes += (await ledger.read(() => dueWrites(ledger, ids, plan))).length;
  return plan;
}

export interface Retained extends RetentionCounts {
  /** A sentence for each place that may still hold the data. */
  readonly not_reached: readonly string[];
}

/** Carries a plan out, a few cases to a transaction. If it is interrupted, each case is either done or untouched. */
export async function applyRetention(
  ledger: Ledger,
  spec: AgentConfig,
  plan: RetentionPlan,
  who: Eraser,
  onProgress?: (cases: number) => void,
): Promise<Retained> {
  const eraser = checkEraser(who);
  const done = noCounts();
  await clearAbandonedImports(ledger, spec.name);
  // With no statistics of a young ledger, PostgreSQL would read every run for each batch.
  await ledger.loaded(plan.counts.runs);
  for await (const page of pagesOfCases(ledger, spec.name)) {
    countOpen(done, page, plan);
    for (const batch of batchesOf(dueIn(page, plan), ({ events, writes }) => events + writes * EVENTS_PER_WRITE)) {
      const ids = batch.map(({ id }) => id);
      countCases(
        done,
        await ledger.transact(agentAccess(spec.name), () => applyToCases(ledger, spec, ids, plan, eraser)),
      );
      onProgress?.(done.cases);
      await sleep(TURN_MS);
    }
  }
  for await (const page of pagesOfUnjoinedWrites(ledger, spec.name)) {
    for (const ids of batchesOf(await ledger.read(() => dueWrites(ledger, page, plan)), () => EVENTS_PER_WRITE)) {
      await ledger.transact(namedAccess("retention", true), () => eraseWrites(ledger, ids, eraser));
      done.unjoined_writes += ids.length;
      await sleep(TURN_MS);
    }
  }
  return { ...done, not_reached: await clearUp(ledger, spec.name) };
}

/** The cases were chosen without a lock, and may have been taken up since. */
function* applyToCases(
  ledger: Ledger,
  spec: AgentConfig,
  ids: readonly string[],
  plan: RetentionPlan,
  eraser: Eraser,
): Work<CaseAge[]> {
  yield* lock(NOTING);
  const due = yield* notBeingImported(ledger, spec.name, dueIn(yield* caseAges(spec.name, ids), plan));
  const whole = due.filter(({ isErased }) => !isErased).map(({ id }) => id);
  if (whole.length > 0) yield* eraseCases(ledger, spec, whole, eraser);
  const runs = due.flatMap((each) => each.runs);
  if (plan.step === "prune" && runs.length > 0) yield* pruneRuns(ledger, runs, eraser);
  return due;
}

function* notBeingImported(ledger: Ledger, agent: string, cases: CaseAge[]): Work<CaseAge[]> {
  const unpublished = yield* unpublishedImports();
  if (unpublished.size === 0) return cases;
  const decisions = yield* loadDecisions(
    ledger,
    agent,
    cases.map(({ id }) => id),
  );
  const isStaged = (run: string): boolean => unpublished.has(importOfRun(run) ?? "");
  return cases.filter(({ runs }, index) => !runs.some(isStaged) && !decisions[index]?.state.staged);
}

function isOld({ lastAt, isErased, isPruned }: CaseAge, { step, before }: RetentionPlan): boolean {
  return lastAt < before && !(step === "erase" ? isErased : isPruned);
}

function dueIn(cases: readonly CaseAge[], plan: RetentionPlan): CaseAge[] {
  return cases.filter((each) => isOld(each, plan) && !each.open);
}

function* dueWrites(ledger: Ledger, ids: readonly string[], { before }: RetentionPlan): Work<string[]> {
  const nameOf = (id: string): string => writeStream(ledger, id).name;
  const activity = yield* activityOf(ids.map(nameOf));
  return ids.filter((id) => {
    const found = activity.get(nameOf(id));
    return found !== undefined && !found.isErased && found.lastAt < before;
  });
}

function* batchesOf<T>(items: readonly T[], eventsOf: (item: T) => number): Generator<T[]> {
  let batch: T[] = [];
  let events = 0;
  for (const item of items) {
    batch.push(item);
    events += eventsOf(item);
    if (events < BATCH_EVENTS) continue;
    yield batch;
    [batch, events] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

function noCounts(): RetentionCounts {
  const open = { running: 0, awaiting_approval: 0, unknown_ending: 0, unacknowledged: 0 };
  return { cases: 0, runs: 0, unjoined_writes: 0, open };
}

function countCases(counts: RetentionCounts, cases: readonly CaseAge[]): void {
  counts.cases += cases.length;
  counts.runs += cases.reduce((sum, { runs }) => sum + runs.length, 0);
}

function countOpen({ open }: RetentionCounts, cases: readonly CaseAge[], plan: RetentionPlan): void {
  for (const each of cases) if (each.open && isOld(each, plan)) open[each.open] += 1;
}
