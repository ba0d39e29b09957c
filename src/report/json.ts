import { type Assessment, sourceOf } from "../evidence/assess.ts";
import { agreementOf, type Report, rewordedIn } from "./summary.ts";

/** All of report.json but its `runs`, which are too many to hold. */
export function headJson(report: Report): object {
  const { releaseState, authority, check, shadow, activity } = report;
  const { spec, release, now } = releaseState;
  return {
    version: 1,
    agent: spec.name,
    release,
    stage: authority.stage,
    generated_at: new Date(now).toISOString(),
    against: sourceOf(spec),
    counts: { runs: shadow.runs, ...shadow.outcomes },
    agreement: agreementOf(shadow.outcomes, spec.criteria.shadow),
    cost_per_case: shadow.costPerCase ?? null,
    median_duration_ms: activity.duration.shadow.value ?? null,
    check,
    warnings: report.warnings,
    sources: activity.sources.largestFirst().map(({ source, count, outcomes }) => ({
      source,
      counts: { runs: shadow.runs, ...outcomes, undecided: shadow.runs - count },
      agreement: agreementOf(outcomes, spec.criteria.shadow),
    })),
    rulings: shadow.rulings,
    causes: report.disagreements.mistakes.largestFirst().map(({ cause, count, riskier, args }) => ({
      cause,
      runs: count,
      riskier,
      args: Object.fromEntries(args.largestFirst().map(({ name, count: runs }) => [name, runs])),
    })),
    suggestions: report.suggestions,
    prose: { reworded: rewordedIn(shadow), sample: report.prose },
    blocked: activity.blocked.largestFirst(),
    audited: activity.audited.largestFirst(),
    writes: activity.writes,
    diverged_reads: activity.divergedReads,
    replaced_decisions: activity.replacedDecisions,
    stopped_runs: shadow.stopped,
    erased_runs: activity.erasedRuns,
    live: liveJson(report),
  };
}

function liveJson({ live, activity }: Report): object {
  return {
    runs: live.runs,
    open: live.open,
    handed_back: live.handedBack,
    rulings: live.rulings,
    findings: live.findings,
    writes_without_finding: live.unchecked,
    cost_per_case: live.costPerCase ?? null,
    median_duration_ms: activity.duration.live.value ?? null,
  };
}

export function runJson({ run, outcome, differences, reworded, ruling }: Assessment, isCounted: boolean): object {
  const prose = reworded.length > 0 ? reworded : undefined;
  return { case: run.case, outcome, differences, reworded: prose, mode: run.mode, counted: isCounted, ruling };
}
