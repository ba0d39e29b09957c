import { ShadowgateError } from "../base/errors.ts";
import { isList, type Json } from "../base/json.ts";
import { suggest } from "../base/suggest.ts";
import type { Agent, Undo } from "../gate/agent.ts";
import type { ToolOptions } from "../gate/tool.ts";
import { fits, sampleOf } from "./sample.ts";

export type AnyOptions = ToolOptions<unknown, unknown>;

/** `simulate`, `overlay`, `facts` and `undo` by tool name, where a framework's types do not tie a name to its arguments. */
// oxlint-disable-next-line typescript/no-explicit-any -- `unknown` would refuse a function that names its own types
export type OptionsByName = Readonly<Record<string, ToolOptions<any, any> | undefined>>;

const FACTS = new WeakMap<Agent, Map<string, AnyOptions["facts"]>>();

const CREDENTIAL_KEY = /^(authorization|headers)/i;

/** A mistyped name would leave a tool without its `simulate` or `undo`, and nothing would say so. */
export function checkNames(options: object, names: readonly string[]): void {
  const unknown = Object.keys(options).find((name) => !names.includes(name));
  if (unknown === undefined) return;
  throw new ShadowgateError("invalid_input", `options are given for \`${unknown}\`, which is not one of the tools`, {
    help: suggest(unknown, names),
  });
}

/** Adds what the model is told of a tool to the release, less what a framework's upgrade is apt to reword. */
export function fingerprint(agent: Agent, name: string, definition: object): void {
  const text = JSON.stringify(definition, (key, value: Json) => {
    if (isBoilerplate(key, value)) return undefined;
    return key === "required" && isList(value) ? value.map(String).sort() : value;
  });
  agent.define(name, JSON.parse(text) as Json);
}

function isBoilerplate(key: string, value: Json): boolean {
  if (key === "minimum" || key === "maximum") return Math.abs(Number(value)) === Number.MAX_SAFE_INTEGER;
  return (key === "$schema" && typeof value === "string") || (key === "additionalProperties" && value === false);
}

/** Admits a tool whose calls never reach this process's gate. Only a read may be one. */
export function declareUnseen(agent: Agent, name: string, settings: object = {}): void {
  agent.declare({ name, isUnseen: true });
  if (!agent.survey && agent.tools.get(name)?.effect !== "read") {
    throw new ShadowgateError("invalid_config", `\`${name}\` runs where the gate cannot see it, even in shadow`, {
      help: `if it only reads, list it as \`${name}: { effect: read }\`; otherwise replace it with a function tool`,
    });
  }
  // A rotated credential is not a new release.
  fingerprint(agent, name, Object.fromEntries(Object.entries(settings).filter(([key]) => !CREDENTIAL_KEY.test(key))));
}

/** Registers a tool's `undo` and `facts`, and gives its options with a `simulate` that is valid for its output schema. */
export function declareOptions(
  agent: Agent,
  name: string,
  options: AnyOptions = {},
  outputSchema?: () => Json,
): AnyOptions {
  if (options.undo) agent.undos.set(name, options.undo as Undo);
  if (options.facts) FACTS.set(agent, (FACTS.get(agent) ?? new Map()).set(name, options.facts));
  const tool = agent.tools.get(name);
  if (!tool || !outputSchema || options.simulate !== undefined) return options;
  if (tool.simulate !== undefined) {
    if (fits(tool.simulate, outputSchema())) return options;
    throw new ShadowgateError(
      "invalid_config",
      `the config's \`simulate\` for \`${name}\` does not fit its output schema`,
    );
  }
  const simulate = (): Json => sampleOf(outputSchema(), name);
  // A read is seldom simulated, so only other tools must show at set-up that they can be.
  if (tool.effect !== "read") simulate();
  return { ...options, simulate };
}

/** A tool's `facts` option, for a proposal that is judged without reaching the tool. */
export function factsOption(agent: Agent, name: string): AnyOptions["facts"] {
  return FACTS.get(agent)?.get(name);
}

/** The second lock's error. It fails the run, since a tool that is quietly withheld would spoil the evidence. */
export function notGated(agent: Agent, name: string, wrapper: string): ShadowgateError {
  return new ShadowgateError("invalid_input", `\`${name}\` is not behind the gate of \`${agent.name}\``, {
    help: `pass every tool through ${wrapper}, and use only what it returns`,
  });
}
