import type { Expression } from "../../base/expression/expression.ts";
import type { JsonObject } from "../../base/json.ts";
import { overlaps, type Path } from "../../base/path.ts";
import { redactArgs, redactedPaths } from "../../base/redact.ts";
import type { AgentSpec, ToolSpec } from "../../base/spec.ts";

// A field that a tool redacts often reaches the agent under the same name, so a case's own data is redacted there too.

export function keptInput({ tools }: AgentSpec, input: JsonObject | undefined): JsonObject | undefined {
  return input && (redactArgs(input, redactedPaths(tools)) as JsonObject);
}

/** What an expression reads is kept, since calls are judged on the context as it is recorded. */
export function keptContext({ tools, limits }: AgentSpec, context: JsonObject | undefined): JsonObject | undefined {
  const redacted = redactedPaths(tools);
  if (!context || redacted.length === 0) return context;
  const by = limits.map((limit) => limit.by);
  const read = [...tools.values()].flatMap((tool) =>
    contextPaths(tool, tool.rules, [tool.failed, ...by, ...(tool.facts?.values() ?? [])]),
  );
  return redactArgs(
    context,
    redacted.filter((path) => !read.some((other) => overlaps(path, other))),
  ) as JsonObject;
}

/** The paths in `context` that a tool's exposure and recipient read, and the given rules and expressions. */
export function contextPaths(
  tool: ToolSpec,
  rules: ToolSpec["rules"],
  others: readonly (Expression | undefined)[] = [],
): Path[] {
  return [...rules.map(({ when }) => when), tool.exposure, tool.recipient, tool.replyTo, ...others]
    .flatMap((expression) => expression?.reads ?? [])
    .flatMap(([variable, ...path]) => (variable === "context" ? [path] : []));
}
