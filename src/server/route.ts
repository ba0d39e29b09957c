import type { z } from "zod";
import type { Mode, Role } from "../base/words.ts";
import type { Search } from "./reading/search.ts";
import type { ActionPage, Caller } from "./schemas/records.ts";
import { type Served, type Services, servedAs } from "./services.ts";

/** What only the main thread has: the means to hand a search to the thread that does them. */
export interface Searching {
  readonly search: (order: Search) => Promise<ActionPage>;
}

/** What a route leaves for the main thread to do, once it has answered. */
export interface FollowUp {
  /** To be counted in the metrics. */
  verdict?: { readonly agent: string; readonly mode: Mode; readonly verdict: string };
  /** There may be a notice to send. */
  needsUpkeep?: boolean;
}

/** A request whose token, role and input have been checked. */
interface CheckedRequest<Input> extends Services {
  readonly caller: Caller;
  /** The query of a GET, and the body of anything else. */
  readonly input: Input;
  readonly followUp: FollowUp;
}

interface AgentRequest<Input> extends CheckedRequest<Input>, Served {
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
  /** It compares a run, which may be large, and so is always answered by the worker. */
  readonly isSlow?: true;
}

/** One row of the API. The router, the access check and the OpenAPI document are all made from it. */
export interface Route extends Description<unknown, unknown> {
  readonly answer: (request: CheckedRequest<unknown>, params: Readonly<Record<string, string>>) => Promise<unknown>;
}

export const PEOPLE_ROLES = ["reviewer", "operator"] as const;

export function route<Input, Output>(
  description: Description<Input, Output>,
  answer: (request: CheckedRequest<Input>) => Promise<NoInfer<Output>>,
): Route {
  return { ...description, answer: (request) => answer(request as CheckedRequest<Input>) };
}

/** A route under `/v1/agents/{agent}`. Either thread may answer it. */
export function agentRoute<Input, Output>(
  description: Description<Input, Output>,
  answer: (request: AgentRequest<Input>) => Promise<NoInfer<Output> | Response>,
): Route {
  return {
    ...description,
    path: `/v1/agents/{agent}${description.path}`,
    answer: (request, { agent, ...others }) =>
      answer({
        ...(request as CheckedRequest<Input>),
        ...servedAs(request, agent),
        id: Object.values(others)[0] ?? "",
      }),
  };
}

/** An agent's route that hands a search to another thread. It has no body, so the main thread always answers it. */
export function searchRoute<Input, Output>(
  description: Omit<Description<Input, Output>, "method" | "isSlow">,
  answer: (request: AgentRequest<Input> & Searching) => Promise<NoInfer<Output> | Response>,
): Route {
  return agentRoute({ ...description, method: "get" }, (request) => answer(request as AgentRequest<Input> & Searching));
}
