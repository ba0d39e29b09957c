import { parseDuration } from "../base/duration.ts";
import { checkId } from "../base/id.ts";
import type { AgentSpec, Criteria, CriteriaInput } from "../base/spec.ts";
import type { AgentInput } from "./input.ts";
import type { Place } from "./place.ts";

const LIVE_ONLY = ["handed_back", "refuted", "uncertain"] as const;
const SHADOW_ONLY = ["undecided", "different"] as const;

export function compileCriteria(stages: AgentInput["criteria"], place: Place): AgentSpec["criteria"] {
  return Object.fromEntries(
    Object.entries(stages ?? {}).map(([stage, input]) => [stage, compileStage(stage, input, place.at(stage))]),
  );
}

function compileStage(stage: string, input: CriteriaInput, place: Place): Criteria {
  const { duration, grace, ...measures } = input;
  for (const key of ["signer", "against"] as const) {
    if (input[key] !== undefined) place.at(key).attempt(() => checkId(input[key], `\`${key}\``));
  }
  checkMeasurable(stage, input, place);
  checkBounds(input, place);
  return {
    ...measures,
    ...(duration !== undefined && { duration: place.at("duration").attempt(() => parseDuration(duration)) }),
    ...(grace !== undefined && { grace: place.at("grace").attempt(() => parseDuration(grace)) }),
  };
}

/** A criterion that its stage cannot measure would never pass, and changing the criteria later discards the evidence. */
function checkMeasurable(stage: string, input: CriteriaInput, place: Place): void {
  if (stage !== "shadow" && input.prose_read !== undefined) {
    place.at("prose_read").reportKey("`prose_read` is measured only on shadow runs", "move it under `shadow`");
  }
  const [keys, runs, home] = stage === "canary" ? [SHADOW_ONLY, "shadow", "shadow"] : [LIVE_ONLY, "live", "canary"];
  for (const key of keys) {
    if (input[key] === undefined) continue;
    place.at(key).reportKey(`\`${key}\` is measured only on ${runs} runs`, `move it under \`${home}\``);
  }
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
