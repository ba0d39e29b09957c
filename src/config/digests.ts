import { canonical, digest } from "../base/digest.ts";
import type { Expression } from "../base/expression/expression.ts";
import type { Path } from "../base/path.ts";
import {
  type AgentSpec,
  type Comparison,
  type Criteria,
  DEFAULT_PROSE_READ,
  type Limit,
  type ReleaseParts,
  type Rule,
  type ToolSpec,
  type Tripwire,
} from "../base/spec.ts";
import { PEOPLE } from "../base/words.ts";
import { mayWait } from "../policy/evaluate.ts";
import { factsBehind } from "./facts.ts";
import type { Toolset } from "./tools.ts";
import { actingTools, defaultAmong } from "./tripwires.ts";
import { sortedSet } from "./values.ts";

// Sign-offs and recorded runs hold these digests, so the JSON built here is frozen: a change would send every deployed
// agent back to shadow. A new key joins it by being left out at its default. No default may ever change.

const VERSION = 1;

export const DEFAULTS = { ramp: [15, 25, 50, 100], lease: 15 * 60_000, approvalExpiry: 24 * 3_600_000 } as const;

type Settings = Pick<AgentSpec, "criteria" | "ramp" | "tripwires" | "limits" | "lease" | "approvalExpiry">;

/** A release's part for each tool. A rule's name is only a label, and is left out. */
export function toolParts({ tools }: Toolset, { limits }: Settings): ReleaseParts {
  return Object.fromEntries([...tools].map(([name, tool]) => [`tools/${name}`, toolDigest(tool, limits)]));
}

function toolDigest(tool: ToolSpec, limits: readonly Limit[]): string {
  const { effect, args, rules } = tool;
  const denials = rules.filter(({ action }) => action === "deny");
  const conditions = denials.filter(({ negated }) => !negated).map(({ when }) => when?.normalForm ?? "true");
  return digest({
    version: VERSION,
    effect: unless(effect, "write"),
    args:
      args && Object.fromEntries([...args].map(([name, { type, optional }]) => [name, optional ? `${type}?` : type])),
    allow: unless(denials.find(({ negated }) => negated)?.when?.normalForm, "true"),
    deny: unless(sortedSet(conditions), []),
    facts: factsForm(new Map([...factsBehind(conditionsOf(tool, "deny"), tool.facts), ...unreadFacts(tool, limits)])),
  });
}

/** A fact that nothing reads is there only to block the call when it fails, so it counts as a rule that denies. */
function unreadFacts(tool: ToolSpec, limits: readonly Limit[]): ReadonlyMap<string, Expression> {
  const { rules, exposure, failed, recipient, summary, facts = new Map<string, Expression>() } = tool;
  const readers = [...rules.map(({ when }) => when), exposure, failed, recipient, summary, ...limitKeys(tool, limits)];
  const read = factsBehind(readers, facts);
  const unread = [...facts].filter(([name]) => !read.has(name));
  return new Map([
    ...unread,
    ...factsBehind(
      unread.map(([, fact]) => fact),
      facts,
    ),
  ]);
}

function conditionsOf({ rules }: ToolSpec, action: Rule["action"]): (Expression | undefined)[] {
  return rules.filter((rule) => rule.action === action).map(({ when }) => when);
}

function limitKeys({ name }: ToolSpec, limits: readonly Limit[]): (Expression | undefined)[] {
  return limits.filter(({ tools }) => tools.includes(name)).map(({ by }) => by);
}

function factsForm(facts: ReadonlyMap<string, Expression>): object | undefined {
  return unless(Object.fromEntries([...facts].map(([name, { normalForm }]) => [name, normalForm])), {});
}

export function safeguardsDigest(toolset: Toolset, settings: Settings): string {
  const { ramp, tripwires, limits, lease, approvalExpiry } = settings;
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
    limits: byName(limits.map((limit) => [limit.name, limitForm(limit)])),
    ...toolsForm(toolset, (tool) => toolSafeguards(tool, limits)),
  });
}

function toolSafeguards(tool: ToolSpec, limits: readonly Limit[]): object {
  const { recipient, exposure, failed } = tool;
  // A summary guards something only where an approver reads it.
  const summary = mayWait(tool, limits) ? tool.summary : undefined;
  const readers = [...conditionsOf(tool, "approve"), recipient, exposure, failed, summary, ...limitKeys(tool, limits)];
  return {
    recipient: recipient?.normalForm,
    recipients: unless(tool.recipients, []),
    reply_to: tool.replyTo?.normalForm,
    summary: summary?.normalForm,
    target: pathsForm(tool.target ?? []),
    once_per: unless(tool.oncePer, "case"),
    facts: factsForm(factsBehind(readers, tool.facts)),
  };
}

function limitForm({ tools, by, measure, most, per, whenOver }: Limit): object {
  return { tools, by: by?.normalForm, [measure]: most, per, when_over: unless(whenOver, "deny") };
}

export function criteriaDigest(toolset: Toolset, { criteria }: Settings): string {
  const stages = Object.entries(criteria).map(([stage, bar]) => [stage, criteriaForm(stage, bar)]);
  return digest({
    version: VERSION,
    criteria: unless(Object.fromEntries(stages), {}),
    ...toolsForm(toolset, (tool) => ({
      compare: tool.compare && unless(comparisonForm(tool.compare), {}),
      redact: pathsForm(tool.redact),
      facts: factsForm(factsBehind([tool.exposure, tool.failed], tool.facts)),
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
    prose_read: unless(criteria.prose_read, DEFAULT_PROSE_READ),
    grace: unless(criteria.grace, 0),
    rehearsed: unless(criteria.rehearsed, false),
    against: unless(criteria.against, PEOPLE),
  };
}

function comparisonForm(comparison: Comparison): object {
  const { ignore, unordered, tolerance, together = [], normalize = [], prose = [] } = comparison;
  const normalizers = normalize.map(({ path, steps }) => [
    path.join("."),
    steps.map((step) => (typeof step === "string" ? step : step.normalForm)),
  ]);
  const tolerances = tolerance.filter(({ within }) => within > 0).map(({ path, within }) => [path.join("."), within]);
  return {
    ignore: pathsForm(ignore),
    unordered: pathsForm(unordered),
    tolerance: unless(Object.fromEntries(tolerances), {}),
    together: unless(together.map(pathsForm), []),
    normalize: unless(Object.fromEntries(normalizers), {}),
    prose: pathsForm(prose),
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
