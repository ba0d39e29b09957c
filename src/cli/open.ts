import { resolve } from "node:path";
import { ShadowgateError } from "../base/errors.ts";
import { suggest } from "../base/suggest.ts";
import type { AgentConfig, Config } from "../config/load.ts";
import { Ledger, type OpenOptions } from "../ledger/ledger.ts";
import type { CommonOptions } from "./options.ts";

export interface OpenAgent {
  readonly config: Config;
  readonly spec: AgentConfig;
  readonly ledger: Ledger;
}

/** The config, with `--ledger` applied. The loader is heavy, so commands that can do without it never import it. */
export async function configOf(options: CommonOptions): Promise<Config> {
  const { loadConfig } = await import("../config/load.ts");
  const config = loadConfig(options.config);
  return options.ledger === undefined ? config : { ...config, ledger: absolute(options.ledger) };
}

function absolute(ledger: string): string {
  return ledger.includes("://") ? ledger : resolve(ledger);
}

/** The agent that `--agent` names, or the only one. */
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

export function specOf(config: Config, options: CommonOptions): AgentConfig {
  const name = chooseAgent(options.agent, [...config.agents.keys()], "the config");
  return config.agents.get(name) as AgentConfig;
}

export async function using<T>(url: string, open: OpenOptions, body: (ledger: Ledger) => Promise<T>): Promise<T> {
  const ledger = await Ledger.open(url, open);
  try {
    return await body(ledger);
  } finally {
    await ledger.close();
  }
}

/** Runs a command's body with the config, its agent and the open ledger. */
export async function withAgent<T>(
  options: CommonOptions,
  body: (agent: OpenAgent) => Promise<T>,
  open: OpenOptions = {},
): Promise<T> {
  const config = await configOf(options);
  const spec = specOf(config, options);
  return using(config.ledger, open, (ledger) => body({ config, spec, ledger }));
}

/** Runs a command's body with the ledger alone. It needs no valid config, and with `--ledger` none at all. */
export async function withLedger<T>(options: CommonOptions, body: (ledger: Ledger) => Promise<T>): Promise<T> {
  const given = options.ledger ?? (process.env.SHADOWGATE_LEDGER || undefined);
  return using(given ?? (await import("../config/peek.ts")).peekConfig(options.config).ledger, {}, body);
}
