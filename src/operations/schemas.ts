import { z } from "zod";
import type { JsonObject } from "../base/json.ts";
import { AnyJson, AnyObject, Effect, listOf, Mode, Origin, Time } from "../base/schemas.ts";
import { VERDICTS } from "../base/verdict.ts";
import { ROLES } from "../base/words.ts";

// Records as the command line prints them and the API answers with them. Their fields are public: one may be added, and
// none removed. Only the server imports the schemas. Everything else imports their types, and so does not load zod.

export const RecordedObject = AnyObject as z.ZodType<JsonObject>;

const State = z.enum(["running", "succeeded", "failed", "unknown"]);

export const ActionView = z
  .object({
    id: z.string(),
    at: Time,
    case: z.string(),
    run: z.string(),
    release: z.string(),
    mode: Mode,
    turn: z.string().describe("Empty where the caller named none"),
    summary: z.string().optional().describe("The call in a sentence, by its tool's `summary`"),
    tool: z.string(),
    effect: Effect,
    args: AnyJson.optional(),
    facts: RecordedObject.optional().describe("Values from outside the arguments that it was judged on"),
    verdict: z.enum(VERDICTS),
    code: z.string().optional(),
    rule: z.string().optional(),
    reason: z.string().optional(),
    audits: listOf(z.string()),
    exposure: z.number().optional(),
    needs_approval: z.boolean().optional(),
    diverged: z.boolean().optional(),
    origin: Origin.optional(),
    state: State.optional(),
    result: AnyJson.optional(),
    error: z.string().optional(),
    approval: z.object({ status: z.string(), expires_at: Time, by: z.string().optional() }).optional(),
    approved_by: z.string().optional(),
    resolved_by: z.string().optional(),
    undo: State.optional(),
  })
  .meta({ id: "Action" });
export type ActionView = z.infer<typeof ActionView>;

export const HandBackView = z
  .object({
    id: z.string().describe("The run's id"),
    case: z.string(),
    release: z.string(),
    at: Time,
    cause: z.string(),
    error: z.string().optional(),
    /** The blocked call that ended the run, if one did. It names the rule or tripwire, and gives the reason. */
    blocked: ActionView.optional(),
    actions: listOf(ActionView).describe(
      "What the agent did, or may have done. Whoever takes the case must not redo it",
    ),
    acknowledged_by: z.string().optional(),
  })
  .meta({ id: "HandBack" });
export type HandBackView = z.infer<typeof HandBackView>;

export const SignOffView = z
  .object({
    release: z.string(),
    percent: z.number(),
    tools: listOf(z.string()),
    unattended: listOf(z.string())
      .optional()
      .describe("`contact` tools that may write to a case's `reply_to` without approval"),
    owner: z.string(),
    at: Time,
    expires_at: Time.optional(),
  })
  .meta({ id: "SignOff" });
export type SignOffView = z.infer<typeof SignOffView>;

export const KillView = z
  .object({ at: Time, by: z.string(), reason: z.string().optional(), tripwire: z.string().optional() })
  .meta({ id: "Kill" });
export type KillView = z.infer<typeof KillView>;

export const Killed = z.object({
  agent: z.string(),
  in_flight: listOf(ActionView)
    .nullable()
    .describe("Actions admitted before the kill, which may still finish. `null` if they could not be read"),
});
export type Killed = z.infer<typeof Killed>;

export const Resumed = z.object({
  agent: z.string(),
  sign_offs: listOf(SignOffView).describe("Those in force again. With none, the agent is in shadow"),
});
export type Resumed = z.infer<typeof Resumed>;

export const Demotion = z.object({ release: z.string(), from: z.number(), to: z.number().describe("0 is shadow") });
export type Demotion = z.infer<typeof Demotion>;

export const OwnerView = z.object({
  name: z.string(),
  key: z.string().describe("The start of the SHA-256 of the public key's SPKI bytes"),
});
export type OwnerView = z.infer<typeof OwnerView>;

export const ReleaseView = z.object({
  id: z.string(),
  at: Time,
  label: z.string().optional(),
  runs: z.int(),
  sign_off: SignOffView.optional(),
  changes: listOf(z.object({ part: z.string(), change: z.enum(["added", "removed", "changed"]) })).describe(
    "How it differs from the release recorded before it",
  ),
});
export type ReleaseView = z.infer<typeof ReleaseView>;

export const TokenView = z.object({
  name: z.string(),
  role: z.enum(ROLES),
  agent: z.string().optional(),
  at: Time,
  by: z.string(),
  revoked_at: Time.optional(),
  revoked_by: z.string().optional(),
});
export type TokenView = z.infer<typeof TokenView>;

export const LimitView = z.object({
  name: z.string(),
  tools: listOf(z.string()),
  by: z.string().optional(),
  total: z.number().optional(),
  count: z.number().optional(),
  per: z.string(),
  when_over: z.enum(["deny", "approve"]).describe("The config's `then`"),
});
export type LimitView = z.infer<typeof LimitView>;

export const Status = z.object({
  agent: z.string(),
  ledger: z.string(),
  release: z.string().optional().describe("Absent until the agent has a run"),
  stage: z.enum(["off", "shadow", "canary", "live"]),
  percent: z.number().describe("The share of new cases that this release is signed for"),
  sign_off: SignOffView.optional(),
  lapse: z.string().optional().describe("Why this release's sign-off has ceased to hold"),
  also_signed: listOf(SignOffView).describe("Other releases that hold a sign-off"),
  owners: listOf(OwnerView),
  locks: listOf(z.object({ tool: z.string(), effect: Effect, live_tools: z.boolean(), signed: z.boolean() })).describe(
    "The two locks, for each tool that acts",
  ),
  withheld: listOf(z.string()),
  limits: listOf(LimitView),
  killed: KillView.optional(),
  kills: listOf(KillView).describe("The latest kills and trips, newest first"),
  waiting: z.object({
    approvals: z.int(),
    hand_backs: z.int(),
    unsettled: z.int().describe("Actions that are still running, or are `unknown`"),
  }),
});
export type Status = z.infer<typeof Status>;
