import { join } from "node:path";
import { short } from "../../base/digest.ts";
import { counted, percent } from "../../base/text.ts";
import { PEOPLE } from "../../base/words.ts";
import type { Check } from "../../evidence/criteria/check.ts";
import type { OutcomeCounts } from "../../evidence/criteria/tally.ts";
import { importDecisionsFile } from "../../importers/import.ts";
import { agreementOf } from "../../report/summary.ts";
import { writeReport } from "../../report/write.ts";
import { caseOf } from "../../trials/cases.ts";
import { runCases } from "../../trials/run.ts";
import { casesIn } from "../process/host-trial.ts";
import { warn } from "../terminal/output.ts";
import { type DemoExample, refundsMade } from "./folder.ts";

const POLICY = "policy";
const PACE = { concurrency: 4, timeout: 120_000 };

/** It is printed as JSON just as it is. */
export interface Shadowed {
  readonly release: string;
  readonly counts: OutcomeCounts & { readonly runs: number };
  readonly policy_agreement: number | null;
  readonly refunds_made: number;
  readonly check: Check;
}

/** Shadows the example on its tickets, compares it with the team and the written policy, and writes the report. */
export async function shadow(example: DemoExample): Promise<{ readonly shadowed: Shadowed; readonly report: string }> {
  const { ledger, spec, dir, agent } = example;
  const { errored } = await runCases(example, example, await casesIn(join(dir, "tickets.jsonl"), {}, caseOf), PACE);
  for (const { case: id, error } of errored) warn(`${id}: ${error}`);
  await importDecisionsFile(ledger, spec, { file: join(dir, "decisions.jsonl"), source: PEOPLE, warn });
  await importDecisionsFile(ledger, spec, { file: join(dir, "policy-decisions.jsonl"), source: POLICY, warn });

  const { report, html } = await writeReport(ledger, spec, { release: agent.release, out: join(dir, "report") });
  const policy = report.activity.sources.largestFirst().find(({ source }) => source === POLICY);
  const shadowed = {
    release: agent.release,
    counts: { runs: report.shadow.runs, ...report.shadow.outcomes },
    policy_agreement: policy ? agreementOf(policy.outcomes, spec.criteria.shadow).value : null,
    refunds_made: refundsMade(dir),
    check: report.check,
  };
  return { shadowed, report: html };
}

export function shadowLines({ release, counts, policy_agreement, refunds_made, check }: Shadowed): string[] {
  const rest = (["different", "errored"] as const).filter((outcome) => counts[outcome] > 0);
  const outcomes = (["match", "safer", "riskier", ...rest] as const).map((outcome) => `${counts[outcome]} ${outcome}`);
  return [
    `Release ${short(release)} answered ${counted(counts.runs, "ticket")}. Refunds made: ${refunds_made}.`,
    `Beside the support team: ${outcomes.join(", ")}.`,
    `Agreement with the written policy: ${policy_agreement === null ? "missing" : percent(policy_agreement)}.`,
    check.result === "PASS" ? "PASS" : `HOLD: ${check.reasons.join("; ")}`,
  ];
}
