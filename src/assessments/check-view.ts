import { z } from "zod";
import { inWords } from "../evidence/criteria/check.ts";
import type { Gathered } from "./gather.ts";

const Value = z.union([z.number(), z.boolean(), z.string()]);
const Lines = z.array(z.string()).readonly();

const CriterionView = z.object({
  name: z.string(),
  required: Value,
  measured: Value.nullable(),
  met: z.boolean(),
  note: z.string().optional(),
  words: z.object({ measured: z.string(), required: z.string() }),
});

/** What `check --json` prints, and what the API answers. */
export const CheckView = z.object({
  agent: z.string(),
  release: z.string(),
  as_of: z.iso.datetime().describe("When the release's runs were read"),
  stage: z.enum(["off", "shadow", "canary", "live"]),
  judged_as: z.enum(["shadow", "canary"]),
  result: z.enum(["PASS", "HOLD"]),
  criteria: z.array(CriterionView).readonly(),
  reasons: Lines,
  warnings: Lines,
});
export type CheckView = z.infer<typeof CheckView>;

export function checkView({ releaseState, authority, judgedAs, check, warnings }: Gathered): CheckView {
  const { spec, release, now } = releaseState;
  return {
    agent: spec.name,
    release,
    as_of: new Date(now).toISOString(),
    stage: authority.stage,
    judged_as: judgedAs,
    ...check,
    criteria: check.criteria.map((criterion) => ({ ...criterion, words: inWords(criterion) })),
    warnings,
  };
}
