import { short } from "../base/digest.ts";
import type { Trial } from "../base/records.ts";
import type { AgentSpec, Criteria } from "../base/spec.ts";
import { counted } from "../base/text.ts";
import type { Assessment } from "../evidence/assess.ts";
import { type Check, checkCriteria } from "../evidence/criteria/check.ts";
import type { ProseSample } from "../evidence/criteria/measures.ts";
import type { Tally } from "../evidence/criteria/tally.ts";
import { type Cohort, cohortName } from "../evidence/stored/row.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { now } from "../ledger/stores/store.ts";
import { loadControl } from "../ledger/streams/control.ts";
import { unjoinedFindings } from "../ledger/streams/writes.ts";
import { type Authority, authorityOf, type ReleaseState } from "../rollout/authority.ts";
import { changesBetween, chooseRelease } from "../rollout/releases.ts";
import { ProseQueue } from "./prose-sample.ts";
import { foldRuns, readStored } from "./read.ts";
import { Totals } from "./totals.ts";
import type { OnProgress } from "./update.ts";

/** All of one release's runs, added up and judged under today's config. */
export interface Gathered {
  readonly releaseState: ReleaseState;
  readonly authority: Authority;
  /** Whose criteria apply: `canary` from the first sign-off on. */
  readonly judgedAs: "shadow" | "canary";
  readonly criteria: Criteria;
  readonly check: Check;
  /** Every shadow run and every live run, whether or not it counts. */
  readonly shadow: Tally;
  readonly live: Tally;
  /** The runs that the check is made on. */
  readonly counting: Tally;
  /** The sample of reworded shadow runs. */
  readonly prose: ProseSample;
  /** What a reader must know before trusting the result. */
  readonly warnings: readonly string[];
}

/** `wanted` is as for `chooseRelease`. */
export function readReleaseState(ledger: Ledger, spec: AgentSpec, wanted?: string): Promise<ReleaseState> {
  return ledger.read(function* () {
    const control = (yield* loadControl(ledger, spec.name)).state;
    return { spec, control, release: chooseRelease(control, wanted).id, now: yield* now() };
  });
}

/** The runs that the check is made on: shadow runs until the first sign-off, and then the live runs of its ramp step. */
export function countingCohort({ grant }: Authority): Cohort {
  return { mode: grant ? "live" : "shadow", step: grant?.step, isCurrent: true };
}

/** Checks a release by its stored assessments. It takes as long as there are changes since they were last read. */
export async function gather(
  ledger: Ledger,
  spec: AgentSpec,
  wanted?: string,
  onProgress?: OnProgress,
): Promise<Gathered> {
  const releaseState = await readReleaseState(ledger, spec, wanted);
  const [totals, prose] = [new Totals(), new ProseQueue(spec)];
  await readStored(ledger, releaseState, [totals, prose], onProgress);
  return checkTotals(ledger, releaseState, totals, prose.sample);
}

/** `isCounted`: the run is one of those that the check is made on. */
type OnRun = (assessment: Assessment, isCounted: boolean) => void | Promise<void>;

/** Checks a release by its events alone, and shows `onRun` every run. */
export async function gatherInFull(ledger: Ledger, spec: AgentSpec, wanted?: string, onRun?: OnRun): Promise<Gathered> {
  const releaseState = await readReleaseState(ledger, spec, wanted);
  const counting = cohortName(countingCohort(authorityOf(releaseState)));
  const [totals, prose] = [new Totals(), new ProseQueue(spec)];
  await foldRuns(ledger, releaseState, [totals, prose], (assessment, row) =>
    onRun?.(assessment, row.cohort === counting),
  );
  return checkTotals(ledger, releaseState, totals, prose.sample);
}

export async function checkTotals(
  ledger: Ledger,
  releaseState: ReleaseState,
  totals: Totals,
  prose: ProseSample,
): Promise<Gathered> {
  const { spec, control } = releaseState;
  const authority = authorityOf(releaseState);
  const { grant } = authority;
  const judgedAs = grant ? "canary" : "shadow";
  const criteria = spec.criteria[judgedAs] ?? {};
  const counting = countingCohort(authority);
  const tallies = { shadow: totals.ofMode("shadow"), live: totals.ofMode("live"), counting: totals.of(counting) };
  const { runs, stopped } = totals.of({ ...counting, isCurrent: false });
  const outdated = runs + stopped;
  if (grant) {
    await addUnjoined(ledger, spec.name, grant.liveAt, tallies.live);
    await addUnjoined(ledger, spec.name, grant.stepAt, tallies.counting);
  }

  const changed = changedParts(releaseState);
  const check = checkCriteria(criteria, {
    stage: judgedAs,
    tally: tallies.counting,
    prose: grant ? undefined : prose,
    evalsRequired: spec.criteria.evals !== undefined,
    evaluation: newestTrial(releaseState, "eval"),
    rehearsal: newestTrial(releaseState, "rehearsal"),
    owners: [...control.owners.keys()],
    // A read that was withheld also ran under another effect, but its part of the release is the same.
    redefined: Object.entries(tallies.counting.redefined)
      .flatMap(([tool, calls]) => (calls > 0 && changed.includes(`tools/${tool}`) ? [tool] : []))
      .sort(),
  });
  const warnings = [
    ...(outdated > 0 ? [outdatedWarning(outdated)] : []),
    ...warningsOf(releaseState, authority, changed),
  ];
  return { releaseState, authority, judgedAs, criteria, check, ...tallies, prose, warnings };
}

/** A write that joins no action could be any live release's, so it counts against each. */
async function addUnjoined(ledger: Ledger, agent: string, since: number, tally: Tally): Promise<void> {
  for (const { finding, recheck, count } of await ledger.read(() => unjoinedFindings(agent, since))) {
    tally.addFindings(finding, recheck ?? undefined, count);
  }
}

function newestTrial({ spec, control, release }: ReleaseState, kind: Trial["kind"]): Trial | undefined {
  return control.trials.findLast(
    (trial) => trial.kind === kind && trial.release === release && trial.criteria === spec.digests.criteria,
  );
}

/** Where the config no longer describes the release. A part that the config lacks may be one that code adds. */
function changedParts({ spec, control, release }: ReleaseState): string[] {
  return changesBetween(control.releases.get(release)?.parts ?? {}, spec.release)
    .filter(({ part, change }) => change !== "removed" || part.startsWith("tools/"))
    .map(({ part }) => part);
}

function warningsOf({ release, control: { kill } }: ReleaseState, { lapse }: Authority, changed: string[]): string[] {
  const parts = changed.map((name) => `\`${name}\``).join(", ");
  return [
    changed.length > 0 &&
      `the config no longer matches release ${short(release)} in ${parts}: unless code accounts for that, the agent as configured is a new release, with no evidence`,
    kill !== undefined && `the agent was killed by ${kill.by}${kill.reason ? `: ${kill.reason}` : ""}`,
    lapse !== undefined && `${lapse}, so the release is back in shadow`,
  ].filter((warning) => warning !== false);
}

function outdatedWarning(runs: number): string {
  const edits = "`criteria`, `compare`, `redact`, `facts`, `exposure` or `failed`";
  return `the check leaves out ${counted(runs, "run")} recorded under other criteria: after an edit to ${edits}, only later runs count, of cases that the release has not run`;
}
