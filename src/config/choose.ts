import { ShadowgateError } from "../base/errors.ts";
import { suggest } from "../base/suggest.ts";
import type { AgentConfig, Config } from "./load.ts";

/** The agent that was asked for, or the only one. */
export function chooseAgent(wanted: string | undefined, known: readonly string[], where: string): string {
  const [only, another] = known;
  if (wanted === undefined && only !== undefined && another === undefined) return only;
  if (wanted !== undefined && known.includes(wanted)) return wanted;
  if (wanted !== undefined)
    throw new ShadowgateError("not_found", `${where} has no agent \`${wanted}\``, { help: suggest(wanted, known) });
  throw new ShadowgateError("invalid_input", `${where} has ${only === undefined ? "no agent" : "several agents"}`, {
    help: only === undefined ? undefined : `name one with --agent: ${known.join(", ")}`,
  });
}

export function specOf({ agents }: Config, wanted: string | undefined): AgentConfig {
  return agents.get(chooseAgent(wanted, [...agents.keys()], "the config")) as AgentConfig;
}
