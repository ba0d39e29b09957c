import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../base/errors.ts";
import { asId } from "../../base/id.ts";
import { type Json, toJson } from "../../base/json.ts";
import type { Verdict } from "../../base/verdict.ts";
import { type Admission, type Attempt, unrecorded } from "../run/attempt.ts";
import type { Invocation, ProposedCall, SimulatedWrite, ToolBody } from "../tool.ts";
import type { Call } from "./decide.ts";
import { returned, returnedError, type ToolOutcome, thrown } from "./ending.ts";
import { type Malformed, malformedBy } from "./judge.ts";
import { recalledResult, refusal } from "./refusal.ts";

/** What the agent is told in shadow by a tool with no `simulate`. */
export const DEFAULT_SIMULATION = { ok: true };

const SETTLE_RETRIES_MS = [100, 500, 2_000];

/**
 * Takes one call through the gate: asks for the verdict, runs the body or its stand-in, and records how it ended.
 * This is the only place where a tool's body is entered, and no lock is held while it runs.
 */
export async function execute<Args, Result>(
  attempt: Attempt,
  invocation: Invocation<Args, Result>,
  onVerdict: (verdict: Verdict) => void,
): Promise<Result> {
  const { spec } = attempt.deployment;
  const simulate = attempt.run.mode === "shadow" ? simulationOf(attempt, invocation) : undefined;
  const { call, dates } = capture(invocation, simulate);

  let cause: unknown;
  const { verdict, action, isRecalled, approvedArgs } = await attempt.admit(call).catch((error: unknown): Admission => {
    cause = error;
    return unrecorded(spec.name, call.tool, "ledger_unavailable", messageOf(error));
  });
  onVerdict(verdict);
  if (!action || verdict.status === "blocked" || verdict.status === "pending") throw refusal(verdict, cause);

  const isUnfinishedSimulation = verdict.status === "simulated" && action.state === "running";
  if (isRecalled && !isUnfinishedSimulation) return recalledResult(action, verdict) as Result;

  const args = (invocation.args === undefined ? undefined : withDates(approvedArgs ?? call.args, dates)) as Args;
  const context = { idempotencyKey: action.id };
  const perform = verdict.status === "allowed" ? withOverlay(attempt, invocation) : asBody<Args, Result>(simulate);
  if (action.state !== "running") return perform(args, context);
  let result: Result;
  try {
    result = await perform(args, context);
  } catch (error) {
    await settle(attempt, action.id, thrown(error));
    throw error;
  }
  await settle(attempt, action.id, invocation.isError?.(result) ? returnedError(result) : returned(result));
  return result;
}

/** Whether any call of a tool could have to wait for a person. */
export function mayWait({ run, deployment }: Attempt, name: string): boolean {
  const tool = deployment.spec.tools.get(name);
  if (!tool || run.mode === "shadow") return false;
  return tool.effect === "contact" || tool.rules.some(({ action }) => action === "approve");
}

/**
 * Whether a call must wait for a person, and if so its request is recorded. It is for frameworks that can pause only
 * before a tool starts. A "no" grants nothing, since the call itself is still decided when it comes.
 */
export async function mustWait<Args, Result>(attempt: Attempt, invocation: Invocation<Args, Result>): Promise<boolean> {
  if (!mayWait(attempt, invocation.tool)) return false;
  const question = { ...capture(invocation, undefined).call, isQuestion: true };
  // If the ledger is away, the call itself meets that, and is blocked for it.
  const admission = await attempt.admit(question).catch(() => undefined);
  return admission?.verdict.status === "pending";
}

/** Records a call that the framework's own review step edited or rejected, so that it never reaches its tool. */
export async function overrule(attempt: Attempt, proposal: ProposedCall): Promise<void> {
  await attempt.admit({ ...capture(proposal, undefined).call, review: "overruled" });
}

export function simulationOf(
  { deployment }: Attempt,
  { tool, simulate }: { readonly tool: string; readonly simulate?: unknown },
): unknown {
  if (simulate !== undefined) return simulate;
  const configured = deployment.spec.tools.get(tool)?.simulate;
  return configured === undefined ? { ...DEFAULT_SIMULATION } : toJson(configured, "simulate");
}

/** Where arguments held a `Date`. */
type DatePaths = (readonly (string | number)[])[];

/** Reads the arguments, once. The body is later given a copy of what was read, so it gets just what was judged. */
export function capture<Args, Result>(
  { tool, args, sent, callId, step, isEdited, overlay }: Omit<Invocation<Args, Result>, "body">,
  simulate: unknown,
): { call: Call; dates: DatePaths } {
  const dates: DatePaths = [];
  const call = (json: Json, asSent?: Json, malformed?: Malformed): Call => ({
    tool: asId(tool),
    args: json,
    sent: asSent,
    malformed,
    callId: callId ? asId(String(callId)) : undefined,
    step: step === undefined ? undefined : asId(step),
    review: isEdited ? "edited" : undefined,
    hasOverlay: overlay !== undefined,
    simulation: simulate === undefined || typeof simulate === "function" ? undefined : returned(simulate),
  });
  try {
    const json = args === undefined ? {} : toJson(args, "args", (path) => dates.push(path));
    return { call: call(json, sent === undefined ? undefined : toJson(sent, "args")), dates };
  } catch (error) {
    return { call: call(null, undefined, malformedBy(error)), dates };
  }
}

function withDates(args: Json, dates: DatePaths): unknown {
  const copy = structuredClone(args);
  for (const path of dates) {
    const parent = path.slice(0, -1).reduce<unknown>((value, key) => Object(value)[key], copy);
    const key = path.at(-1) ?? "";
    const text: unknown = Object(parent)[key];
    if (typeof text === "string") Reflect.set(parent as object, key, new Date(text));
  }
  return copy;
}

function asBody<Args, Result>(simulate: unknown): ToolBody<Args, Result> {
  return typeof simulate === "function" ? (simulate as ToolBody<Args, Result>) : () => simulate as Result;
}

function withOverlay<Args, Result>(
  { run }: Attempt,
  { body, overlay }: Invocation<Args, Result>,
): ToolBody<Args, Result> {
  if (!overlay || run.mode === "live") return body;
  const writes: SimulatedWrite[] = run.simulated
    .filter(({ state }) => state !== "failed")
    .map(({ tool, args = {}, result }) => structuredClone({ tool, args, result }));
  return async (args, context) => overlay(await body(args, context), { args, writes });
}

/**
 * The agent gets the tool's real result even if the ledger has gone: the action has happened. Its claim then stays
 * open, and is listed as `unknown`.
 */
async function settle(attempt: Attempt, id: string, report: ToolOutcome): Promise<void> {
  for (const pause of [0, ...(attempt.run.mode === "live" ? SETTLE_RETRIES_MS : [])]) {
    if (pause > 0) await sleep(pause);
    try {
      return await attempt.settle(id, report);
    } catch {
      // Settling twice is harmless, so it is safe to try again.
    }
  }
}
