import { z } from "zod";
import { RULINGS } from "../../base/words.ts";
import { rule } from "../../operations/review.ts";
import { runView } from "../reading/review.ts";
import { agentRoute, PEOPLE_ROLES, readingRoute } from "../route.ts";
import { Check, Queue, Run, Trends } from "../schemas/evidence.ts";
import { limitOf, NoInput, Note, WantedRelease } from "../schemas/inputs.ts";

const OfRelease = z.strictObject({ release: WantedRelease });

export const EVIDENCE_ROUTES = [
  readingRoute(
    {
      name: "getCheck",
      path: "/check",
      summary: "A release's criteria, measured beside required",
      roles: PEOPLE_ROLES,
      input: OfRelease,
      output: Check,
    },
    async ({ snapshots, spec, input }) => (await snapshots.latest(spec, input.release)).check,
  ),
  readingRoute(
    {
      name: "getTrends",
      path: "/trends",
      summary: "A release's agreement, action rates, cost and findings, in all and run by run",
      roles: PEOPLE_ROLES,
      input: OfRelease,
      output: Trends,
    },
    async ({ snapshots, spec, input }) => (await snapshots.latest(spec, input.release)).trends,
  ),
  readingRoute(
    {
      name: "getReviewQueue",
      path: "/review",
      summary: "Runs with no ruling: disagreements, riskier first, or a random sample of live runs",
      roles: PEOPLE_ROLES,
      input: OfRelease.extend({
        queue: z.enum(["disagreements", "live"]).default("disagreements"),
        limit: limitOf(25),
      }),
      output: Queue,
    },
    async ({ worker, snapshots, spec, input: { release, queue, limit } }) =>
      worker.run("queue", { agent: spec.name, snapshot: await snapshots.latest(spec, release), queue, limit }),
  ),
  agentRoute(
    {
      name: "getRun",
      method: "get",
      path: "/runs/{run}",
      summary: "A run, with its actions and how they differ from the decision",
      roles: PEOPLE_ROLES,
      input: NoInput,
      output: Run,
      isSlow: true,
    },
    ({ ledger, spec, id }) => runView(ledger, spec, id),
  ),
  agentRoute(
    {
      name: "rule",
      method: "put",
      path: "/runs/{run}/ruling",
      summary: "Rule on a run. A later ruling replaces an earlier one",
      roles: PEOPLE_ROLES,
      input: z.strictObject({ ruling: z.enum(RULINGS), note: Note }),
      output: Run,
      isSlow: true,
    },
    async ({ ledger, spec, caller, id, input: { ruling, note } }) => {
      await rule(ledger, spec.name, id, ruling, { by: caller.name, note });
      return runView(ledger, spec, id);
    },
  ),
];
