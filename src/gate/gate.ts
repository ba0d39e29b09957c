import { ShadowgateError } from "../base/errors.ts";
import { checkId } from "../base/id.ts";
import { type Config, type ConfigInput, loadConfig } from "../config/load.ts";
import type { ReleaseInput } from "../config/release.ts";
import { Ledger } from "../ledger/ledger.ts";
import { Agent } from "./agent.ts";
import { LocalTransport } from "./protocol/local.ts";
import type { GateTransport } from "./protocol/transport.ts";
import { checkSecret } from "./upkeep/notify.ts";

export interface GateOptions {
  /** A config file's path, or the config itself. By default, `shadowgate.yaml` in the working directory. */
  readonly config?: string | ConfigInput;
  /** A SQLite file or `postgres://` URL. It overrides `SHADOWGATE_LEDGER` and the config's `ledger`. */
  readonly ledger?: string;
  /** The address of a `shadowgate serve`, in place of `config` and `ledger`. */
  readonly url?: string;
  /** That server's token for the agent. */
  readonly token?: string;
}

export interface AgentOptions {
  /** Adds to the config's `release`: whatever in code changes how the agent behaves, such as its prompt. */
  readonly release?: ReleaseInput;
}

/**
 * Loads the config and opens the ledger, making it if there is none. With a `url`, a server has both.
 *
 * @example
 * const gate = await openGate();
 * const support = await gate.agent("support", { release: { prompt } });
 */
export async function openGate(options: GateOptions = {}): Promise<Gate> {
  const { config: source, ledger, url, token } = options;
  // An unset variable must not quietly give a gate on a ledger of its own, which no kill would reach.
  if ("url" in options || "token" in options) {
    if (source !== undefined || ledger !== undefined)
      throw new ShadowgateError(
        "invalid_input",
        "with `url` and `token`, the server has the `config` and the `ledger`",
      );
    const { RemoteTransport } = await import("./protocol/remote.ts");
    return new Gate(new RemoteTransport(url, token));
  }
  const config = loadConfig(source);
  for (const { notify } of config.agents.values()) checkSecret(notify);
  return localGate(config, await Ledger.open(ledger ?? config.ledger, { create: true }));
}

/** @internal A gate on a ledger that is already open. Closing the gate closes it. */
export function localGate(config: Config, ledger: Ledger): Gate {
  return new Gate(new LocalTransport(config, ledger));
}

/** A config and its open ledger, here or on a server. One is enough for a process. */
export class Gate {
  readonly #transport: GateTransport;

  /** @internal */
  constructor(transport: GateTransport) {
    this.#transport = transport;
  }

  /** An agent of the config. One that is not listed is `off`: its cases go to people, and its calls are blocked. */
  async agent(name: string, { release = {} }: AgentOptions = {}): Promise<Agent> {
    if (checkId(name, "an agent's name").includes("/")) {
      throw new ShadowgateError("invalid_input", `the agent's name \`${name}\` has a \`/\``);
    }
    return new Agent(await this.#transport.connect(name, release));
  }

  /** Hands back overdue runs and sends notices, for at most 6 seconds, and closes the ledger. Any later call is blocked. */
  close(): Promise<void> {
    return this.#transport.close();
  }
}
