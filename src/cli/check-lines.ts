import { short } from "../base/digest.ts";
import { type Check, inWords } from "../evidence/criteria.ts";
import type { Gathered } from "../report/gather.ts";
import { stageOf } from "../report/summary.ts";
import { table } from "./output.ts";

/** A check for a terminal: the answer, then each criterion with what was measured beside what is required. */
export function checkLines(gathered: Gathered): string[] {
  const { standing, check } = gathered;
  const heading = `${check.result}  ${standing.spec.name}, release ${short(standing.release)}, ${stageOf(gathered)}`;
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
