import { z } from "zod";
import { listOf, Time } from "../../base/schemas.ts";
import { OUTCOMES } from "../../base/words.ts";
import { OfRelease, ReviewItem, ReviewQueue } from "../../operations/evidence-schemas.ts";

const Outcome = z.enum(OUTCOMES);
/** `null` when there is nothing to measure it on. */
const Figure = z.number().nullable();
const Findings = z.object({ CONFIRMED: z.int(), provisional: z.int(), REFUTED: z.int(), UNCERTAIN: z.int() });

const Point = z
  .object({
    from: Time,
    to: Time,
    runs: z.int(),
    agreement: Figure,
    cost_per_case: Figure,
    rates: listOf(Figure).describe("One for each of the trends' `rates`, in order"),
    findings: Findings,
  })
  .meta({ id: "Point" });
export type Point = z.infer<typeof Point>;

export const Trends = OfRelease.extend({
  required: z.object({ agreement: z.number().optional(), cost_per_case: z.number().optional() }),
  shadow: z.object({
    runs: z.int(),
    outcomes: z.record(Outcome, z.int()),
    agreement: z.object({ value: Figure, lower: Figure, confidence: z.number(), method: z.string() }),
    cost_per_case: Figure,
    points: listOf(Point),
  }),
  live: z.object({
    runs: z.int(),
    handed_back: z.int(),
    findings: Findings,
    cost_per_case: Figure,
    points: listOf(Point),
  }),
  rates: listOf(
    z.object({
      tools: listOf(z.string()),
      among: listOf(z.string()),
      tripwire: z.string().optional(),
      above: z.number().optional(),
      window: z.int().optional(),
      shadow: Figure,
      live: Figure,
    }),
  ),
  totals: listOf(
    z.object({
      tripwire: z.string(),
      total: z.number(),
      per: z.string(),
      exposure: z.number().describe("Of this release's live actions in the latest period"),
    }),
  ),
});
export type Trends = z.infer<typeof Trends>;

/** A run's calls and messages may be large, so they are asked for one run at a time. */
export const Queue = ReviewQueue.extend({
  runs: listOf(ReviewItem.omit({ differences: true, actions: true, conversation: true, messages: true })),
});
export type Queue = z.infer<typeof Queue>;
