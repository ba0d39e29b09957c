import { at as placing, ShadowgateError } from "../../base/errors.ts";
import { checkId } from "../../base/id.ts";
import type { DecidedAction } from "../../base/records.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { extendRelease, releaseId } from "../../config/release.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { importedRunId } from "../../ledger/queries/imports.ts";
import { loadRuns, runsByCase } from "../../ledger/queries/runs.ts";
import { together, type Work } from "../../ledger/stores/store.ts";
import { loadControl } from "../../ledger/streams/control.ts";
import { type DecisionStream, erasedAmong, loadDecisions } from "../../ledger/streams/decisions.ts";
import { runStream } from "../../ledger/streams/run.ts";
import type { Imported } from "../../ledger/streams/run-events.ts";
import { applyRun } from "../../ledger/streams/run-fold.ts";
import { emptyRun } from "../../ledger/streams/run-state.ts";
import type { Control } from "../../rollout/control.ts";
import type { NewRelease } from "../deployment.ts";
import { redactionKey } from "../redaction-key.ts";
import { areSameActions, changeBy, checkDecision } from "./decisions.ts";
import { type CheckedRun, checkRun, isSameRun, type RecordedRun } from "./recorded-run.ts";
import { Spool, type Spooled } from "./spool.ts";
import { type Change, type ImportProgress, stageAndPublish } from "./staging.ts";

// An import checks every record and keeps it in a spool. Only then does it write, as `stageAndPublish` describes.

export interface RecordedDecision {
  readonly place: string;
  readonly case: string;
  readonly source: string;
  readonly actions: readonly DecidedAction[];
}

export interface RunImport {
  readonly imported: number;
  readonly unchanged: number;
  readonly skippedErased: number;
  readonly releases: readonly string[];
}

const MAX_RELEASES = 1_000;

/** Records runs as shadow evidence, all or nothing. They assign no case, and the policy alone judges their calls. */
export async function importRuns(
  ledger: Ledger,
  spec: AgentSpec,
  runs: AsyncIterable<RecordedRun>,
  progress: ImportProgress = {},
): Promise<RunImport> {
  const key = await redactionKey(ledger, spec);
  const { state: control } = await ledger.read(() => loadControl(ledger, spec.name));
  const named = new Map<string, NewRelease>();
  const spool = new Spool<CheckedRun>();
  try {
    let repeats = 0;
    for await (const run of runs) {
      const content = placing(run.place, () => checkRun(spec, run, key));
      const release = placing(run.place, () => releaseFor(spec, control, run.release, named));
      const first = spool.add(run.place, run.case, release, content);
      if (!first) continue;
      const state = emptyRun("");
      applyRun(state, eventOf(spec, first), 1, 0);
      if (!isSameRun(spec, state, content)) throw otherRun(run);
      repeats += 1;
    }
    const releases = [...new Map([...named.values()].map((release) => [release.id, release])).values()];
    const stage = (records: readonly Spooled<CheckedRun>[], id: string): Work<Change[]> =>
      stageRuns(ledger, spec, records, id);
    const counts = await stageAndPublish(ledger, spec, { spool, order: "file", releases, stage }, progress);
    const { imported, unchanged, skippedErased } = counts;
    await ledger.loaded(imported);
    return { imported, unchanged: unchanged + repeats, skippedErased, releases: releases.map(({ id }) => id) };
  } finally {
    spool.close();
  }
}

function releaseFor(
  spec: AgentSpec,
  control: Control,
  given: RecordedRun["release"],
  named: Map<string, NewRelease>,
): string {
  const key = JSON.stringify(given ?? null);
  let release = named.get(key) ?? (typeof given === "string" ? control.releases.get(given) : undefined);
  if (!release) {
    const label = typeof given === "string" ? checkId(given, "`release`") : undefined;
    const parts = given === undefined ? spec.release : extendRelease(spec.release, { recorded: given }, "");
    release = { id: releaseId(parts), parts, label };
  }
  if (named.set(key, release).size > MAX_RELEASES) {
    throw new ShadowgateError("limit_exceeded", `one import may name ${MAX_RELEASES} releases`, {
      help: "`release` is the agent's version, not the id of a run",
    });
  }
  return release.id;
}

function* stageRuns(
  ledger: Ledger,
  spec: AgentSpec,
  records: readonly Spooled<CheckedRun>[],
  importId: string,
): Work<Change[]> {
  const cases = records.map((record) => record.case);
  const [runs, erased] = yield* together(runsByCase(spec.name, cases), erasedAmong(spec.name, cases));
  const existing = records.map((record) => runs.get(record.case)?.find(({ release }) => release === record.key)?.id);
  const streams = yield* loadRuns(
    ledger,
    existing.filter((id) => id !== undefined),
  );
  const stored = new Map(streams.map(({ state }) => [state.id, state]));
  const changes: Change[] = [];
  for (const [index, record] of records.entries()) {
    const older = stored.get(existing[index] ?? "");
    if (erased.has(record.case)) changes.push("skippedErased");
    else if (older && !isSameRun(spec, older, record.content)) throw otherRun(record);
    else if (older) changes.push("unchanged");
    else {
      yield* runStream(ledger, importedRunId(importId, record.number)).append([eventOf(spec, record)]);
      changes.push("imported");
    }
  }
  return changes;
}

function eventOf(spec: AgentSpec, { case: caseId, key: release, content }: Spooled<CheckedRun>): Imported {
  const {
    name: agent,
    digests: { criteria },
  } = spec;
  const { at, cost, durationMs, errored, calls, payload } = content;
  return { type: "imported", agent, release, case: caseId, criteria, at, cost, durationMs, errored, calls, payload };
}

function otherRun({ place, case: caseId }: Pick<RecordedRun, "place" | "case">): ShadowgateError {
  return new ShadowgateError("invalid_input", `this release already has a different run of case \`${caseId}\``, {
    place,
    help: "a release gets one run of each case; give the runs of another version their own `release`",
  });
}

export interface DecisionProgress extends ImportProgress {
  /** Told, at least once, of each decided case that has no run. */
  readonly onWithoutRun?: (caseId: string) => void;
}

/** Records decisions, all or nothing. One that the import repeats is counted once. */
export async function importDecisions(
  ledger: Ledger,
  spec: AgentSpec,
  decisions: AsyncIterable<RecordedDecision>,
  progress: DecisionProgress = {},
): Promise<Record<Change, number>> {
  const key = await redactionKey(ledger, spec);
  const spool = new Spool<readonly DecidedAction[]>();
  try {
    for await (const decision of decisions) {
      const { place } = decision;
      const { case: caseId, source, actions } = placing(place, () => checkDecision(spec, decision, key));
      const first = spool.add(place, caseId, source, actions);
      // Were it to replace the first, a file with a line for each action would keep only the last.
      if (first && !areSameActions(first.content, actions)) {
        throw new ShadowgateError("invalid_input", `case \`${caseId}\` was decided otherwise at ${first.place}`, {
          place,
          help: "give each case once, with all its actions in one list",
        });
      }
    }
    const stage = (records: readonly Spooled<readonly DecidedAction[]>[], id: string): Work<Change[]> =>
      stageDecisions(ledger, spec.name, records, id, progress.onWithoutRun);
    // Their streams are named by case, so in that order a batch changes few of the ledger's pages.
    return await stageAndPublish(ledger, spec, { spool, order: "case", releases: [], stage }, progress);
  } finally {
    spool.close();
  }
}

function* stageDecisions(
  ledger: Ledger,
  agent: string,
  records: readonly Spooled<readonly DecidedAction[]>[],
  importId: string,
  onWithoutRun: DecisionProgress["onWithoutRun"],
): Work<Change[]> {
  const cases = [...new Set(records.map((record) => record.case))];
  const [runsOf, streams] = yield* together(runsByCase(agent, cases), loadDecisions(ledger, agent, cases));
  const streamOf = new Map(streams.map((stream, index) => [cases[index], stream]));
  const changes: Change[] = [];
  for (const record of records) {
    const { key: source, content: actions } = record;
    const runs = runsOf.get(record.case) ?? [];
    const decisions = streamOf.get(record.case) as DecisionStream;
    const change = changeBy(source, actions, runs, decisions.state);
    if (change === "imported" || change === "replaced")
      yield* decisions.append([{ type: "decided", import: importId, source, payload: { actions } }]);
    if (runs.length === 0 && change !== "skippedErased") onWithoutRun?.(record.case);
    changes.push(change);
  }
  return changes;
}
