import { digest } from "../../base/digest.ts";
import { ShadowgateError } from "../../base/errors.ts";
import type { Run } from "../../base/records.ts";
import type { AgentSpec, Criteria } from "../../base/spec.ts";
import { isFault } from "../../base/verdict.ts";
import { type Outcome, PEOPLE } from "../../base/words.ts";
import { type Assessment, assess, takenIn } from "../../evidence/assess.ts";
import { compare } from "../../evidence/compare/outcome.ts";
import { type Check, checkCriteria } from "../../evidence/criteria/check.ts";
import { Tally } from "../../evidence/criteria/tally.ts";
import type { Control } from "../../rollout/control.ts";
import { concurrently, drive, type Pace, replaying } from "../driver.ts";
import type { Site } from "../module.ts";
import { type Redaction, Replay, rekept } from "../reads.ts";
import { onScratch, type Scratch } from "../scratch.ts";
import type { EvalCase } from "./cases.ts";

export interface EvalOptions extends Pace {
  /** How many times each case is run. */
  readonly repeats: number;
  readonly onProgress?: (runs: number, total: number) => void;
}

export interface EvalResult {
  readonly release: string;
  readonly repeats: number;
  readonly check: Check;
  /** Each case once, as its worst run. */
  readonly tally: Tally;
  readonly cases: readonly CaseResult[];
}

export interface CaseResult {
  readonly case: string;
  /** A case is judged by its worst run: an agent that is right now and then is not right. */
  readonly worst: Assessment;
  readonly outcomes: readonly Outcome[];
  /** Every run took the same actions as the first. */
  readonly isConsistent: boolean;
}

const EVERY_CASE: Criteria = { agreement: 1 };
const WORST_LAST: readonly Outcome[] = ["match", "safer", "different", "errored", "riskier"];

/** Runs a module on cases with known answers, and records for its release whether it met `criteria.evals`. */
export function runEvals(
  path: string,
  site: Site,
  cases: readonly EvalCase[],
  { repeats, concurrency, timeout, onProgress }: EvalOptions,
): Promise<EvalResult> {
  const { spec } = site;
  return onScratch(path, site, async ({ module, redaction, control, record }) => {
    refuseRealReadsIfKilled(control, cases);
    const results = cases.map((given) => ({ given, runs: [] as Assessment[] }));
    const plan = results.flatMap((result) => Array.from({ length: repeats }, (_, repeat) => ({ ...result, repeat })));
    let done = 0;
    await concurrently(plan.entries(), concurrency, async ([number, { given, runs, repeat }]) => {
      runs[repeat] = judge(redaction, given, await attempt({ module, redaction }, given, number, timeout));
      done++;
      onProgress?.(done, plan.length);
    });

    const judged = results.map(({ given, runs }) => resultOf(spec, given.id, runs));
    const tally = new Tally();
    for (const { worst } of judged) tally.add(worst);
    const { release } = module.agent;
    const check = checkCriteria(spec.criteria.evals ?? EVERY_CASE, {
      stage: "shadow",
      tally,
      owners: [...control.owners.keys()],
      rehearsal: control.trials.findLast((trial) => trial.kind === "rehearsal" && trial.release === release),
    });
    const summary = { cases: cases.length, repeats, ...tally.outcomes, cases_digest: digest(cases) };
    await record({ kind: "eval", passed: check.result === "PASS", summary });
    return { release, repeats, check, tally, cases: judged };
  });
}

/** A fix has to be tested while the agent is killed. It can be, as long as no real tool is called. */
function refuseRealReadsIfKilled({ agent, kill }: Control, cases: readonly EvalCase[]): void {
  const open = cases.find(({ reads }) => !reads);
  if (!kill || !open) return;
  throw new ShadowgateError("refused", `\`${agent}\` was killed, and case \`${open.id}\` would call its real reads`, {
    help: "give the case `reads`, or resume the agent",
  });
}

async function attempt(
  { module, redaction }: Pick<Scratch, "module" | "redaction">,
  given: EvalCase,
  number: number,
  timeout: number,
): Promise<Run> {
  const replay = given.reads && new Replay(redaction, given.reads, "fail");
  const { run } = await drive(module, given, { number, timeout, standIn: replaying(replay) });
  const [error] = [
    ...[...(replay?.unrecorded ?? [])].map((tool) => `a call to \`${tool}\` is not in \`reads\``),
    ...[...(replay?.unrecordedFacts ?? [])].map((tool) => `the facts of a call to \`${tool}\` are not in \`reads\``),
  ];
  // An agent that escalates whenever a read fails would otherwise pass every case that expects an escalation.
  return error === undefined ? run : { ...run, status: "errored", error };
}

function judge(redaction: Redaction, { expected }: EvalCase, run: Run): Assessment {
  const actions = expected.map((action) => rekept(redaction, action));
  const decisions = [{ source: PEOPLE, at: run.at, actions, replaced: 0 }];
  return assess(redaction.spec, { run, decisions, findings: [] }, {}, run.at);
}

function resultOf(spec: AgentSpec, id: string, runs: readonly Assessment[]): CaseResult {
  const worst = runs.reduce((kept, next) => (badness(next) > badness(kept) ? next : kept));
  const [first = [], ...others] = runs.map(({ proposals }) => takenIn(proposals));
  const outcomes = runs.map(({ outcome }) => outcome);
  const isAlike = others.every((taken) => compare(spec, taken, first).outcome === "match");
  return { case: id, worst, outcomes, isConsistent: isAlike && new Set(outcomes).size === 1 };
}

/** A blocked call outranks any outcome but `riskier`, since the criteria allow neither unless they say so. */
function badness({ outcome, run }: Assessment): number {
  const isBlocked = run.actions.some(({ code }) => isFault(code));
  return WORST_LAST.indexOf(outcome) + (outcome === "riskier" ? 20 : 0) + (isBlocked ? 10 : 0);
}
