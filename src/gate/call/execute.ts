import { messageOf } from "../../base/errors.ts";
import { asId } from "../../base/id.ts";
import { isObject, type Json, kindOf, toJson } from "../../base/json.ts";
import { returnedEnding, thrownEnding } from "../protocol/endings.ts";
import type { AdmitReply, CallRequest, SettleRequest } from "../protocol/messages.ts";
import type { RunChannel } from "../protocol/transport.ts";
import type { Invocation, SimulatedWrite, ToolBody } from "../tool.ts";
import { malformedBy } from "./judge.ts";
import { isRepeatError, refusal, verdictFrom } from "./refusal.ts";

/**
 * Takes one call through the gate: asks for the verdict, runs the body or its simulation, and reports how it ended.
 * This is the only place where a tool's body is entered, and no lock is held while it runs.
 */
export async function execute<Args, Result>(
  run: RunChannel,
  invocation: Invocation<Args, Result>,
  said: Pick<CallRequest, "messages" | "messages_before">,
  onReply: (reply: AdmitReply) => void,
): Promise<Result> {
  const simulate = run.opened.mode === "shadow" ? invocation.simulate : undefined;
  const captured = capture(invocation, simulate);
  const { request, dates } = captured;
  Object.assign(request, said, invocation.facts && (await gatherFacts(invocation, captured)));

  let cause: unknown;
  const reply = await run.admit(request).catch((error: unknown): AdmitReply => {
    if (isRepeatError(error)) throw error;
    cause = error;
    return { verdict: "blocked", code: "ledger_unavailable", reason: messageOf(error) };
  });
  onReply(reply);
  const { verdict, id } = reply;
  if (verdict === "replayed") return reply.result as Result;
  if (id === undefined || verdict === "blocked" || verdict === "pending")
    throw refusal(verdictFrom(run.agent.profile.agent, request.tool, reply), cause);

  const args = (invocation.args === undefined ? undefined : withDates(reply.args ?? request.args, dates)) as Args;
  const context = { idempotencyKey: id };
  const perform = verdict === "allowed" ? withOverlay(invocation, reply.writes) : asBody<Args, Result>(simulate, reply);
  if (verdict === "simulated" && !reply.unsettled) return perform(args, context);
  let result: Result;
  try {
    result = await perform(args, context);
  } catch (error) {
    await settle(run, id, thrownEnding(error));
    throw error;
  }
  await settle(run, id, returnedEnding(result, invocation.isError?.(result) ? "errored" : "succeeded"));
  return result;
}

/** Where arguments held a `Date`. */
type DatePaths = (readonly (string | number)[])[];

/** Reads the arguments, once. The body is later given a copy of what was read, so it gets just what was judged. */
export function capture<Args, Result>(
  { tool, args, sent, callId, step, isEdited, overlay }: Omit<Invocation<Args, Result>, "body">,
  simulate?: unknown,
): { request: CallRequest; dates: DatePaths } {
  const dates: DatePaths = [];
  const request = (json: Json, asSent?: Json, malformed?: CallRequest["malformed"]): CallRequest => ({
    tool: asId(tool),
    args: json,
    sent: asSent,
    malformed,
    call_id: callId ? asId(String(callId)) : undefined,
    step: step === undefined ? undefined : asId(step),
    edited: isEdited,
    overlay: overlay !== undefined,
    simulation: simulationOf(simulate),
  });
  try {
    const json = args === undefined ? {} : toJson(args, "args", (path) => dates.push(path));
    return { request: request(json, sent === undefined ? undefined : toJson(sent, "args")), dates };
  } catch (error) {
    return { request: request(null, undefined, malformedBy(error)), dates };
  }
}

type FactFields = Pick<CallRequest, "facts" | "facts_error">;

/** Asks the tool's own code for the facts of a captured call. It gets its own copy of the arguments. */
export async function gatherFacts<Args>(
  { facts }: { readonly facts?: (args: Args) => unknown },
  { request, dates }: ReturnType<typeof capture>,
): Promise<FactFields> {
  if (!facts || request.malformed) return {};
  try {
    return factsFrom((await facts(withDates(request.args, dates) as Args)) ?? null);
  } catch (error) {
    return { facts_error: messageOf(error) };
  }
}

export function factsFrom(given: unknown): FactFields {
  if (given === undefined) return {};
  try {
    const facts = toJson(given, "facts");
    return isObject(facts) ? { facts } : { facts_error: `it must give an object, but gave ${kindOf(facts)}` };
  } catch (error) {
    return { facts: undefined, facts_error: messageOf(error) };
  }
}

/** A fixed value is sent with the call, which saves settling it. A function runs only once the call is admitted. */
function simulationOf(simulate: unknown): CallRequest["simulation"] {
  if (simulate === undefined) return undefined;
  return typeof simulate === "function" ? "deferred" : returnedEnding(simulate);
}

function withDates(args: Json | undefined, dates: DatePaths): unknown {
  const copy = structuredClone(args);
  for (const path of dates) {
    const parent = path.slice(0, -1).reduce<unknown>((value, key) => Object(value)[key], copy);
    const key = path.at(-1) ?? "";
    const text: unknown = Object(parent)[key];
    if (typeof text === "string") Reflect.set(parent as object, key, new Date(text));
  }
  return copy;
}

/** With no `simulate` in code, the gate has given the config's. */
function asBody<Args, Result>(simulate: unknown, { result }: AdmitReply): ToolBody<Args, Result> {
  if (typeof simulate === "function") return simulate as ToolBody<Args, Result>;
  return () => (simulate === undefined ? result : simulate) as Result;
}

function withOverlay<Args, Result>(
  { body, overlay }: Invocation<Args, Result>,
  writes: readonly SimulatedWrite[] | undefined,
): ToolBody<Args, Result> {
  if (!overlay || !writes) return body;
  return async (args, context) => overlay(await body(args, context), { args, writes });
}

/**
 * The agent gets the tool's real result even if the gate has gone: the action has happened. Its claim then stays open,
 * and is listed as `unknown`.
 */
function settle(run: RunChannel, id: string, ending: SettleRequest): Promise<void> {
  return run.settle(id, ending).catch(() => undefined);
}
