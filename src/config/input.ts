import type { Json } from "../base/json.ts";
import type { ArgSpec, CriteriaInput } from "../base/spec.ts";
import type { Effect } from "../base/words.ts";
import type { RuleInput } from "../policy/engine.ts";
import type { ReleaseInput } from "./release.ts";
import type { WatchInput } from "./watch.ts";

/**
 * What `shadowgate.yaml` holds, as an object. Durations are text such as `24h`, expressions are CEL, and paths into
 * arguments are dotted, with `*` for every item of a list.
 *
 * @example
 * const config: ConfigInput = {
 *   agents: { support: { tools: { lookup_order: { effect: "read" }, issue_refund: { allow: "args.amount <= 500" } } } },
 * };
 */
export interface ConfigInput {
  /** A SQLite file or a `postgres://` URL. By default `.shadowgate/ledger.db`. `SHADOWGATE_LEDGER` overrides it. */
  readonly ledger?: string;
  /** For every agent, the least age at which `erase --older-than` and `ledger prune` may take a case. */
  readonly retain_at_least?: string;
  readonly agents: Readonly<Record<string, AgentInput>>;
}

export interface AgentInput {
  /** By default `shadow`. Only an owner's sign-off goes higher. */
  readonly mode?: "shadow" | "off";
  readonly release?: ReleaseInput;
  /** A condition on `result` that means "refused, nothing done". */
  readonly failed?: string | boolean;
  /** Whatever is not listed is blocked. */
  readonly tools?: Readonly<Record<string, ToolInput>>;
  readonly rules?: readonly RuleInput[];
  readonly criteria?: {
    readonly evals?: CriteriaInput;
    readonly shadow?: CriteriaInput;
    readonly canary?: CriteriaInput;
  };
  /** What this deployment may run for real, once a sign-off also grants it. By default, nothing. */
  readonly live_tools?: readonly string[];
  /** Rising percentages that end in 100. By default `[15, 25, 50, 100]`. */
  readonly ramp?: readonly number[];
  readonly tripwires?: readonly TripwireInput[];
  readonly limits?: readonly LimitInput[];
  /** Whether the words of a conversation are recorded. By default they are, unless a tool uses `redact`. */
  readonly messages?: boolean;
  /** How long a live run may go without a step before it is handed back. By default `15m`. */
  readonly lease?: string;
  /** How long a request for approval, and then the approval, stays usable. By default `24h`. */
  readonly approval_expiry?: string;
  /** Like the config's own, for this agent. The longer of the two holds. */
  readonly retain_at_least?: string;
  /** A webhook for trips, kills, approvals and hand-backs. */
  readonly notify?: string | NotifyInput;
  /** How `shadowgate watch` checks its writes against the system of record. */
  readonly watch?: WatchInput;
}

export interface ToolInput {
  /** By default `write`. Only a `read` runs in shadow. */
  readonly effect?: Effect;
  /** Each argument's type, with `?` if it may be missing or null. Any other argument then blocks the call. */
  readonly args?: Readonly<Record<string, ArgSpec["type"] | `${ArgSpec["type"]}?`>>;
  /** By name, expressions whose values the others read as `facts.NAME`. One that fails blocks the call. */
  readonly facts?: Readonly<Record<string, string>>;
  /** An expression that gives the call in a sentence, which is what a person reads first. */
  readonly summary?: string;
  /** A condition: false blocks the call. */
  readonly allow?: string | boolean;
  /** A condition: true needs a person, when live. */
  readonly approve?: string | boolean;
  /** The arguments that say what it acts on, for spotting repeats. */
  readonly target?: readonly string[];
  /** Where a repeat is blocked: within a `case` (the default), on a `target` across cases, or never (`call`). */
  readonly once_per?: "case" | "target" | "call";
  /** How much is at stake: an expression or a number. */
  readonly exposure?: string | number;
  /** Replaces the agent's `failed`. */
  readonly failed?: string | boolean;
  /** `false` leaves the tool out of the comparison with people. */
  readonly compare?: boolean | CompareInput;
  /** What the agent is told in shadow. */
  readonly simulate?: Json;
  /** For a `contact` tool: an expression that gives the address, or a list of them. */
  readonly recipient?: string;
  /** For a `contact` tool at 100%: the addresses that need no approval, such as `*@example.com`. */
  readonly recipients?: readonly string[];
  /** For a `contact` tool: an expression over `context` that gives the address which the case came from. */
  readonly reply_to?: string;
  /** Paths whose values are kept out of the ledger. One that only results have starts with `result.`. */
  readonly redact?: readonly string[];
}

export interface CompareInput {
  readonly ignore?: readonly string[];
  /** Lists whose order does not matter. Those in an inner list move together, as the columns of one table. */
  readonly unordered?: readonly (string | readonly string[])[];
  /** By path: `case`, `space`, `number`, an expression over `value`, or a list of these to apply in turn. */
  readonly normalize?: Readonly<Record<string, string | readonly string[]>>;
  /** Text that may be worded otherwise, and that people must still read a sample of. */
  readonly prose?: readonly string[];
  /** By path, how far two numbers may differ and still agree. */
  readonly tolerance?: Readonly<Record<string, number>>;
}

/** A ceiling on some tools' actions, across cases and processes. Give `total` or `count`. */
export interface LimitInput {
  readonly name: string;
  readonly tools: readonly string[];
  /** An expression, each of whose values has a ceiling of its own. By default, all calls share one. */
  readonly by?: string;
  /** The most exposure, summed. */
  readonly total?: number;
  /** The most actions. */
  readonly count?: number;
  readonly per: string;
  /** What happens to a call that would go over. By default `deny`. */
  readonly then?: "deny" | "approve";
}

/** Give one of: `window` and `above`; `total` and `per`; `false_alarm_every`; `refuted`. */
export interface TripwireInput {
  readonly name: string;
  /** Only an action of these can trip it. A `refuted` tripwire covers every tool but the reads by default. */
  readonly tools?: readonly string[];
  /** The actions that a share is taken of, besides those of `tools`. By default, writes and handoffs. */
  readonly among?: readonly string[];
  readonly window?: number;
  readonly above?: number;
  readonly total?: number;
  readonly per?: string;
  readonly false_alarm_every?: number;
  readonly refuted?: number;
}

/** Give `url` or `url_env`. */
export interface NotifyInput {
  readonly url?: string;
  /** The environment variable that holds the URL. */
  readonly url_env?: string;
  /** The environment variable that holds the signing secret. By default `SHADOWGATE_WEBHOOK_SECRET`. */
  readonly secret_env?: string;
}
