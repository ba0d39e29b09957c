import type { Expression } from "../../base/expression/expression.ts";
import type { Path } from "../../base/path.ts";
import type { AgentSpec, Limit, ToolSpec } from "../../base/spec.ts";
import { mayWait } from "../../policy/evaluate.ts";
import type { AgentProfile, ToolProfile } from "./messages.ts";

export function profileOf({ name, lease, messages, release, tools, limits }: AgentSpec, ledger: string): AgentProfile {
  return {
    agent: name,
    ledger,
    lease_ms: lease,
    messages,
    release_parts: release,
    tools: [...tools.values()].map((tool) => toolProfile(tool, limits)),
  };
}

export function toolsByName({ tools }: AgentProfile): ReadonlyMap<string, ToolProfile> {
  return new Map(tools.map((tool) => [tool.name, tool]));
}

function toolProfile(tool: ToolSpec, limits: readonly Limit[]): ToolProfile {
  const { name, effect, simulate, redact } = tool;
  return { name, effect, may_wait: mayWait(tool, limits), simulate, redact, reads: argumentsNamed(tool) };
}

type NamedArguments = ToolProfile["reads"];

function argumentsNamed({ target = [], compare, exposure, recipient, rules }: ToolSpec): NamedArguments {
  const { ignore = [], unordered = [], tolerance = [] } = compare || {};
  const namedIn = (setting: NamedArguments[number]["setting"], paths: readonly Path[], rule?: string): NamedArguments =>
    paths.map((path) => ({ setting, rule, path }));
  return [
    ...namedIn("target", target),
    ...namedIn("compare", [...unordered, ...tolerance.map(({ path }) => path)]),
    ...namedIn("ignore", ignore),
    ...namedIn("exposure", argumentsRead(exposure)),
    ...namedIn("recipient", argumentsRead(recipient)),
    ...rules.flatMap(({ name, when }) => namedIn("rule", argumentsRead(when), name)),
  ];
}

/** An expression that asks which tool it has, or whether a field is there, may name what only some tools take. */
function argumentsRead(expression: Expression | undefined): Path[] {
  if (!expression) return [];
  const { reads, normalForm } = expression;
  if (reads.some(([variable]) => variable === "tool") || /\bhas \(|\bin args\b/.test(normalForm)) return [];
  return reads.filter(([variable]) => variable === "args").map((path) => path.slice(1));
}
