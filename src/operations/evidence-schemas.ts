import { z } from "zod";
import { MESSAGE_ROLES } from "../base/records.ts";
import { AnyObject, listOf, Mode, Time } from "../base/schemas.ts";
import { OUTCOMES, RULINGS } from "../base/words.ts";
import { ActionView, RecordedObject } from "./schemas.ts";

// What `check` and `review` print and the API answers with. As with schemas.ts, only the server imports more than the types.

export const OfRelease = z.object({ release: z.string(), as_of: Time.describe("When the release's runs were read") });

const Value = z.union([z.number(), z.boolean(), z.string()]);

const CriterionView = z.object({
  name: z.string(),
  required: Value,
  measured: Value.nullable(),
  met: z.boolean(),
  note: z.string().optional(),
  words: z.object({ measured: z.string(), required: z.string() }),
});

export const CheckView = OfRelease.extend({
  agent: z.string(),
  stage: z.enum(["off", "shadow", "canary", "live"]),
  judged_as: z.enum(["shadow", "canary"]),
  result: z.enum(["PASS", "HOLD"]),
  criteria: listOf(CriterionView),
  reasons: listOf(z.string()),
  warnings: listOf(z.string()),
});
export type CheckView = z.infer<typeof CheckView>;

export const CallView = z
  .object({ tool: z.string(), args: RecordedObject, facts: RecordedObject.optional() })
  .meta({ id: "Call" });

export const DifferenceView = z.object({
  kind: z.string(),
  cause: z.string(),
  riskier: z.boolean(),
  agent: CallView.optional(),
  person: CallView.optional(),
  fields: listOf(z.object({ path: z.string(), agent: z.unknown().optional(), person: z.unknown().optional() })),
});
export type DifferenceView = z.infer<typeof DifferenceView>;

const Transcript = z.object({
  conversation: listOf(
    z
      .object({
        name: z.string(),
        input: RecordedObject.optional(),
        context: RecordedObject.optional(),
        start: z.object({ actions: z.int(), messages: z.int() }).describe("How many of each came before it"),
      })
      .meta({ id: "Turn" }),
  ).describe("Each turn, in the order that they began"),
  messages: listOf(
    z
      .object({
        role: z.enum(MESSAGE_ROLES),
        content: z.string(),
        turn: z.string(),
        after: z.int().describe("How many of the run's actions came before it"),
      })
      .meta({ id: "Message" }),
  ),
  actions: listOf(ActionView),
});

/** A run that waits for a ruling. */
export const ReviewItem = z.object({
  id: z.string(),
  case: z.string(),
  mode: Mode,
  outcome: z.enum(OUTCOMES).optional().describe("Absent for a live run: people did not decide its case"),
  summary: z.string().describe('It reads on from "the agent"'),
  differences: listOf(DifferenceView),
  ...Transcript.shape,
});
export type ReviewItem = z.infer<typeof ReviewItem>;

export const ReviewQueue = OfRelease.extend({
  waiting: z.int().describe("How many wait in all"),
  runs: listOf(ReviewItem),
});
export type ReviewQueue = z.infer<typeof ReviewQueue>;

export const DenialView = z.object({
  action: z.string(),
  was_blocked: z.boolean().describe("If not, it is the config as it stands that would block the call"),
  code: z.string().optional(),
  rule: z.string().optional(),
  reason: z.string().optional(),
  condition: z.string().optional().describe("The rule's expression, in the config as it stands"),
  facts: RecordedObject.optional(),
});
export type DenialView = z.infer<typeof DenialView>;

/** A run beside its decision. */
export const RunView = z.object({
  id: z.string(),
  case: z.string(),
  release: z.string(),
  mode: Mode,
  status: z.string(),
  at: Time,
  input: AnyObject.optional(),
  context: AnyObject.optional(),
  error: z.string().optional(),
  cost: z.number().optional(),
  erased: z.boolean(),
  ...Transcript.shape,
  against: z.string(),
  decision: listOf(CallView).optional(),
  outcome: z.enum(OUTCOMES).optional(),
  differences: listOf(DifferenceView),
  reworded: listOf(DifferenceView).describe("Where `prose` is worded otherwise than in the decision"),
  denials: listOf(DenialView),
  review: z.object({ at: Time, by: z.string(), ruling: z.enum(RULINGS), note: z.string().optional() }).optional(),
});
export type RunView = z.infer<typeof RunView>;
