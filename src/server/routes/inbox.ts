import { z } from "zod";
import { answer, listApprovals } from "../../operations/approvals.ts";
import { acknowledge, listHandBacks } from "../../operations/hand-backs.ts";
import { listUnsettled, resolve } from "../../operations/resolve.ts";
import { ActionView, HandBackView } from "../../operations/schemas.ts";
import { agentRoute, PEOPLE_ROLES, type Route } from "../route.ts";
import { limitOf, Note } from "../schemas/inputs.ts";
import { Inbox } from "../schemas/records.ts";

function answering(name: "approve" | "reject", summary: string): Route {
  return agentRoute(
    {
      name,
      method: "post",
      path: `/actions/{action}/${name}`,
      summary,
      roles: ["operator"],
      input: z.strictObject({ note: Note }),
      output: ActionView,
    },
    ({ ledger, spec, caller, id, input }) =>
      answer(ledger, spec.name, id, name === "approve", { by: caller.name, ...input }),
  );
}

export const INBOX_ROUTES = [
  agentRoute(
    {
      name: "getInbox",
      method: "get",
      path: "/inbox",
      summary: "Approvals, hand-backs and unsettled actions, each oldest first",
      roles: PEOPLE_ROLES,
      input: z.strictObject({ limit: limitOf(50) }),
      output: Inbox,
    },
    async ({ ledger, spec, input: { limit } }) => ({
      approvals: await listApprovals(ledger, spec.name, limit),
      hand_backs: await listHandBacks(ledger, spec.name, limit),
      unsettled: await listUnsettled(ledger, spec.name, limit),
    }),
  ),
  answering("approve", "Let the agent make this exact call once"),
  answering("reject", "Refuse a pending call, or take back an approval that is not yet used"),
  agentRoute(
    {
      name: "acknowledge",
      method: "post",
      path: "/runs/{run}/acknowledge",
      summary: "Take a handed-back case off the queue",
      roles: ["operator"],
      input: z.strictObject({ note: Note }),
      output: HandBackView,
    },
    ({ ledger, spec, caller, id, input }) => acknowledge(ledger, spec.name, id, { by: caller.name, ...input }),
  ),
  agentRoute(
    {
      name: "resolve",
      method: "post",
      path: "/actions/{action}/resolve",
      summary: "Say how an unknown action ended",
      roles: ["operator"],
      input: z.strictObject({
        state: z.enum(["succeeded", "failed"]),
        force: z.boolean().optional().describe("Also before its lease has run out"),
        note: Note,
      }),
      output: ActionView,
    },
    ({ ledger, spec, caller, id, input }) => resolve(ledger, spec.name, id, { by: caller.name, ...input }),
  ),
];
