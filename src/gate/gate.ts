import { ShadowgateError } from "../base/errors.ts";
import { checkId } from "../base/id.ts";
import { type Config, type ConfigInput, loadConfig, unlistedAgent } from "../config/load.ts";
import { extendRelease, type ReleaseInput } from "../config/release.ts";
import { Ledger } from "../ledger/ledger.ts";
import { Agent } from "./agent.ts";
import { deploy, introduce } from "./deployment.ts";
import { checkSecret } from "./upkeep/notify.ts";
import { Upkeep } from "./upkeep/upkeep.ts";

export interface GateOptions {
  /** A config file's path, or the config itself. By default, `shadowgate.yaml` in the working directory. */
  readonly config?: string | ConfigInput;
  /** A SQLite file or `postgres://` URL. It overrides `SHADOWGATE_LEDGER` and the config's `ledger`. */
  readonly ledger?: string;
}

export interface AgentOptions {
  /** Adds to the config's `release`: whatever in code changes how the agent behaves, such as its prompt. */
  readonly release?: ReleaseInput;
}

/**
 * Loads the config and opens the ledger, making it if there is none.
 *
 * @example
 * const gate = await openGate();
 * const support = await gate.agent("support", { release: { prompt } });
 */
export async function openGate({ config: source, ledger }: GateOptions = {}): Promise<Gate> {
  const config = loadConfig(source);
  for (const { notify } of config.agents.values()) checkSecret(notify);
  return new Gate(config, await Ledger.open(ledger ?? config.ledger, { create: true }));
}

/** A config and its open ledger. One is enough for a process. */
export class Gate {
  readonly #config: Config;
  readonly #ledger: Ledger;
  readonly #upkeep = new Map<string, Upkeep>();

  /** @internal */
  constructor(config: Config, ledger: Ledger) {
    this.#config = config;
    this.#ledger = ledger;
  }

  /** An agent of the config. One that is not listed is `off`: its cases go to people, and its calls are blocked. */
  async agent(name: string, { release = {} }: AgentOptions = {}): Promise<Agent> {
    if (checkId(name, "an agent's name").includes("/")) {
      throw new ShadowgateError("invalid_input", `the agent's name \`${name}\` has a \`/\``);
    }
    const spec = this.#config.agents.get(name) ?? unlistedAgent(name);
    const deployment = deploy(this.#ledger, spec, extendRelease(spec.release, release, this.#config.dir));
    // From here on `kill` knows the agent. The release is recorded with its first run, when adapters have added to it.
    await introduce(deployment, []);
    const upkeep = this.#upkeep.get(name) ?? new Upkeep(this.#ledger, spec, warn);
    this.#upkeep.set(name, upkeep);
    await upkeep.started;
    return new Agent(deployment, () => upkeep.soon());
  }

  /** Hands back overdue runs and sends notices, for at most 6 seconds, and closes the ledger. Any later call is blocked. */
  async close(): Promise<void> {
    await Promise.all([...this.#upkeep.values()].map((upkeep) => upkeep.stop()));
    await this.#ledger.close();
  }
}

function warn(problem: string): void {
  process.emitWarning(problem, "ShadowgateWarning");
}
