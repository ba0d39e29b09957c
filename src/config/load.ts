import { isObject, type Json } from "../base/json.ts";
import type { AgentSpec, ReleaseParts } from "../base/spec.ts";
import { type AgentConfig, checkAgentName, compileAgent, retentionOf } from "./agent.ts";
import type { AgentInput, ConfigInput } from "./input.ts";
import { ledgerOf } from "./ledger.ts";
import { checkNamesInExpressions } from "./names.ts";
import { configError } from "./place.ts";
import { agentSchema, configSchema } from "./schema.ts";
import { checkShape, fitting } from "./shape.ts";
import { type ConfigSource, DEFAULT_FILE, fileSource, objectSource } from "./source.ts";

export type { AgentConfig, ConfigInput };

export interface Config {
  /** As it was written. */
  readonly value: Json;
  /** What the config's paths are relative to. */
  readonly dir: string;
  /** An absolute path or a PostgreSQL URL, after `SHADOWGATE_LEDGER`. */
  readonly ledger: string;
  readonly agents: ReadonlyMap<string, AgentConfig>;
}

/** Reads, checks and compiles a config file or object. One `invalid_config` error lists the problems found. */
export function loadConfig(source: string | ConfigInput = DEFAULT_FILE): Config {
  const given = typeof source === "string" ? fileSource(source) : objectSource(source);
  const { dir, value, root, problems } = given;
  checkShape(configSchema, value, root);
  const ledger = root.at("ledger").attempt(() => ledgerOf(isObject(value) ? value.ledger : undefined, dir));
  const agents = compileAgents(given);
  if (ledger === undefined || problems.length > 0) throw configError(problems);
  return { value, dir, ledger, agents };
}

/** A loaded config as plain data, which can cross between threads as compiled expressions cannot. */
export interface PackedConfig extends Omit<Config, "agents"> {
  readonly releases: ReadonlyMap<string, ReleaseParts>;
}

export function packConfig({ agents, ...config }: Config): PackedConfig {
  return { ...config, releases: new Map([...agents].map(([name, { release }]) => [name, release])) };
}

/** The config just as it was loaded, whatever has since become of its file and of its releases' files. */
export function unpackConfig({ releases, ...config }: PackedConfig): Config {
  const agents = [...compileAgents({ ...objectSource(config.value), dir: config.dir })].map(
    ([name, agent]) => [name, { ...agent, release: releases.get(name) as ReleaseParts }] as const,
  );
  return { ...config, agents: new Map(agents) };
}

/** An agent that the config does not list: it is off, and has no tools. */
export function unlistedAgent(name: string): AgentSpec {
  const { dir, root } = objectSource({});
  return compileAgent(name, { mode: "off" }, dir, root);
}

/** Every agent of the right shape is compiled, so that a slip elsewhere does not hide its problems. */
function compileAgents({ value, dir, root }: ConfigSource): Map<string, AgentConfig> {
  const entries = isObject(value) && isObject(value.agents) ? Object.entries(value.agents) : undefined;
  if (entries?.length === 0) root.at("agents").report("`agents` lists no agent", "add one, with its `tools`");
  const retainAll = retentionOf(isObject(value) ? value.retain_at_least : undefined, root);
  const agents = new Map<string, AgentConfig>();
  const inputs = new Map<string, AgentInput>();
  for (const [name, given] of entries ?? []) {
    const place = root.at("agents", name);
    checkAgentName(name, place);
    const input = fitting(agentSchema, given);
    if (!input) continue;
    inputs.set(name, input);
    agents.set(name, compileAgent(name, input, dir, place, retainAll));
  }
  checkNamesInExpressions(inputs, root.at("agents"));
  return agents;
}
