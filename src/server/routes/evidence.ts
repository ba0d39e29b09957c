import { z } from "zod";
import { RULINGS } from "../../base/words.ts";
import { rule } from "../../operations/review.ts";
import { queueOf, runView } from "../review.ts";
import { agentRoute, limitOf, NoInput, Note, PEOPLE_ROLES, WantedRelease } from "../route.ts";
import { Check, Queue, Run, Trends } from "../schemas/evidence.ts";

const OfRelease = z.strictObject({ release: WantedRelease });

export const EVIDENCE_ROUTES = [
  agentRoute(
    {
      name: "getCheck",
      method: "get",
      path: "/check",
      summary: "A release's criteria, measured beside required",
      roles: PEOPLE_ROLES,
      input: OfRelease,
      output: Check,
    },
    async ({ snapshots, spec, input }) => (await snapshots.latest(spec, input.release)).check,
  ),
  agentRoute(
    {
      name: "getTrends",
      method: "get",
      path: "/trends",
      summary: "A release's agreement, action rates, cost and findings, in all and run by run",
      roles: PEOPLE_ROLES,
      input: OfRelease,
      output: Trends,
    },
    async ({ snapshots, spec, input }) => (await snapshots.latest(spec, input.release)).trends,
  ),
  agentRoute(
    {
      name: "getReviewQueue",
      method: "get",
      path: "/review",
      summary: "Runs with no ruling: disagreements, riskier first, or a random sample of live runs",
      roles: PEOPLE_ROLES,
      input: OfRelease.extend({
        queue: z.enum(["disagreements", "live"]).default("disagreements"),
        limit: limitOf(25),
      }),
      output: Queue,
    },
    async ({ ledger, snapshots, spec, input }) =>
      queueOf(ledger, spec, await snapshots.latest(spec, input.release), input),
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
    },
    async ({ ledger, spec, caller, id, input: { ruling, note } }) => {
      await rule(ledger, spec.name, id, ruling, { by: caller.name, note });
      return runView(ledger, spec, id);
    },
  ),
];
