import { AssertionError } from "node:assert";
import { specOf } from "./config/choose.ts";
import { type ConfigInput, loadConfig } from "./config/load.ts";
import { Ledger } from "./ledger/ledger.ts";
import { readControl } from "./operations/control.ts";
import { readSignOffs } from "./operations/sign-off-file.ts";
import { unsignedTools } from "./rollout/authority.ts";
import { drill } from "./trials/drill.ts";

export interface CheckOptions {
  /** A config file's path, or the config itself. By default, `shadowgate.yaml` in the working directory. */
  readonly config?: string | ConfigInput;
  /** Optional when the config has one agent. */
  readonly agent?: string;
}

export interface GrantOptions extends CheckOptions {
  /** A file written by `shadowgate grants --export`. With it, no ledger is opened. */
  readonly signOffs?: string;
}

/**
 * Fails unless every lock of every tool refuses a violation planted against it. It needs no ledger, and runs no tool.
 *
 * @example
 * test("each lock refuses alone", () => assertLocksHold());
 */
export async function assertLocksHold({ config, agent }: CheckOptions = {}): Promise<void> {
  const failed = (await drill(specOf(loadConfig(config), agent))).probes.filter(({ passed }) => !passed);
  const lines = failed.map(
    ({ tool, violation, expected, observed }) => `${tool}, ${violation}: expected ${expected}, saw ${observed}`,
  );
  if (lines.length > 0) throw new AssertionError({ message: `the drill failed:\n${lines.join("\n")}` });
}

/**
 * Fails if `live_tools` has a tool that no owner has ever signed for.
 *
 * @example
 * test("we deploy only what was signed", () => assertGrantsSigned({ signOffs: "sign-offs.json" }));
 */
export async function assertGrantsSigned({ config: source, agent, signOffs }: GrantOptions = {}): Promise<void> {
  const config = loadConfig(source);
  const spec = specOf(config, agent);
  if (spec.liveTools.length === 0) return;
  const control =
    signOffs === undefined
      ? await Ledger.use(config.ledger, {}, (ledger) => readControl(ledger, spec.name))
      : readSignOffs(spec.name, signOffs);
  const unsigned = unsignedTools(spec, control);
  if (unsigned.length > 0)
    throw new AssertionError({ message: `live_tools has what no owner has signed for: ${unsigned.join(", ")}` });
}
