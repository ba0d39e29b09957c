import { z } from "zod";
import { isObject } from "../../base/json.ts";
import { VERDICTS } from "../../base/verdict.ts";
import { ROLES } from "../../base/words.ts";

// What the API answers with. The compiler holds each route to these, and the console reads its types from them.

export function listOf<Item extends z.ZodType>(item: Item): z.ZodReadonly<z.ZodArray<Item>> {
  return z.array(item).readonly();
}

export const Time = z.iso.datetime();
export const Mode = z.enum(["shadow", "live"]);
export const Handler = z.enum(["people", "agent"]);
const Effect = z.enum(["read", "write", "handoff", "contact"]);
const State = z.enum(["running", "succeeded", "failed", "unknown"]);

/** Passed on untouched: a copy made by zod would lose a key named `__proto__`. */
export const AnyObject = z.custom<object>(isObject, "expected an object").meta({ type: "object" });

export const Failure = z
  .object({ error: z.object({ code: z.string(), message: z.string(), action: z.string().optional() }) })
  .meta({ id: "Failure" });

export const Caller = z.object({ name: z.string(), role: z.enum(ROLES), agent: z.string().optional() });
export type Caller = z.infer<typeof Caller>;

export const Action = z
  .object({
    id: z.string(),
    at: Time,
    case: z.string(),
    run: z.string(),
    release: z.string(),
    mode: Mode,
    tool: z.string(),
    effect: Effect,
    args: z.unknown().optional(),
    verdict: z.enum(VERDICTS),
    code: z.string().optional(),
    rule: z.string().optional(),
    reason: z.string().optional(),
    audits: listOf(z.string()),
    exposure: z.number().optional(),
    needs_approval: z.boolean().optional(),
    diverged: z.boolean().optional(),
    origin: z.enum(["overruled", "edited", "redelivered"]).optional(),
    state: State.optional(),
    result: z.unknown().optional(),
    error: z.string().optional(),
    approval: z.object({ status: z.string(), expires_at: Time, by: z.string().optional() }).optional(),
    approved_by: z.string().optional(),
    resolved_by: z.string().optional(),
    undo: State.optional(),
  })
  .meta({ id: "Action" });
export type Action = z.infer<typeof Action>;

export const ActionPage = z.object({
  actions: listOf(Action),
  next: z.string().optional().describe("Pass it as `before` for the next page"),
});
export type ActionPage = z.infer<typeof ActionPage>;

export const HandBack = z
  .object({
    id: z.string(),
    case: z.string(),
    release: z.string(),
    at: Time,
    cause: z.string(),
    error: z.string().optional(),
    blocked: Action.optional(),
    actions: listOf(Action),
    acknowledged_by: z.string().optional(),
  })
  .meta({ id: "HandBack" });
export type HandBack = z.infer<typeof HandBack>;

export const Inbox = z.object({ approvals: listOf(Action), hand_backs: listOf(HandBack), unsettled: listOf(Action) });
export type Inbox = z.infer<typeof Inbox>;

export const SignOff = z
  .object({
    release: z.string(),
    percent: z.number(),
    tools: listOf(z.string()),
    owner: z.string(),
    at: Time,
    expires_at: Time.optional(),
  })
  .meta({ id: "SignOff" });

const Kill = z
  .object({ at: Time, by: z.string(), reason: z.string().optional(), tripwire: z.string().optional() })
  .meta({ id: "Kill" });

export const Killed = z.object({ agent: z.string(), in_flight: listOf(Action).nullable() });
export type Killed = z.infer<typeof Killed>;

export const Status = z
  .object({
    agent: z.string(),
    ledger: z.string(),
    release: z.string().optional(),
    stage: z.enum(["off", "shadow", "canary", "live"]),
    percent: z.number(),
    ramp: listOf(z.number()),
    tools: listOf(z.string()),
    sign_off: SignOff.optional(),
    lapse: z.string().optional(),
    also_signed: listOf(SignOff),
    owners: listOf(z.object({ name: z.string(), key: z.string() })),
    locks: listOf(z.object({ tool: z.string(), effect: Effect, live_tools: z.boolean(), signed: z.boolean() })),
    withheld: listOf(z.string()),
    killed: Kill.optional(),
    kills: listOf(Kill),
    waiting: z.object({ approvals: z.int(), hand_backs: z.int(), unsettled: z.int() }),
  })
  .meta({ id: "Status" });
export type Status = z.infer<typeof Status>;

export const Releases = z.object({
  releases: listOf(z.object({ id: z.string(), at: Time, label: z.string().optional(), sign_off: SignOff.optional() })),
});
export type Releases = z.infer<typeof Releases>;
