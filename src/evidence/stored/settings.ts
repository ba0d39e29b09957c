import { digest } from "../../base/digest.ts";
import { CALL_VARIABLES, compileExpression } from "../../base/expression/expression.ts";
import type { ToolSpec } from "../../base/spec.ts";
import type { AssessedSpec } from "../assess.ts";
import { Tally } from "../criteria/tally.ts";

/** The package's version, which a test holds it to. Any release may assess otherwise, so each assesses every run afresh. */
export const VERSION = "0.1.0";

type ToolSettings = Pick<ToolSpec, "name" | "effect" | "compare" | "redact" | "target"> & {
  readonly exposure?: string;
  readonly failed?: string;
};

/** An `AssessedSpec` as JSON. The ledger keeps it, so that assessments can be verified with no config at hand. */
export interface AssessmentSettings extends Omit<AssessedSpec, "tools"> {
  readonly code: string;
  readonly tools: readonly ToolSettings[];
}

/** A count that is added to `Tally` changes it too. */
const CODE = digest([VERSION, new Tally()]);

export function settingsOf({ name, tools, criteria, digests }: AssessedSpec): AssessmentSettings {
  const { against, grace } = criteria.shadow ?? {};
  return {
    code: CODE,
    name,
    criteria: { shadow: { against, grace } },
    digests: { criteria: digests.criteria },
    tools: [...tools.values()].map(toolSettingsOf).sort((a, b) => (a.name < b.name ? -1 : 1)),
  };
}

function toolSettingsOf({ name, effect, compare, redact, target, exposure, failed }: ToolSpec): ToolSettings {
  return { name, effect, compare, redact, target, exposure: exposure?.source, failed: failed?.source };
}

/** There is none for settings that another version of this code wrote, since it may have assessed otherwise. */
export function specFrom({ code, tools, ...settings }: AssessmentSettings): AssessedSpec | undefined {
  return code === CODE ? { ...settings, tools: new Map(tools.map((tool) => [tool.name, toolFrom(tool)])) } : undefined;
}

function toolFrom({ exposure, failed, ...tool }: ToolSettings): ToolSpec {
  return {
    ...tool,
    exposure: exposure === undefined ? undefined : compileExpression(exposure, CALL_VARIABLES),
    failed: failed === undefined ? undefined : compileExpression(failed, [...CALL_VARIABLES, "result"]),
    rules: [],
    recipients: [],
    oncePer: "case",
  };
}
