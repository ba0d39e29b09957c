import { setImmediate } from "node:timers/promises";
import { short } from "../base/digest.ts";
import type { Run, Trial } from "../base/records.ts";
import type { AgentSpec, Criteria } from "../base/spec.ts";
import { counted } from "../base/text.ts";
import { type Assessment, assessRecorded, changedEffects } from "../evidence/assess.ts";
import { type Check, checkCriteria } from "../evidence/criteria/check.ts";
import { Tally } from "../evidence/criteria/tally.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { readEvidence } from "../ledger/queries/evidence.ts";
import { now } from "../ledger/stores/store.ts";
import { loadControl } from "../ledger/streams/control.ts";
import { unjoinedFindings } from "../ledger/streams/writes.ts";
import { type Authority, authorityOf, type ReleaseState } from "../rollout/authority.ts";
import { changesBetween, chooseRelease } from "../rollout/releases.ts";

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
  /** For each tool, the calls in shadow runs that the policy let through. */
  readonly shadowCalls: ReadonlyMap<string, number>;
  /** What a reader must know before trusting the result. */
  readonly warnings: readonly string[];
}

/** SQLite never waits, so without a pause a long reading would keep its thread from all other work, and from signals. */
const RUNS_PER_TURN = 100;

/** `isCounted`: the run is one of those that the check is made on. */
type OnRun = (assessment: Assessment, isCounted: boolean) => void | Promise<void>;

/** Reads a release's evidence once, in constant memory, and checks it. `wanted` is as for `chooseRelease`. */
export async function gather(ledger: Ledger, spec: AgentSpec, wanted?: string, onRun?: OnRun): Promise<Gathered> {
  const releaseState = await ledger.read(function* () {
    const control = (yield* loadControl(ledger, spec.name)).state;
    return { spec, control, release: chooseRelease(control, wanted).id, now: yield* now() };
  });
  const { release } = releaseState;
  const authority = authorityOf(releaseState);
  const { grant } = authority;
  const judgedAs = grant ? "canary" : "shadow";
  const criteria = spec.criteria[judgedAs] ?? {};
  const isOfStage = (run: Run): boolean =>
    grant ? run.mode === "live" && run.step === grant.step : run.mode === "shadow";

  const tallies = { shadow: new Tally(), live: new Tally(), counting: new Tally() };
  const shadowCalls = new Map<string, number>();
  const redefined = new Set<string>();
  let [runs, outdated] = [0, 0];
  for await (const evidence of readEvidence(ledger, { agent: spec.name, release })) {
    const { run } = evidence;
    const assessment = assessRecorded(spec, evidence, releaseState.now);
    const isCounted = isOfStage(run) && run.criteria === spec.digests.criteria;
    tallies[run.mode].add(assessment);
    if (isCounted) tallies.counting.add(assessment);
    else if (isOfStage(run)) outdated++;
    if (isCounted) for (const tool of changedEffects(spec, run)) redefined.add(tool);
    if (run.mode === "shadow") addCalls(shadowCalls, run);
    await onRun?.(assessment, isCounted);
    if (++runs % RUNS_PER_TURN === 0) await setImmediate();
  }
  if (grant) {
    await addUnjoined(ledger, spec.name, grant.liveAt, tallies.live);
    await addUnjoined(ledger, spec.name, grant.stepAt, tallies.counting);
  }

  const changed = changedParts(releaseState);
  const check = checkCriteria(criteria, {
    stage: judgedAs,
    tally: tallies.counting,
    evalsRequired: spec.criteria.evals !== undefined,
    evaluation: newestTrial(releaseState, "eval"),
    rehearsal: newestTrial(releaseState, "rehearsal"),
    owners: [...releaseState.control.owners.keys()],
    // A read that was withheld also ran under another effect, but its part of the release is the same.
    redefined: [...redefined].filter((tool) => changed.includes(`tools/${tool}`)),
  });
  const warnings = [
    ...(outdated > 0 ? [outdatedWarning(outdated)] : []),
    ...warningsOf(releaseState, authority, changed),
  ];
  return { releaseState, authority, judgedAs, criteria, check, ...tallies, shadowCalls, warnings };
}

function addCalls(calls: Map<string, number>, { actions }: Run): void {
  for (const { tool, verdict } of actions) if (verdict !== "blocked") calls.set(tool, (calls.get(tool) ?? 0) + 1);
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
  const edits = "`criteria`, `compare`, `redact`, `exposure` or `failed`";
  return `the check leaves out ${counted(runs, "run")} recorded under other criteria: after an edit to ${edits}, only later runs count, of cases that the release has not run`;
}
