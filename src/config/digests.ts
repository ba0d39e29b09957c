import { canonical, digest } from "../base/digest.ts";
import type { Path } from "../base/path.ts";
import type { AgentSpec, Comparison, Criteria, ReleaseParts, ToolSpec, Tripwire } from "../base/spec.ts";
import { PEOPLE } from "../base/words.ts";
import type { Toolset } from "./tools.ts";
import { actingTools, defaultAmong } from "./tripwires.ts";
import { sortedSet } from "./values.ts";

// Sign-offs and recorded runs hold these digests, so the JSON built here is frozen: a change would send every deployed
// agent back to shadow. A new key joins it by being left out at its default. No default may ever change.

const VERSION = 1;

export const DEFAULTS = { ramp: [15, 25, 50, 100], lease: 15 * 60_000, approvalExpiry: 24 * 3_600_000 } as const;

type Settings = Pick<AgentSpec, "criteria" | "ramp" | "tripwires" | "lease" | "approvalExpiry">;

/** A release's part for each tool. A rule's name is only a label, and is left out. */
export function toolParts({ tools }: Toolset): ReleaseParts {
  return Object.fromEntries([...tools].map(([name, tool]) => [`tools/${name}`, toolDigest(tool)]));
}

function toolDigest({ effect, args, rules }: ToolSpec): string {
  const denials = rules.filter(({ action }) => action === "deny");
  const conditions = denials.filter(({ negated }) => !negated).map(({ when }) => when?.normalForm ?? "true");
  return digest({
    version: VERSION,
    effect: unless(effect, "write"),
    args:
      args && Object.fromEntries([...args].map(([name, { type, optional }]) => [name, optional ? `${type}?` : type])),
    allow: unless(denials.find(({ negated }) => negated)?.when?.normalForm, "true"),
    deny: unless(sortedSet(conditions), []),
  });
}

export function safeguardsDigest(toolset: Toolset, { ramp, tripwires, lease, approvalExpiry }: Settings): string {
  const approvals = toolset.rules
    .filter(({ action, when }) => action === "approve" && when?.normalForm !== "false")
    .map(({ tools, when }) => canonical({ tools, when: unless(when?.normalForm, "true") }));
  return digest({
    version: VERSION,
    approvals: unless(sortedSet(approvals), []),
    approval_expiry: unless(approvalExpiry, DEFAULTS.approvalExpiry),
    lease: unless(lease, DEFAULTS.lease),
    ramp: unless(ramp, DEFAULTS.ramp),
    tripwires: byName(tripwires.map((tripwire) => [tripwire.name, tripwireForm(tripwire, toolset)])),
    ...toolsForm(toolset, (tool) => ({
      recipient: tool.recipient?.normalForm,
      recipients: unless(tool.recipients, []),
      target: pathsForm(tool.target ?? []),
      once_per: unless(tool.oncePer, "case"),
    })),
  });
}

export function criteriaDigest(toolset: Toolset, { criteria }: Settings): string {
  const stages = Object.entries(criteria).map(([stage, bar]) => [stage, criteriaForm(stage, bar)]);
  return digest({
    version: VERSION,
    criteria: unless(Object.fromEntries(stages), {}),
    ...toolsForm(toolset, (tool) => ({
      compare: tool.compare && unless(comparisonForm(tool.compare), {}),
      redact: pathsForm(tool.redact),
    })),
  });
}

/** What a digest holds of each tool, with `exposure` and `failed`, which are both safeguards and criteria. */
function toolsForm({ tools, failed }: Toolset, formOf: (tool: ToolSpec) => object): object {
  const forms = [...tools].map(([name, tool]): [string, object] => [
    name,
    {
      ...formOf(tool),
      exposure: tool.exposure?.normalForm,
      failed: unless(tool.failed?.normalForm, failed?.normalForm),
    },
  ]);
  return { failed: failed?.normalForm, tools: byName(forms) };
}

function tripwireForm(tripwire: Tripwire, { tools: listed }: Toolset): object {
  const { tools } = tripwire;
  const among = "among" in tripwire ? unless(tripwire.among, defaultAmong(tools, listed)) : undefined;
  switch (tripwire.kind) {
    case "window":
      return { tools, among, window: tripwire.window, above: tripwire.above };
    case "drift":
      return { tools, among, false_alarm_every: tripwire.falseAlarmEvery };
    case "total":
      return { tools, total: tripwire.total, per: tripwire.per };
    case "refuted":
      return { tools: unless(tools, actingTools(listed)), refuted: tripwire.refuted };
  }
}

function criteriaForm(stage: string, criteria: Criteria): Criteria {
  // Where no reviews are asked for, a canary's `riskier: 0` is more than the default: it holds until there is one.
  const isJudged = stage !== "canary" || (criteria.reviewed ?? 0) > 0;
  return {
    ...criteria,
    riskier: isJudged ? unless(criteria.riskier, 0) : criteria.riskier,
    blocked: unless(criteria.blocked, 0),
    undecided: unless(criteria.undecided, 0),
    uncertain: criteria.refuted === undefined ? criteria.uncertain : unless(criteria.uncertain, 0),
    grace: unless(criteria.grace, 0),
    rehearsed: unless(criteria.rehearsed, false),
    against: unless(criteria.against, PEOPLE),
  };
}

function comparisonForm({ ignore, unordered, tolerance }: Comparison): object {
  const tolerances = tolerance.filter(({ within }) => within > 0).map(({ path, within }) => [path.join("."), within]);
  return {
    ignore: pathsForm(ignore),
    unordered: pathsForm(unordered),
    tolerance: unless(Object.fromEntries(tolerances), {}),
  };
}

function pathsForm(paths: readonly Path[]): string[] | undefined {
  return unless(sortedSet(paths.map((path) => path.join("."))), []);
}

function byName(forms: readonly (readonly [string, object])[]): object | undefined {
  return unless(Object.fromEntries(forms.map(([name, form]) => [name, unless(form, {})])), {});
}

/** The value, unless it is the default. Canonical JSON leaves out a key that is `undefined`. */
function unless<T>(value: T, fallback: unknown): T | undefined {
  return canonical(value) === canonical(fallback) ? undefined : value;
}
