import * as z from "zod";
import type { Json } from "../base/json.ts";
import { ARG_TYPES, type CriteriaInput } from "../base/spec.ts";
import type { RuleInput } from "../policy/engine.ts";
import { amount, condition, duration, optional, section, share, text, texts, variable, wholeNumber } from "./fields.ts";
import type {
  AgentInput,
  CompareInput,
  ConfigInput,
  LimitInput,
  NotifyInput,
  ToolInput,
  TripwireInput,
} from "./input.ts";
import { watchSchema } from "./watch.ts";

const LONGEST_WINDOW = 10_000;
const LARGEST_BUDGET = 1_000_000;

const count = wholeNumber(0);

const compare = section<CompareInput>({
  ignore: optional(texts, "Paths of arguments that may differ."),
  unordered: optional(
    z.array(z.union([text, texts], { error: "a path or a list of paths" })),
    "Paths of lists whose order does not matter. Those in an inner list move together.",
  ),
  normalize: optional(
    z.record(
      z.string(),
      z.union([text, texts.min(1)], { error: "`case`, `space`, `number`, an expression or a list of these" }),
    ),
    "By path: case, space, number, a CEL expression over value, or a list of these to apply in turn.",
  ),
  prose: optional(texts, "Paths of text that may be worded otherwise, and that people must still read a sample of."),
  tolerance: optional(z.record(z.string(), amount), "By path, how far two numbers may differ and still agree."),
});

const tool = section<ToolInput>({
  effect: optional(
    z.enum(["read", "write", "handoff", "contact"]),
    "What the tool does to the world. Only a read runs in shadow. Default: write.",
  ),
  args: optional(
    z.record(z.string(), z.enum(ARG_TYPES.flatMap((type) => [type, `${type}?` as const]))),
    "Each argument's type, with ? if it may be missing or null. Any other argument then blocks the call.",
  ),
  facts: optional(
    z.record(z.string(), text),
    "By name, CEL expressions whose values the others read as facts.NAME. One that fails blocks the call.",
  ),
  summary: optional(text, "A CEL expression that gives the call in a sentence, which is what a person reads first."),
  allow: optional(condition, "A CEL condition: false blocks the call."),
  approve: optional(condition, "A CEL condition: true needs a person, when live."),
  target: optional(texts.min(1), "Paths of the arguments that say what it acts on, for spotting repeats."),
  once_per: optional(
    z.enum(["case", "target", "call"]),
    "Where a repeat is blocked: within a case (the default), on a target across cases, or never (call).",
  ),
  exposure: optional(z.union([text, amount], { error: "a CEL expression or a number" }), "How much is at stake."),
  failed: optional(condition, "Replaces the agent's `failed` for this tool."),
  compare: optional(
    z.union([z.boolean(), compare], { error: "`false` or a map" }),
    "How its actions are compared with people's. false leaves them out.",
  ),
  simulate: optional(z.any() as z.ZodType<Json>, "What the agent is told in shadow."),
  recipient: optional(text, "For a contact tool: a CEL expression that gives the address, or a list of them."),
  recipients: optional(texts, "For a contact tool at 100%: addresses that need no approval. * is part of one."),
  reply_to: optional(text, "For a contact tool: a CEL expression over context that gives the case's own address."),
  redact: optional(texts, "Paths whose values stay out of the ledger. One that only results have starts with result."),
});

const rule = section<RuleInput>({
  name: text.describe("Shown with every verdict that the rule decides or marks."),
  action: z.enum(["deny", "approve", "audit"]).describe("deny beats approve beats audit, in any order."),
  tools: optional(texts.min(1), "The tools it covers. Default: all."),
  when: optional(text, "A CEL condition over agent, tool, args, context, history and facts. Default: always."),
});

const criteria = section<CriteriaInput>({
  cases: optional(wholeNumber(1), "The fewest decided runs; in a canary, live runs."),
  agreement: optional(share, "The lowest share of decided runs that match."),
  reviewed: optional(count, "The fewest live runs with a reviewer's ruling."),
  duration: optional(duration, "The shortest time that the evidence must span."),
  riskier: optional(count, "The most riskier runs. Default: 0."),
  riskier_rate: optional(share, "The highest share of riskier runs. Needs confidence."),
  blocked: optional(count, "The most calls blocked through the agent's own fault. Default: 0."),
  undecided: optional(count, "The most runs older than grace that proposed a write and have no decision. Default: 0."),
  different: optional(count, "The most runs with the outcome different."),
  errored: optional(count, "The most runs that crashed or never finished."),
  unreviewed: optional(count, "The most runs that still wait for a reviewer's ruling."),
  prose_read: optional(
    z.union([wholeNumber(1), z.literal("all")], { error: "a whole number from 1 up, or `all`" }),
    "How many of the runs that match apart from their prose must have a ruling. Default: 20.",
  ),
  handed_back: optional(count, "The most live runs returned to people."),
  refuted: optional(count, "The most REFUTED writes. Naming it makes a live write with no finding uncertain."),
  uncertain: optional(count, "The most UNCERTAIN writes. Default: 0 once refuted is named."),
  cost_per_case: optional(amount, "The highest mean cost of a run."),
  rehearsed: optional(z.boolean(), "true asks for a passed rehearsal."),
  signer: optional(text, "The owner who must sign."),
  confidence: optional(share, "agreement and riskier_rate must then hold by a bound, at this confidence."),
  against: optional(text, "The source of the decisions to compare with. Default: people."),
  rulings: optional(z.enum(["count"]), "count lets reviewers' rulings change the numbers."),
  grace: optional(duration, "How long a run may wait for its decision before it counts as undecided. Default: 0s."),
});

const tripwire = section<TripwireInput>({
  name: text.describe("Shown when it trips."),
  tools: optional(texts.min(1), "Only an action of these can trip it. Default for refuted: all but the reads."),
  among: optional(texts.min(1), "What a share is taken of, besides tools. Default: writes and handoffs."),
  window: optional(wholeNumber(2, LONGEST_WINDOW), "With above: how many of the latest actions are counted."),
  above: optional(share, "With window: it trips when the share of tools is strictly above this."),
  total: optional(amount, "With per: the most exposure, summed."),
  per: optional(duration, "With total: the time over which exposure is summed."),
  false_alarm_every: optional(
    wholeNumber(2, LARGEST_BUDGET),
    "Trips when the share of tools drifts above its shadow rate; falsely, at most once in this many actions on average.",
  ),
  refuted: optional(wholeNumber(1), "Trips once this many writes are REFUTED."),
});

const limit = section<LimitInput>({
  name: text.describe("Shown with every call that it stops."),
  tools: texts.min(1).describe("The tools whose actions it adds up."),
  by: optional(text, "A CEL expression, each of whose values has a ceiling of its own. Default: one for all calls."),
  total: optional(amount, "The most exposure, summed. Give this or count."),
  count: optional(count, "The most actions. Give this or total."),
  per: duration.describe("The time over which actions are added up."),
  // oxlint-disable-next-line unicorn/no-thenable -- a key of the config, whose value is never a function
  then: optional(z.enum(["deny", "approve"]), "What happens to a call that would go over. Default: deny."),
});

const notify = section<NotifyInput>({
  url: optional(text, "The webhook's URL."),
  url_env: optional(variable, "The environment variable that holds the URL."),
  secret_env: optional(variable, "The variable that holds the signing secret. Default: SHADOWGATE_WEBHOOK_SECRET."),
});

export const agentSchema = section<AgentInput>({
  mode: optional(z.enum(["shadow", "off"]), "Default: shadow. Only an owner's sign-off goes higher."),
  release: optional(
    z.looseObject({ files: optional(texts, "Files whose contents are part of the release, relative to the config.") }),
    "What makes one version of the agent: any fields, such as model, and files.",
  ),
  failed: optional(condition, "A CEL condition on result that means: refused, nothing done."),
  tools: optional(z.record(z.string(), tool), "The agent's tools, by name. Whatever is not listed is blocked."),
  rules: optional(z.array(rule), "Rules that deny a call, ask for approval, or mark it."),
  criteria: optional(
    section<NonNullable<AgentInput["criteria"]>>({
      evals: optional(criteria, "The bar on fixed cases."),
      shadow: optional(criteria, "The bar for leaving shadow."),
      canary: optional(criteria, "The bar at every ramp step, on that step's own runs."),
    }),
    "The bar for each next stage, written before the data.",
  ),
  live_tools: optional(texts, "What this deployment may run for real, once a sign-off also grants it. Default: none."),
  ramp: optional(z.array(z.number()).min(1), "Rising percentages that end in 100. Default: [15, 25, 50, 100]."),
  tripwires: optional(z.array(tripwire), "Rules on live behaviour that flip the kill switch."),
  limits: optional(z.array(limit), "Ceilings on actions, across cases and processes."),
  messages: optional(z.boolean(), "Whether a conversation's words are recorded. Default: true, unless a tool redacts."),
  lease: optional(duration, "How long a live run may go without a step before it is handed back. Default: 15m."),
  approval_expiry: optional(duration, "How long a request, and then its approval, stays usable. Default: 24h."),
  retain_at_least: optional(
    duration,
    "Like the config's own retain_at_least, for this agent. The longer of the two holds.",
  ),
  notify: optional(
    z.union([text, notify], { error: "a URL or a map" }),
    "A webhook for trips, kills, approvals and hand-backs.",
  ),
  watch: optional(watchSchema, "How `shadowgate watch` checks its writes against the system of record."),
});

/** The shape of a config. What a shape cannot say, such as which tools exist, is checked as it is compiled. */
export const configSchema = section<ConfigInput>({
  ledger: optional(text, "A SQLite file or a postgres:// URL. Default: .shadowgate/ledger.db beside the config."),
  retain_at_least: optional(
    duration,
    "The least age at which `erase --older-than` and `ledger prune` may take a case.",
  ),
  agents: z.record(z.string(), agentSchema).describe("The agents, by name. One that is not listed is off."),
}).meta({ title: "Shadowgate config" });
