import { z } from "zod";
import { gather } from "../../assessments/gather.ts";
import { NoInput } from "../../base/schemas.ts";
import { RULINGS } from "../../base/words.ts";
import { QUEUES } from "../../evidence/review-queue.ts";
import { checkView } from "../../operations/check.ts";
import { CheckView, RunView } from "../../operations/evidence-schemas.ts";
import { rule, runView } from "../../operations/review.ts";
import { assessed } from "../reading/assessed.ts";
import { queueView } from "../reading/review.ts";
import { trendsView } from "../reading/trends.ts";
import { agentRoute, PEOPLE_ROLES } from "../route.ts";
import { Queue, Trends } from "../schemas/evidence.ts";
import { limitOf, Note, WantedRelease } from "../schemas/inputs.ts";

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
      output: CheckView,
      isSlow: true,
    },
    async ({ ledger, spec, input }) =>
      checkView(await gather(ledger, spec, await assessed(ledger, spec, input.release))),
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
      isSlow: true,
    },
    async ({ ledger, spec, input }) => trendsView(ledger, spec, await assessed(ledger, spec, input.release)),
  ),
  agentRoute(
    {
      name: "getReviewQueue",
      method: "get",
      path: "/review",
      summary: "Runs with no ruling: disagreements, riskier first, or a random sample of prose or of live runs",
      roles: PEOPLE_ROLES,
      input: OfRelease.extend({
        queue: z.enum(QUEUES).default("disagreements"),
        limit: limitOf(25),
      }),
      output: Queue,
      isSlow: true,
    },
    async ({ ledger, spec, input }) =>
      queueView(ledger, spec, { ...input, release: await assessed(ledger, spec, input.release) }),
  ),
  agentRoute(
    {
      name: "getRun",
      method: "get",
      path: "/runs/{run}",
      summary: "A run, with its turns, messages and actions, and how those differ from the decision",
      roles: PEOPLE_ROLES,
      input: NoInput,
      output: RunView,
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
      output: RunView,
      isSlow: true,
    },
    async ({ ledger, spec, caller, id, input: { ruling, note } }) => {
      await rule(ledger, spec.name, id, ruling, { by: caller.name, note });
      return runView(ledger, spec, id);
    },
  ),
];
