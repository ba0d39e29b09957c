import { html } from "../../base/html/markup.ts";
import { isFault } from "../../base/verdict.ts";
import { explain } from "../explain.ts";
import type { CaseResult, EvalResult } from "./eval.ts";

/** What went wrong in a case's worst run, if anything did. */
export function problemOf({ worst: { run, differences } }: CaseResult): string | undefined {
  const problems = [
    run.error,
    explain(differences.filter(({ kind }) => kind !== "unfinished")),
    ...run.actions.filter(({ code }) => isFault(code)).map(({ tool, reason }) => `\`${tool}\` was blocked: ${reason}`),
  ];
  return problems.filter(Boolean).join("; ") || undefined;
}

export function evalJson(agent: string, { release, repeats, check, tally, cases }: EvalResult): object {
  const { undecided: _, ...outcomes } = tally.outcomes;
  return {
    agent,
    release,
    repeats,
    check,
    counts: { cases: cases.length, ...outcomes, consistent: cases.filter(({ isConsistent }) => isConsistent).length },
    cases: cases.map((result) => ({
      case: result.case,
      outcome: result.worst.outcome,
      outcomes: result.outcomes,
      consistent: result.isConsistent,
      differences: result.worst.differences,
      reworded: result.worst.reworded,
      problem: problemOf(result) ?? null,
    })),
  };
}

/** A JUnit report: a test for each case, and one for the criteria. */
export function junitOf(agent: string, { release, check, cases }: EvalResult): string {
  const tests = [
    ...cases.map((result) => ({
      name: result.case,
      seconds: (result.worst.run.durationMs ?? 0) / 1000,
      type: result.worst.outcome === "match" ? "blocked" : result.worst.outcome,
      problem: problemOf(result),
    })),
    { name: "criteria.evals", seconds: 0, type: check.result, problem: check.reasons.join("; ") || undefined },
  ];
  const failures = tests.filter(({ problem }) => problem !== undefined).length;
  const lines = [
    html`<?xml version="1.0" encoding="UTF-8"?>`,
    html`<testsuites name="shadowgate eval" tests="${tests.length}" failures="${failures}" errors="0">`,
    html`  <testsuite name="${agent}" tests="${tests.length}" failures="${failures}" errors="0">`,
    html`    <properties><property name="release" value="${release}"/></properties>`,
    ...tests.map(({ name, seconds, type, problem }) => {
      const failure = problem !== undefined && html`<failure type="${type}" message="${problem}">${problem}</failure>`;
      return html`    <testcase classname="${agent}" name="${name}" time="${seconds}">${failure}</testcase>`;
    }),
    html`  </testsuite>`,
    html`</testsuites>`,
  ];
  // XML has no way to hold these two, even escaped.
  return `${lines.join("\n").replace(/[\uFFFE\uFFFF]/g, "\uFFFD")}\n`;
}
