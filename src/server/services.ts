import type { AgentSpec } from "../base/spec.ts";
import { chooseAgent } from "../config/choose.ts";
import type { Config } from "../config/load.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { ServedGate } from "./served-gate.ts";

/** What the server keeps for one agent of its config. */
export interface Served {
  readonly spec: AgentSpec;
  readonly gate: ServedGate;
}

/** What a route answers with. Each thread has its own, just as each server on a ledger has. */
export interface Services {
  readonly ledger: Ledger;
  readonly agents: ReadonlyMap<string, Served>;
}

export function servicesOf(agents: Config["agents"], ledger: Ledger): Services {
  const served = [...agents].map(([name, spec]) => [name, { spec, gate: new ServedGate(ledger, spec) }] as const);
  return { ledger, agents: new Map(served) };
}

export function servedAs({ agents }: Services, name: string | undefined): Served {
  return agents.get(chooseAgent(name, [...agents.keys()], "the server's config")) as Served;
}
