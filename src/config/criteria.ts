import { parseDuration } from "../base/duration.ts";
import { checkId } from "../base/id.ts";
import type { AgentSpec, Criteria } from "../base/spec.ts";
import type { AgentInput, CriteriaInput } from "./input.ts";
import type { Place } from "./place.ts";

export function compileCriteria(stages: AgentInput["criteria"], place: Place): AgentSpec["criteria"] {
  return Object.fromEntries(
    Object.entries(stages ?? {}).map(([stage, input]) => [stage, compileStage(input, place.at(stage))]),
  );
}

function compileStage(input: CriteriaInput, place: Place): Criteria {
  const { duration, grace, ...measures } = input;
  for (const key of ["signer", "against"] as const) {
    if (input[key] !== undefined) place.at(key).attempt(() => checkId(input[key], `\`${key}\``));
  }
  checkBounds(input, place);
  return {
    ...measures,
    ...(duration !== undefined && { duration: place.at("duration").attempt(() => parseDuration(duration)) }),
    ...(grace !== undefined && { grace: place.at("grace").attempt(() => parseDuration(grace)) }),
  };
}

function checkBounds({ confidence, agreement, riskier_rate }: CriteriaInput, place: Place): void {
  if (confidence === undefined) {
    if (riskier_rate === undefined) return;
    place.at("riskier_rate").reportKey("`riskier_rate` needs `confidence`", "add `confidence: 0.95`");
    return;
  }
  if (confidence < 0.5 || confidence === 1) {
    place.at("confidence").report("`confidence` must be at least 0.5 and below 1", "the usual value is `0.95`");
  }
  if (agreement === undefined && riskier_rate === undefined) {
    place.at("confidence").reportKey("`confidence` has nothing to bound", "add `agreement` or `riskier_rate`");
  }
  if (agreement === 1) {
    place.at("agreement").report("no number of cases shows an agreement of 1 with confidence", "ask for `0.99`");
  }
  if (riskier_rate === 0) {
    place.at("riskier_rate").report("no number of cases shows a rate of 0 with confidence", "ask for `0.01`");
  }
}
