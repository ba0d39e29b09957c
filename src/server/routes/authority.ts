import { z } from "zod";
import { Id, listOf, NoInput } from "../../base/schemas.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { ROLES } from "../../base/words.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { readControl } from "../../operations/control.ts";
import { demote } from "../../operations/demote.ts";
import { kill, notKilled, resume } from "../../operations/kill.ts";
import { releasesOf } from "../../operations/releases.ts";
import { Demotion, Killed, Resumed } from "../../operations/schemas.ts";
import { statusOf } from "../../operations/status.ts";
import { mayTouch } from "../access.ts";
import { agentRoute, PEOPLE_ROLES, route } from "../route.ts";
import { WantedRelease } from "../schemas/inputs.ts";
import { Caller, Releases, ServedStatus } from "../schemas/records.ts";

// Everything here reads authority or lowers it. Raising it takes an owner's key, which never reaches the server.

async function status(ledger: Ledger, spec: AgentSpec, release?: string): Promise<ServedStatus> {
  return { ...(await statusOf(ledger, spec, release)), ramp: spec.ramp, tools: [...spec.tools.keys()] };
}

export const AUTHORITY_ROUTES = [
  route(
    {
      name: "getCaller",
      method: "get",
      path: "/v1/me",
      summary: "The token's name and role",
      roles: ROLES,
      input: NoInput,
      output: Caller,
    },
    async ({ caller }) => caller,
  ),
  route(
    {
      name: "listAgents",
      method: "get",
      path: "/v1/agents",
      summary: "The status of every agent that the token may see",
      roles: PEOPLE_ROLES,
      input: NoInput,
      output: z.object({ agents: listOf(ServedStatus) }),
    },
    async ({ ledger, agents, caller }) => {
      const seen = [...agents.values()].filter(({ spec }) => mayTouch(caller, spec.name));
      return { agents: await Promise.all(seen.map(({ spec }) => status(ledger, spec))) };
    },
  ),
  agentRoute(
    {
      name: "getStatus",
      method: "get",
      path: "",
      summary: "An agent's stage, owners, locks and kills",
      roles: PEOPLE_ROLES,
      input: z.strictObject({ release: WantedRelease }),
      output: ServedStatus,
    },
    ({ ledger, spec, input }) => status(ledger, spec, input.release),
  ),
  agentRoute(
    {
      name: "listReleases",
      method: "get",
      path: "/releases",
      summary: "An agent's releases, oldest first",
      roles: PEOPLE_ROLES,
      input: NoInput,
      output: Releases,
    },
    async ({ ledger, spec }) => ({ releases: releasesOf(await readControl(ledger, spec.name)) }),
  ),
  agentRoute(
    {
      name: "kill",
      method: "post",
      path: "/kill",
      summary: "Stop every action of the agent, in every process",
      roles: PEOPLE_ROLES,
      input: z.strictObject({ reason: z.string().optional() }),
      output: Killed,
    },
    async ({ ledger, spec, followUp, caller, input }) => {
      const killed = await kill(ledger, spec.name, { by: caller.name, reason: input.reason }).catch((error) => {
        throw notKilled(error, `\`${spec.name}\``);
      });
      followUp.needsUpkeep = true;
      return killed;
    },
  ),
  agentRoute(
    {
      name: "resume",
      method: "post",
      path: "/resume",
      summary: "Lift a kill into shadow, and void every sign-off",
      roles: ["operator"],
      input: z.strictObject({
        to: z.literal("shadow", "must be `shadow`: only `shadowgate resume --signing-key` returns to a signed stage"),
      }),
      output: Resumed,
    },
    ({ ledger, spec, caller }) => resume(ledger, spec.name, { by: caller.name }),
  ),
  agentRoute(
    {
      name: "demote",
      method: "post",
      path: "/demote",
      summary: "Lower every signed release, or one, to a percent or to shadow",
      roles: ["operator"],
      input: z.strictObject({
        to: z.union([z.literal("shadow"), z.number().min(0).max(100).multipleOf(0.01)]),
        release: Id.optional(),
      }),
      output: z.object({ demoted: listOf(Demotion) }),
    },
    async ({ ledger, spec, caller, input: { to, release } }) => ({
      demoted: await demote(ledger, spec.name, { percent: to === "shadow" ? 0 : to, release, by: caller.name }),
    }),
  ),
];
