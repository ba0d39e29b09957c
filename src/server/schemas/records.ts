import { z } from "zod";
import { listOf } from "../../base/schemas.ts";
import { ActionView, HandBackView, ReleaseView, Status, TokenView } from "../../operations/schemas.ts";

// The answers that only the API gives, made of the records that it shares with the command line. The compiler holds each
// route to its schema, and the console reads its types from them.

export const Caller = TokenView.pick({ name: true, role: true, agent: true });
export type Caller = z.infer<typeof Caller>;

export const ActionPage = z.object({
  actions: listOf(ActionView),
  next: z.string().optional().describe("Pass it as `before` for the next page"),
});
export type ActionPage = z.infer<typeof ActionPage>;

export const Inbox = z.object({
  approvals: listOf(ActionView),
  hand_backs: listOf(HandBackView),
  unsettled: listOf(ActionView),
});
export type Inbox = z.infer<typeof Inbox>;

/** With what the console needs of the config. */
export const ServedStatus = Status.extend({ ramp: listOf(z.number()), tools: listOf(z.string()) }).meta({
  id: "Status",
});
export type ServedStatus = z.infer<typeof ServedStatus>;

/** Runs are not counted, since that takes as long as they are many. */
export const Releases = z.object({ releases: listOf(ReleaseView.omit({ runs: true })) });
export type Releases = z.infer<typeof Releases>;
