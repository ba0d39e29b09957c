import type { Gathered } from "../assessments/gather.ts";
import { inWords } from "../evidence/criteria/check.ts";
import type { CheckView } from "./evidence-schemas.ts";
import { iso } from "./views.ts";

export function checkView({ releaseState, authority, judgedAs, check, warnings }: Gathered): CheckView {
  const { spec, release, now } = releaseState;
  return {
    agent: spec.name,
    release,
    as_of: iso(now),
    stage: authority.stage,
    judged_as: judgedAs,
    ...check,
    criteria: check.criteria.map((criterion) => ({ ...criterion, words: inWords(criterion) })),
    warnings,
  };
}
