import type { Gathered } from "../../assessments/gather.ts";
import { short } from "../../base/digest.ts";
import { type Check, inWords } from "../../evidence/criteria/check.ts";
import { stageOf } from "../../report/summary.ts";
import { table } from "./output.ts";

/** A check for a terminal: the answer, then each criterion with what was measured beside what is required. */
export function checkLines(gathered: Gathered): string[] {
  const { releaseState, check } = gathered;
  const heading = `${check.result}  ${releaseState.spec.name}, release ${short(releaseState.release)}, ${stageOf(gathered)}`;
  return [heading, "", ...criteriaLines(check)];
}

export function criteriaLines(check: Check): string[] {
  if (check.criteria.length === 0) return [...check.reasons];
  const rows = check.criteria.map((criterion) => {
    const { measured, required } = inWords(criterion);
    return [criterion.name, measured, required, criterion.met ? "met" : "NOT MET", criterion.note ?? ""];
  });
  return table([["criterion", "measured", "required"], ...rows]);
}
