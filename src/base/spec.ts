import type { Expression } from "./expression/expression.ts";
import type { Json, JsonObject } from "./json.ts";
import type { Path } from "./path.ts";
import type { Effect } from "./words.ts";

/** One agent's config, checked and compiled, with defaults filled in. Durations are milliseconds. */
export interface AgentSpec {
  readonly name: string;
  readonly mode: "shadow" | "off";
  readonly tools: ReadonlyMap<string, ToolSpec>;
  readonly criteria: { readonly evals?: Criteria; readonly shadow?: Criteria; readonly canary?: Criteria };
  readonly liveTools: readonly string[];
  /** Rising percentages, ending in 100. */
  readonly ramp: readonly number[];
  readonly tripwires: readonly Tripwire[];
  readonly limits: readonly Limit[];
  /** Whether the words of a conversation are recorded. */
  readonly messages: boolean;
  /** How long a live run may go without a step before it is handed back. */
  readonly lease: number;
  /** How long a request for approval, and then the approval, stays usable. */
  readonly approvalExpiry: number;
  /** The webhook, and the environment variable that holds the secret its messages are signed with. */
  readonly notify?: { readonly url: string; readonly secretEnv: string };
  /** What the config adds to a release's fingerprint. Code may add more. */
  readonly release: ReleaseParts;
  readonly digests: { readonly safeguards: string; readonly criteria: string };
}

/** A release's fingerprint, part by part, so that two releases can be told apart without keeping any prompt. */
export interface ReleaseParts {
  /** Part name (`model`, `files/prompt.md`, `tools/issue_refund`) to the digest of its content. */
  readonly [part: string]: string;
}

/** What the policy needs to know of a tool. The bare kernel has only `rules`. */
export interface ToolPolicy {
  /** The tool's `allow` and `approve`, and every rule of the agent that names the tool or no tool. */
  readonly rules: readonly Rule[];
  readonly args?: ReadonlyMap<string, ArgSpec>;
  readonly exposure?: Expression;
  readonly recipient?: Expression;
  /** The address that the case itself came from. */
  readonly replyTo?: Expression;
  /** By name, in the order that they are worked out. One that a call brings with it is not worked out again. */
  readonly facts?: ReadonlyMap<string, Expression>;
}

export interface ToolSpec extends ToolPolicy {
  readonly name: string;
  readonly effect: Effect;
  readonly target?: readonly Path[];
  readonly oncePer: "case" | "target" | "call";
  /** The tool's own `failed`, or else the agent's. */
  readonly failed?: Expression;
  readonly compare: Comparison | false;
  readonly simulate?: Json;
  /** A call in a sentence, which is what a person reads first. */
  readonly summary?: Expression;
  readonly recipients: readonly string[];
  /** Paths in arguments and results whose values are kept out of the ledger. */
  readonly redact: readonly Path[];
}

export const ARG_TYPES = ["string", "number", "integer", "boolean", "date", "array", "object", "any"] as const;

export interface ArgSpec {
  /** A `date` is text of the form `2030-01-31`. */
  readonly type: (typeof ARG_TYPES)[number];
  /** It may be missing or null. */
  readonly optional: boolean;
}

export interface Rule {
  readonly name: string;
  readonly action: "deny" | "approve" | "audit";
  /** With no condition, the rule always applies. */
  readonly when?: Expression;
  /** The rule applies when the condition is false, as `allow` does. */
  readonly negated?: boolean;
}

export interface Comparison {
  readonly ignore: readonly Path[];
  readonly unordered: readonly Path[];
  readonly tolerance: readonly { readonly path: Path; readonly within: number }[];
  /** Groups of lists whose items belong together by position, and may be in any order only as whole rows. */
  readonly together?: readonly (readonly Path[])[];
  readonly normalize?: readonly { readonly path: Path; readonly steps: readonly Normalizer[] }[];
  /** Text that may be worded otherwise, and that people must still read a sample of. */
  readonly prose?: readonly Path[];
}

/** An expression here is over `value`. */
export type Normalizer = "case" | "space" | "number" | Expression;

/** A ceiling on some tools' actions, across cases and processes. It refuses one call, and kills nothing. */
export interface Limit {
  readonly name: string;
  readonly tools: readonly string[];
  /** Each of its values has a ceiling of its own. With none, all calls share one. */
  readonly by?: Expression;
  /** What is added up: the actions' exposure, or their number. */
  readonly measure: "total" | "count";
  readonly most: number;
  readonly per: number;
  readonly whenOver: "deny" | "approve";
}

/** One stage's bar. `cases`, `agreement`, `reviewed` and `duration` are minimums; the other measures are maximums. */
export interface CriteriaInput {
  readonly cases?: number;
  readonly agreement?: number;
  readonly reviewed?: number;
  readonly duration?: string;
  /** By default 0, as are `blocked` and `undecided`. */
  readonly riskier?: number;
  readonly riskier_rate?: number;
  readonly blocked?: number;
  readonly undecided?: number;
  readonly different?: number;
  readonly errored?: number;
  readonly unreviewed?: number;
  /** How many of the runs that match apart from their prose must have a ruling. By default 20. */
  readonly prose_read?: number | "all";
  readonly handed_back?: number;
  readonly refuted?: number;
  readonly uncertain?: number;
  readonly cost_per_case?: number;
  /** Asks for a passed `rehearse`. */
  readonly rehearsed?: boolean;
  /** The owner who must sign. */
  readonly signer?: string;
  /** `agreement` and `riskier_rate` must then hold by a bound, at this confidence. */
  readonly confidence?: number;
  /** The source of the decisions to compare with. By default `people`. */
  readonly against?: string;
  /** Lets reviewers' rulings change the numbers. */
  readonly rulings?: "count";
  /** How long a run may wait for its decision before it counts as `undecided`. */
  readonly grace?: string;
}

export const DEFAULT_PROSE_READ = 20;

/** A bar with its durations parsed. Keys stay the config's own, because reports show them by these names. */
export interface Criteria extends Omit<CriteriaInput, "duration" | "grace"> {
  readonly duration?: number;
  readonly grace?: number;
}

interface ActionTripwire {
  readonly name: string;
  /** Only an action of one of these can trip it. */
  readonly tools: readonly string[];
}

export interface WindowTripwire extends ActionTripwire {
  readonly kind: "window";
  /** The actions that are counted. It includes `tools`. */
  readonly among: readonly string[];
  readonly window: number;
  readonly above: number;
}

export interface TotalTripwire extends ActionTripwire {
  readonly kind: "total";
  readonly total: number;
  readonly per: number;
}

export interface DriftTripwire extends ActionTripwire {
  readonly kind: "drift";
  readonly among: readonly string[];
  readonly falseAlarmEvery: number;
}

export interface RefutedTripwire extends ActionTripwire {
  readonly kind: "refuted";
  readonly refuted: number;
}

export type Tripwire = WindowTripwire | TotalTripwire | DriftTripwire | RefutedTripwire;

/** The variables that a rule sees. */
export type CallScope = {
  readonly agent: string;
  readonly tool: string;
  readonly args: Json;
  readonly context: JsonObject;
  readonly facts?: JsonObject;
};
