import { readInput } from "./input.ts";
import type { FollowUp, Route } from "./route.ts";
import { ACTION_ROUTES } from "./routes/actions.ts";
import { AUTHORITY_ROUTES } from "./routes/authority.ts";
import { EVIDENCE_ROUTES } from "./routes/evidence.ts";
import { GATE_ROUTES } from "./routes/gate.ts";
import { INBOX_ROUTES } from "./routes/inbox.ts";
import type { Caller } from "./schemas/records.ts";
import type { Services } from "./services.ts";

export const ROUTES = [...GATE_ROUTES, ...AUTHORITY_ROUTES, ...EVIDENCE_ROUTES, ...INBOX_ROUTES, ...ACTION_ROUTES];

/** A request that its token allows, in a form that can cross between threads. */
export interface Incoming {
  /** The route's name. */
  readonly operation: string;
  readonly params: Readonly<Record<string, string>>;
  readonly caller: Caller;
  /** The query of a GET, and the body of anything else. */
  readonly given: Readonly<Record<string, string>> | ArrayBuffer;
}

export interface Outgoing {
  /** JSON, unless the route made a response of its own. */
  readonly body: string | Response;
  readonly followUp: FollowUp;
}

/**
 * All the work of a request, from the bytes that came to the text that goes back, so that the whole of a slow one can be
 * moved to the worker. On the main thread, `services` also holds the `search` that a search route needs.
 */
export async function answerRequest(services: Services, request: Incoming): Promise<Outgoing> {
  const { operation, params, caller, given } = request;
  const route = ROUTES.find(({ name }) => name === operation) as Route;
  const followUp: FollowUp = {};
  const answer = await route.answer({ ...services, caller, followUp, input: readInput(given, route.input) }, params);
  return { body: answer instanceof Response ? answer : JSON.stringify(answer), followUp };
}
