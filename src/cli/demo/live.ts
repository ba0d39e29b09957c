import { join } from "node:path";
import { messageOf } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { counted } from "../../base/text.ts";
import { compare } from "../../evidence/compare/outcome.ts";
import { readPrivateKey, readPublicKey, writeKeyPair } from "../../operations/keys.ts";
import { addOwner } from "../../operations/owners.ts";
import { planPromotion, promote } from "../../operations/promote.ts";
import { reviewQueue, rule } from "../../operations/review.ts";
import type { SignOffView, Status } from "../../operations/schemas.ts";
import { statusOf } from "../../operations/status.ts";
import { warn } from "../terminal/output.ts";
import { type DemoExample, refundsMade } from "./folder.ts";
import type { NewTicket } from "./tickets.ts";

const OWNER = "demo-owner";
const KEY = "owner.key";
const OUTAGE = new Error("the model's endpoint answered 503 (staged by the demo)");

/** What became of a batch of tickets. It is printed as JSON just as it is. */
export interface LiveTotals {
  readonly release: string;
  readonly tickets: number;
  /** Given to the agent. Some of them wait for an approval, or were handed back. */
  readonly live: number;
  readonly awaiting_approval: number;
  readonly handed_back: number;
  /** Left with people from the start. */
  readonly people: number;
  readonly refunds_made: number;
  /** The agent's stage afterwards. */
  readonly stage: Status["stage"];
  readonly killed?: Status["killed"];
}

export async function appointOwner({ ledger, spec, dir }: DemoExample): Promise<void> {
  writeKeyPair(join(dir, KEY));
  await addOwner(ledger, spec.name, OWNER, readPublicKey(join(dir, `${KEY}.pub`)), { by: "demo" });
}

/** Signs the release for its next step. Like `promote`, it refuses unless the check and the drill pass. */
export async function signOff(example: DemoExample): Promise<{ signed: SignOffView; forecasts: string[] }> {
  const { ledger, spec, dir, agent } = example;
  const key = readPrivateKey(join(dir, KEY));
  const plan = await planPromotion(ledger, spec, { release: agent.release, tools: spec.liveTools, key });
  const forecasts = plan.forecasts.map(({ name, text }) => `Tripwire ${name}: ${text}`);
  return { signed: await promote(ledger, plan, { key }), forecasts };
}

/** Does what the shop's own service would: offers each ticket to the agent, and gives people those that are theirs. */
export async function serve(
  example: DemoExample,
  tickets: readonly NewTicket[],
  outageAt?: number,
): Promise<LiveTotals> {
  const { ledger, spec, dir, agent, handle } = example;
  const paidBefore = refundsMade(dir);
  const counts = { live: 0, awaiting_approval: 0, handed_back: 0 };
  for (const { input, decision } of tickets) {
    let isLive = false;
    const run = await agent
      .runCase({ id: input.case, input }, (context) => {
        isLive = context.mode === "live";
        if (isLive && ++counts.live === outageAt) throw OUTAGE;
        return handle(input, context, { name: "", thread: input.case });
      })
      .catch((error: unknown) => {
        if (error !== OUTAGE) warn(`${input.case}: ${messageOf(error)}`);
        return { status: "handed_back" } as const;
      });
    if (!isLive) await agent.recordDecision(input.case, decision);
    else if (run.status !== "completed") counts[run.status]++;
  }
  const { stage, killed } = await statusOf(ledger, spec, agent.release);
  const rest = { people: tickets.length - counts.live, refunds_made: refundsMade(dir) - paidBefore, stage, killed };
  return { release: agent.release, tickets: tickets.length, ...counts, ...rest };
}

export function servedLines(served: LiveTotals): string[] {
  const { tickets, live, people, refunds_made, awaiting_approval, handed_back, killed } = served;
  const inbox = `Waiting for approval: ${awaiting_approval}. Handed back: ${handed_back}.`;
  return [
    `Of ${counted(tickets, "new ticket")}, the agent took ${live} and people ${people}. Refunds made: ${refunds_made}.`,
    ...(live > 0 ? [inbox] : []),
    ...(killed ? [`Stopped by ${killed.by}: ${killed.reason}.`, "Every later ticket went to people."] : []),
  ];
}

/** Plays the reviewer: rules on a random sample of live runs by what the team would have done. */
export async function review(
  example: DemoExample,
  tickets: readonly NewTicket[],
): Promise<{ runs: number; fine: number }> {
  const { ledger, spec, agent } = example;
  const limit = spec.criteria.canary?.reviewed ?? 1;
  const { runs: sample } = await reviewQueue(ledger, spec, { release: agent.release, queue: "live", limit });
  let fine = 0;
  for (const { id, case: ticket, actions } of sample) {
    const taken = actions.flatMap(({ tool, args, state }) =>
      state === "succeeded" && isObject(args) ? [{ tool, args }] : [],
    );
    const decision = tickets.find(({ input }) => input.case === ticket)?.decision ?? [];
    const isFine = compare(spec, taken, decision).outcome === "match";
    await rule(ledger, spec.name, id, isFine ? "agent_right" : "person_right", { by: "demo (scripted)" });
    if (isFine) fine++;
  }
  return { runs: sample.length, fine };
}
