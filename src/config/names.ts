import { parseSource } from "../base/expression/expression.ts";
import { latestUses } from "../base/expression/history.ts";
import { toolsCompared } from "../base/expression/macros.ts";
import { checkNameTests } from "../policy/names.ts";
import type { AgentInput } from "./input.ts";
import type { Place } from "./place.ts";
import { checkEarlierCalls, type ToolSignature } from "./references.ts";

/** An expression where it stands in the config, and what it is evaluated for there. */
interface Site {
  readonly source: unknown;
  readonly agent: string;
  readonly tools: readonly string[];
  readonly place: Place;
}

const TOOL_EXPRESSIONS = ["allow", "approve", "exposure", "failed", "recipient", "summary"] as const;

/**
 * Checks the names that expressions compare `tool` and `agent` with. One expression may be shared, as by a YAML
 * anchor, so a name need only fit one of the places where the same text stands.
 */
export function checkNamesInExpressions(agents: ReadonlyMap<string, AgentInput>, place: Place): void {
  const bySource = new Map<string, Site[]>();
  for (const site of [...agents].flatMap(([name, input]) => sitesOf(name, input, place.at(name)))) {
    if (typeof site.source === "string") bySource.set(site.source, [...(bySource.get(site.source) ?? []), site]);
  }
  for (const [source, sites] of bySource) {
    const tools = [...new Set(sites.flatMap((site) => site.tools))];
    const names = [...new Set(sites.map((site) => site.agent))];
    sites[0]?.place.attempt(() => {
      checkNameTests(source, "tool", tools);
      checkNameTests(source, "agent", names);
    });
  }
}

/** Checks the tools and arguments that an agent's expressions look for in its history. */
export function checkHistoryNames(input: AgentInput, tools: ReadonlyMap<string, ToolSignature>, place: Place): void {
  for (const { source, place: here } of sitesOf("", input, place)) {
    if (typeof source !== "string") continue;
    here.attempt(() => {
      const root = parseSource(source);
      checkEarlierCalls(
        [...latestUses(root), ...toolsCompared(root).map((tool) => ({ tool, names: [] }))],
        tools,
        here,
      );
    });
  }
}

function sitesOf(agent: string, input: AgentInput, place: Place): Site[] {
  const listed = Object.entries(input.tools ?? {});
  const all = listed.map(([name]) => name);
  const inheritors = listed.filter(([, tool]) => tool.failed === undefined).map(([name]) => name);
  return [
    { source: input.failed, agent, tools: inheritors, place: place.at("failed") },
    ...listed.flatMap(([name, tool]) =>
      TOOL_EXPRESSIONS.map((key) => ({ source: tool[key], agent, tools: [name], place: place.at("tools", name, key) })),
    ),
    ...listed.flatMap(([name, { facts = {} }]) =>
      Object.entries(facts).map(([fact, source]) => ({
        source,
        agent,
        tools: [name],
        place: place.at("tools", name, "facts", fact),
      })),
    ),
    ...(input.limits ?? []).map(({ by, tools }, index) => ({
      source: by,
      agent,
      tools,
      place: place.at("limits", index, "by"),
    })),
    ...(input.rules ?? []).map(({ when, tools = all }, index) => ({
      source: when,
      agent,
      tools,
      place: place.at("rules", index, "when"),
    })),
  ];
}
