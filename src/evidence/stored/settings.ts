import { digest } from "../../base/digest.ts";
import { compileExpression, type Expression, RUN_VARIABLES } from "../../base/expression/expression.ts";
import type { Path } from "../../base/path.ts";
import type { Comparison, Normalizer, ToolSpec } from "../../base/spec.ts";
import type { AssessedSpec } from "../assess.ts";
import { Tally } from "../criteria/tally.ts";

/** The package's version, which a test holds it to. Any release may assess otherwise, so each assesses every run afresh. */
export const VERSION = "0.1.0";

/** An expression is kept as its source. */
type NormalizerSettings = Extract<Normalizer, string> | { readonly source: string };

type ComparisonSettings = Omit<Comparison, "normalize"> & {
  readonly normalize?: readonly { readonly path: Path; readonly steps: readonly NormalizerSettings[] }[];
};

type ToolSettings = Pick<ToolSpec, "name" | "effect" | "redact" | "target"> & {
  readonly compare: ComparisonSettings | false;
  readonly exposure?: string;
  readonly recipient?: string;
  readonly failed?: string;
  /** A list, since their order matters. */
  readonly facts?: readonly (readonly [name: string, source: string])[];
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

function toolSettingsOf(tool: ToolSpec): ToolSettings {
  const { name, effect, compare, redact, target, exposure, recipient, failed, facts } = tool;
  return {
    name,
    effect,
    redact,
    target,
    compare: compare && {
      ...compare,
      normalize: compare.normalize?.map(({ path, steps }) => ({
        path,
        steps: steps.map((step) => (typeof step === "string" ? step : { source: step.source })),
      })),
    },
    exposure: exposure?.source,
    recipient: recipient?.source,
    failed: failed?.source,
    facts: facts && [...facts].map(([fact, { source }]) => [fact, source]),
  };
}

/** There is none for settings that another version of this code wrote, since it may have assessed otherwise. */
export function specFrom({ code, tools, ...settings }: AssessmentSettings): AssessedSpec | undefined {
  return code === CODE ? { ...settings, tools: new Map(tools.map((tool) => [tool.name, toolFrom(tool)])) } : undefined;
}

function toolFrom({ compare, exposure, recipient, failed, facts, ...tool }: ToolSettings): ToolSpec {
  const ofCall = (source: string): Expression => compileExpression(source, RUN_VARIABLES);
  return {
    ...tool,
    compare: compare && {
      ...compare,
      normalize: compare.normalize?.map(({ path, steps }) => ({
        path,
        steps: steps.map((step) => (typeof step === "string" ? step : compileExpression(step.source, ["value"]))),
      })),
    },
    exposure: exposure === undefined ? undefined : ofCall(exposure),
    recipient: recipient === undefined ? undefined : ofCall(recipient),
    failed: failed === undefined ? undefined : compileExpression(failed, [...RUN_VARIABLES, "result"]),
    facts: facts && new Map(facts.map(([name, source]) => [name, ofCall(source)])),
    rules: [],
    recipients: [],
    oncePer: "case",
  };
}
