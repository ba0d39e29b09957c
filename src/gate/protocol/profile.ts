import type { Expression } from "../../base/expression/expression.ts";
import type { LatestUse } from "../../base/expression/history.ts";
import type { Path } from "../../base/path.ts";
import type { AgentSpec, ToolSpec } from "../../base/spec.ts";
import { mayWait } from "../../policy/evaluate.ts";
import type { AgentProfile, ToolProfile } from "./messages.ts";

export function profileOf(spec: AgentSpec, ledger: string): AgentProfile {
  const { name, lease, messages, release, tools } = spec;
  const expressions = [...tools.values()].flatMap((tool) => expressionsOf(tool, spec));
  const latest = expressions.flatMap(([, expression]) => expression?.latest ?? []);
  return {
    agent: name,
    ledger,
    lease_ms: lease,
    messages,
    release_parts: release,
    tools: [...tools.values()].map((tool) => toolProfile(tool, spec, latest)),
  };
}

export function toolsByName({ tools }: AgentProfile): ReadonlyMap<string, ToolProfile> {
  return new Map(tools.map((tool) => [tool.name, tool]));
}

function toolProfile(tool: ToolSpec, spec: AgentSpec, latest: readonly LatestUse[]): ToolProfile {
  const { name, effect, simulate, redact } = tool;
  const matched = latest.filter((call) => call.tool === name).flatMap(({ names }) => names);
  const reads = [
    ...argumentsNamed(tool, spec),
    ...namedIn(
      "latest",
      [...new Set(matched)].map((each) => [each]),
    ),
  ];
  return { name, effect, may_wait: mayWait(tool, spec.limits), simulate, redact, reads };
}

type NamedArguments = ToolProfile["reads"];
type Setting = NamedArguments[number]["setting"];

function argumentsNamed(tool: ToolSpec, spec: AgentSpec): NamedArguments {
  const { ignore = [], unordered = [], together = [], tolerance = [], normalize = [], prose = [] } = tool.compare || {};
  const compared = [
    ...unordered,
    ...together.flat(),
    ...[...tolerance, ...normalize].map(({ path }) => path),
    ...prose,
  ];
  return [
    ...namedIn("target", tool.target ?? []),
    ...namedIn("compare", compared),
    ...namedIn("ignore", ignore),
    ...expressionsOf(tool, spec).flatMap(([setting, expression, rule]) =>
      namedIn(setting, argumentsRead(expression), rule),
    ),
  ];
}

function namedIn(setting: Setting, paths: readonly Path[], rule?: string): NamedArguments {
  return paths.map((path) => ({ setting, rule, path }));
}

type PlacedExpression = readonly [setting: Setting, expression: Expression | undefined, rule?: string];

function expressionsOf(tool: ToolSpec, { limits }: AgentSpec): PlacedExpression[] {
  return [
    ["exposure", tool.exposure],
    ["recipient", tool.recipient],
    ["summary", tool.summary],
    ...Array.from(tool.facts?.values() ?? [], (fact): PlacedExpression => ["facts", fact]),
    ...tool.rules.map(({ name, when }): PlacedExpression => ["rule", when, name]),
    ...limits.filter(({ tools }) => tools.includes(tool.name)).map(({ by }): PlacedExpression => ["by", by]),
  ];
}

/** An expression that asks which tool it has, or whether a field is there, may name what only some tools take. */
function argumentsRead(expression: Expression | undefined): Path[] {
  if (!expression) return [];
  const { reads, normalForm } = expression;
  if (reads.some(([variable]) => variable === "tool") || /\bhas \(|\bin args\b/.test(normalForm)) return [];
  return reads.filter(([variable]) => variable === "args").map((path) => path.slice(1));
}
