import { resolve } from "node:path";
import { ShadowgateError } from "../base/errors.ts";
import { chooseAgent, specOf } from "../config/choose.ts";
import type { AgentConfig, Config } from "../config/load.ts";
import type { Peek } from "../config/peek.ts";
import { Ledger, type OpenOptions, READ_ONLY } from "../ledger/ledger.ts";
import { agentsInEvents } from "../ledger/maintenance/before-migration.ts";
import type { Access } from "../ledger/stores/store.ts";
import { listAgents } from "../ledger/streams/control.ts";
import type { CommonOptions } from "./options/common.ts";
import { warn } from "./terminal/output.ts";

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

/** Runs a command's body with the config, its agent and the open ledger. */
export async function withAgent<T>(
  options: CommonOptions,
  body: (agent: OpenAgent) => Promise<T>,
  open: OpenOptions = {},
): Promise<T> {
  const config = await configOf(options);
  const spec = specOf(config, options.agent);
  return Ledger.use(config.ledger, open, async (ledger) => {
    if (!open.create) warnOfOtherName(spec.name, config, await ledger.read(listAgents));
    return body({ config, spec, ledger });
  });
}

/** Code that asks for an agent that the config lacks gets one that is off, and every case quietly goes to people. */
function warnOfOtherName(agent: string, { agents }: Config, known: readonly string[]): void {
  const unlisted = known.filter((name) => !agents.has(name)).map((name) => `\`${name}\``);
  if (known.includes(agent) || unlisted.length === 0) return;
  warn(
    `the ledger has never seen \`${agent}\`, but has seen ${unlisted.join(", ")}: an agent is off unless the config lists the name that \`gate.agent\` is given`,
  );
}

/** Runs a command's body with the ledger alone. */
export async function withLedger<T>(
  options: CommonOptions,
  body: (ledger: Ledger, peek?: Peek) => Promise<T>,
): Promise<T> {
  const { url, peek } = await findLedger(options);
  return Ledger.use(url, {}, (ledger) => body(ledger, peek));
}

/** Where the ledger is. This needs no valid config, and with `--ledger` none at all. */
export async function findLedger(options: CommonOptions): Promise<{ url: string; peek: Peek | undefined }> {
  const { peekConfig } = await import("../config/peek.ts");
  const given = options.ledger ?? (process.env.SHADOWGATE_LEDGER || undefined);
  let peek: Peek | undefined;
  try {
    peek = peekConfig(options.config);
  } catch (error) {
    if (!(error instanceof ShadowgateError)) throw error;
    const help = "this command needs only the ledger: name it with --ledger, or name a config that does with --config";
    if (given === undefined) throw new ShadowgateError(error.code, error.problem, { place: error.place, help });
  }
  return { url: given ?? peek?.ledger ?? "", peek };
}

/** The agent that `--agent` names, or else the config's only one, or with no config the ledger's only one. */
export async function agentName(
  options: CommonOptions,
  ledger: Ledger,
  peek: Peek | undefined,
  access = READ_ONLY,
): Promise<string> {
  if (options.agent !== undefined) return options.agent;
  if (peek?.agents.length) return chooseAgent(undefined, peek.agents, "the config");
  return chooseAgent(undefined, await knownAgents(ledger, access), `the ledger ${ledger.location}`);
}

export function knownAgents(ledger: Ledger, access: Access): Promise<string[]> {
  return ledger.isMigrated ? ledger.transact(access, listAgents) : ledger.transactInAnyFormat(access, agentsInEvents);
}

/** For what people must be able to do in an incident, when the config may be broken or out of reach. */
export function withKnownAgent<T>(
  options: CommonOptions,
  body: (ledger: Ledger, agent: string) => Promise<T>,
): Promise<T> {
  return withLedger(options, async (ledger, peek) => {
    const wanted = await agentName(options, ledger, peek);
    return body(ledger, chooseAgent(wanted, await ledger.read(listAgents), `the ledger ${ledger.location}`));
  });
}
