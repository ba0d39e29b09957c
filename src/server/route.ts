import { z } from "zod";
import { LIMITS } from "../base/limits.ts";
import type { AgentSpec } from "../base/spec.ts";
import type { Role } from "../base/words.ts";
import { chooseAgent } from "../config/choose.ts";
import type { Upkeep } from "../gate/upkeep.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Metrics } from "./metrics.ts";
import type { Snapshots } from "./reading/snapshots.ts";
import type { Thread } from "./reading/thread.ts";
import type { RemoteGate } from "./remote-gate.ts";
import type { Caller } from "./schemas/records.ts";

/** What the server keeps for one agent of its config. */
export interface Served {
  readonly spec: AgentSpec;
  readonly gate: RemoteGate;
  readonly upkeep: Upkeep;
}

export interface Services {
  readonly ledger: Ledger;
  readonly agents: ReadonlyMap<string, Served>;
  readonly snapshots: Snapshots;
  readonly searches: Thread;
  readonly metrics: Metrics;
}

/** A request whose token, role and input have been checked. */
export interface Asked<Input> extends Services {
  readonly caller: Caller;
  /** The query of a GET, and the body of anything else. */
  readonly input: Input;
}

export interface AskedOfAgent<Input> extends Asked<Input>, Served {
  /** The run, action or case that the path names. */
  readonly id: string;
}

interface Description<Input, Output> {
  readonly name: string;
  readonly method: "get" | "post" | "put";
  /** As OpenAPI writes it, with `{braces}`. */
  readonly path: string;
  readonly summary: string;
  readonly roles: readonly Role[];
  readonly input: z.ZodType<Input> & z.ZodObject;
  readonly output: z.ZodType<Output>;
  /** The type of an answer that is not JSON. */
  readonly media?: string;
}

/** One row of the API. The router, the access check and the OpenAPI document are all made from it. */
export interface Route extends Description<unknown, unknown> {
  readonly answer: (asked: Asked<unknown>, params: Readonly<Record<string, string>>) => Promise<unknown>;
}

export const PEOPLE_ROLES = ["reviewer", "operator"] as const;

export const NoInput = z.strictObject({});
export const Id = z.string().min(1).max(LIMITS.idLength);
export const Note = z.string().optional();
export const WantedRelease = Id.optional().describe("A prefix of its id, or its label. The default is the newest");

export function limitOf(usual: number): z.ZodType<number> {
  return z.coerce.number().int().min(1).max(200).default(usual);
}

export function route<Input, Output>(
  description: Description<Input, Output>,
  answer: (asked: Asked<Input>) => Promise<NoInfer<Output> | Response>,
): Route {
  return { ...description, answer: (asked) => answer(asked as Asked<Input>) };
}

/** A route under `/v1/agents/{agent}`. */
export function agentRoute<Input, Output>(
  description: Description<Input, Output>,
  answer: (asked: AskedOfAgent<Input>) => Promise<NoInfer<Output> | Response>,
): Route {
  return {
    ...description,
    path: `/v1/agents/{agent}${description.path}`,
    answer(asked, { agent, ...others }) {
      const served = asked.agents.get(chooseAgent(agent, [...asked.agents.keys()], "the server's config")) as Served;
      return answer({ ...(asked as Asked<Input>), ...served, id: Object.values(others)[0] ?? "" });
    },
  };
}
