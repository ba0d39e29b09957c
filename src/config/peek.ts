import { isObject, type Json, own } from "../base/json.ts";
import type { AgentSpec } from "../base/spec.ts";
import { ledgerOf } from "./ledger.ts";
import { webhookOf } from "./notify.ts";
import { configError } from "./place.ts";
import { DEFAULT_FILE, fileSource } from "./source.ts";

export interface Peek {
  readonly ledger: string;
  readonly agents: string[];
  /** Gives `undefined` for a webhook that cannot be used: that must not stop a kill. */
  notify(agent: string): AgentSpec["notify"];
}

/**
 * What `kill` needs of a config, however invalid the rest is. It loads neither zod nor CEL, so that it starts quickly.
 * It throws only if the file cannot be read as YAML or leaves the ledger in doubt.
 */
export function peekConfig(path: string = DEFAULT_FILE): Peek {
  const { value, dir, root, problems } = fileSource(path);
  const ledger = root.at("ledger").attempt(() => ledgerOf(field(value, "ledger"), dir));
  const doubts = problems.filter(({ keys }) => keys[0] === "ledger");
  if (ledger === undefined || doubts.length > 0) throw configError(doubts);
  const agents = field(value, "agents");
  return {
    ledger,
    agents: isObject(agents) ? Object.keys(agents) : [],
    notify: (agent) => root.attempt(() => webhookOf(field(field(agents, agent), "notify"))),
  };
}

function field(value: Json | undefined, key: string): Json | undefined {
  return isObject(value) ? own(value, key) : undefined;
}
