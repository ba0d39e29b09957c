import { z } from "zod";
import { LIMITS } from "../../base/limits.ts";
import { MESSAGE_ROLES } from "../../base/records.ts";
import { AnyJson, AnyObject, Effect, Handler, Id, listOf, Mode, Origin } from "../../base/schemas.ts";
import { FAULT_CODES, HALT_CODES, VERDICTS } from "../../base/verdict.ts";

// Every message between an agent's process and the gate. All are plain JSON. They are checked against these schemas
// only where they have crossed a network, so the local transport imports just the types.

const Amount = z.number().min(0);
const Path = listOf(z.string());
const HaltCode = z.enum(HALT_CODES);
const Halt = z.object({ code: HaltCode, reason: z.string() });

/** Any request of an attempt may carry what has been said since the last. */
const Said = {
  messages: listOf(
    z.strictObject({
      role: z.enum(MESSAGE_ROLES),
      content: z.string(),
      precedes: listOf(Id).optional().describe("The `call_id` of calls already sent that it was said before"),
    }),
  )
    .optional()
    .describe("What was said before this, and has not yet been sent"),
  messages_before: z
    .int()
    .min(0)
    .optional()
    .describe("How many messages the attempt had before these, so that a resend adds none"),
};

// Connecting

export const ToolProfile = z.object({
  name: z.string(),
  effect: Effect,
  may_wait: z.boolean().describe("Whether a live call could have to wait for a person"),
  simulate: AnyJson.optional(),
  redact: listOf(Path),
  reads: listOf(
    z.object({
      setting: z.enum([
        "target",
        "compare",
        "ignore",
        "exposure",
        "recipient",
        "rule",
        "facts",
        "summary",
        "by",
        "latest",
      ]),
      rule: z.string().optional(),
      path: Path,
    }),
  ).describe("The arguments that the config names, to be checked against the tool's schema"),
});
export type ToolProfile = z.infer<typeof ToolProfile>;

/** What a client must know of an agent's config. It has no rule and no limit. */
export const AgentProfile = z.object({
  agent: z.string(),
  ledger: z.string().describe("The ledger's id"),
  lease_ms: z.number(),
  messages: z.boolean().describe("Whether messages are recorded"),
  release_parts: z.record(z.string(), z.string()).describe("What the config adds to a release, as digests"),
  tools: listOf(ToolProfile),
});
export type AgentProfile = z.infer<typeof AgentProfile>;

export const ToolDefinitions = z.strictObject({
  tool_definitions: AnyObject.optional().describe("What the model is told of each tool, by the tool's name"),
  mcp_tools: AnyObject.optional().describe("The same, for tools as an MCP server lists them"),
});
export type ToolDefinitions = z.infer<typeof ToolDefinitions>;

/** What a client adds to the config's release. */
export const ReleaseRequest = ToolDefinitions.extend({
  release: AnyObject.optional().describe("Adds to the config's `release`, such as the prompt and the model"),
  release_files: z
    .record(Id, z.hash("sha256"))
    .optional()
    .describe("The SHA-256 of each of the client's own files, by path, with LF line ends and no byte order mark"),
});
export type ReleaseRequest = z.infer<typeof ReleaseRequest>;

// Cases

export const WouldActRequest = z.strictObject({ case: Id, slice_key: Id.optional() });
export type WouldActRequest = z.infer<typeof WouldActRequest>;

export const WouldActReply = z.object({ would_act: z.boolean() });
export type WouldActReply = z.infer<typeof WouldActReply>;

export const CaseReply = z.object({
  handled_by: Handler.optional().describe("Absent until the case is assigned"),
  was_live: z.boolean().describe("Whether any release has had it live"),
});
export type CaseReply = z.infer<typeof CaseReply>;

/** One too many is enough to refuse. Finding fault with each item of a huge list would take seconds. */
function fewEnough(actions: unknown): unknown {
  return Array.isArray(actions) ? actions.slice(0, LIMITS.actions + 1) : actions;
}

export const DecisionRequest = z.strictObject({
  actions: z.preprocess(
    fewEnough,
    listOf(z.strictObject({ tool: Id, args: AnyObject.optional(), facts: AnyObject.optional() })),
  ),
  source: Id.optional().meta({ default: "people" }),
});
export type DecisionRequest = z.infer<typeof DecisionRequest>;

export const DecisionReply = z.object({ change: z.enum(["recorded", "replaced", "unchanged", "skipped_live"]) });
export type DecisionReply = z.infer<typeof DecisionReply>;

export const SignalReply = z.object({ halt: Halt.optional().describe("Present while the agent is killed or off") });
export type SignalReply = z.infer<typeof SignalReply>;

// Runs

export const OpenRequest = WouldActRequest.extend({
  context: AnyObject.optional().describe("Facts for rules to read"),
  input: AnyObject.optional().describe("What the agent was given. Reviewers see it"),
  turn: z.union([Id, z.int()]).optional(),
  observe: z.boolean().optional(),
});
export type OpenRequest = z.infer<typeof OpenRequest>;

export const OpenReply = z.object({
  id: z.string(),
  attempt: z.int(),
  turn: z.string(),
  release: z.string(),
  mode: Mode,
  handled_by: Handler,
  cause: z.string().optional().describe("Why people have the case, if this run has already given it up"),
});
export type OpenReply = z.infer<typeof OpenReply>;

export const FinishRequest = z.strictObject({
  ...Said,
  error: z.string().optional().describe("The agent's own failure. A live case is then handed back"),
  refused: z.string().optional().describe("The id of the blocked action that caused the `error`"),
  interrupted: z.boolean().optional().describe("A pending call or a halt ended the agent's work before it was done"),
  halt: HaltCode.optional().describe("The code of that halt"),
  paused: z.boolean().optional().describe("The agent's framework is waiting for an answer, so the work is not done"),
  cost: Amount.optional(),
  tokens: z.strictObject({ input: Amount, output: Amount }).optional(),
  duration_ms: Amount.optional(),
});
export type FinishRequest = z.infer<typeof FinishRequest>;

export const SummaryReply = z.object({
  id: z.string(),
  status: z.enum(["completed", "handed_back", "awaiting_approval"]),
  run_status: z.string().describe("The status that the ledger has for the whole run, such as `errored` or `stopped`"),
  cause: z.string().optional().describe("Why people have the case: a hand-back's cause, or `handoff`"),
  mode: Mode,
  handled_by: Handler,
});
export type SummaryReply = z.infer<typeof SummaryReply>;

// Calls

export const SettleRequest = z.strictObject({
  state: z
    .enum(["succeeded", "failed", "unknown", "errored"])
    .describe("`failed` only if it is certain that nothing was done. `errored`: the result is an error"),
  result: AnyJson.optional(),
  error: z.string().optional(),
  unrecorded: z.boolean().optional().describe("There was a result, but JSON cannot hold it"),
});
export type SettleRequest = z.infer<typeof SettleRequest>;

export const CallRequest = z.strictObject({
  tool: z.string(),
  args: AnyJson.optional(),
  sent: AnyJson.optional().describe("The arguments as the model sent them, if a schema has filled in or changed some"),
  facts: AnyObject.optional().describe(
    "Values that rules read as `facts`. They come from your code, never from the model",
  ),
  facts_error: z.string().optional().describe("Why your code could give no facts. The call is blocked, and recorded"),
  ...Said,
  call_id: Id.optional().describe("The model's id for the call"),
  step: z.string().max(LIMITS.idLength).optional().describe("Tells apart calls to which a provider gave one id"),
  request: z
    .int()
    .min(1)
    .optional()
    .describe("New for each call of the attempt, and the same in a resend. With none, equal calls are one call"),
  edited: z.boolean().optional().describe("The arguments are those of a reviewer in the agent's framework"),
  malformed: z
    .strictObject({
      reason: z.string().max(LIMITS.valueSize),
      discreet: z.string().max(LIMITS.idLength).optional().describe("Kept instead on a tool that redacts"),
    })
    .optional()
    .describe("Why JSON cannot hold the arguments. The call is blocked, and recorded"),
  simulation: z
    .union([z.literal("deferred"), SettleRequest])
    .optional()
    .describe("In place of the config's `simulate`: how a simulation ends, or `deferred` to settle it afterwards"),
  overlay: z.boolean().optional().describe("The client will show this read the run's simulated writes"),
});
export type CallRequest = z.infer<typeof CallRequest>;

export const AdmitReply = z
  .object({
    verdict: z.enum([...VERDICTS, "replayed"]).describe("Run the tool only on `allowed`"),
    id: z.string().optional().describe("The action's id, and the tool's idempotency key"),
    args: AnyJson.optional().describe("Run the tool with these: a person approved the call in this spelling"),
    result: AnyJson.optional().describe("What to tell the agent, when `simulated` or `replayed`"),
    unsettled: z.boolean().optional().describe("This simulation is yet to be settled"),
    writes: listOf(z.object({ tool: z.string(), args: AnyJson, result: AnyJson.optional() }))
      .optional()
      .describe("For an `overlay` in shadow: the run's simulated writes, oldest first"),
    code: z
      .enum([...FAULT_CODES, ...HALT_CODES, "approval_required", "rejected", "outside_run", "ledger_unavailable"])
      .optional(),
    rule: z.string().optional(),
    reason: z.string().optional().describe("For people. Tell the model only that the call was refused"),
    audits: listOf(z.string()).optional().describe("The `audit` rules that marked a blocked or pending call"),
  })
  .refine(({ verdict, id }) => verdict === "blocked" || id !== undefined);
export type AdmitReply = z.infer<typeof AdmitReply>;

export const AskReply = z.object({
  must_wait: z.boolean(),
  id: z.string().optional().describe("The id to approve, if the call must wait"),
});
export type AskReply = z.infer<typeof AskReply>;

export const OverruleReply = z.object({ id: z.string().optional().describe("Absent if the run has ended") });
export type OverruleReply = z.infer<typeof OverruleReply>;

export const RecheckReply = z.object({
  waiting: z.boolean().describe("Whether the call is still waiting for a person"),
  halt: Halt.optional().describe("Present if the action may not go on"),
});
export type RecheckReply = z.infer<typeof RecheckReply>;

export const CallsRequest = z.strictObject({ tool: z.string().optional(), call_id: z.string().optional() });
export type CallsRequest = z.infer<typeof CallsRequest>;

export const CallsReply = z.object({
  calls: listOf(
    z.object({
      id: z.string(),
      attempt: z.int(),
      turn: z.string(),
      tool: z.string(),
      args: AnyJson.optional(),
      call_id: z.string().optional(),
      step: z.string().optional(),
      verdict: z.enum(VERDICTS),
      origin: Origin.optional(),
    }),
  ),
});
export type CallsReply = z.infer<typeof CallsReply>;

export const ErrorReply = z
  .object({ error: z.object({ code: z.string(), message: z.string(), action: z.string().optional() }) })
  .meta({ id: "Failure" });
