import { CALL_VARIABLES, compileExpression, type Expression } from "../../base/expression/expression.ts";
import type { Json, JsonObject } from "../../base/json.ts";
import { type Path, valuesAt } from "../../base/path.ts";
import type { Action } from "../../base/records.ts";
import { holdsRedacted, REDACTED } from "../../base/redact.ts";
import type { AgentSpec, Limit, ToolSpec } from "../../base/spec.ts";
import type { Call } from "../../gate/call/call.ts";
import { FACTS_FAILED } from "../../gate/call/decide.ts";
import { endingOf } from "../../gate/call/ending.ts";
import { comparable, lacksDigest, replacePlaceholders } from "../../identity/redaction.ts";
import type { Ending } from "../../ledger/streams/run-events.ts";
import { givenFactsOf } from "../reads.ts";

// What the ledger keeps of a call, and what it lacks, when the call is offered to the gate again.

export function callOf(action: Action): Call {
  const { id, tool, args = null, digests, reason } = action;
  return {
    tool,
    // A redacted value with no digest is like no other.
    args: replacePlaceholders(comparable({ args, digests }), () => `[redacted ${id}]`),
    callId: id,
    facts: givenFactsOf(action),
    factsError: reason?.startsWith(FACTS_FAILED) ? reason.slice(FACTS_FAILED.length) : undefined,
  };
}

/** How a call ends under the new config's `failed`. One that was never made is taken to succeed, with no result. */
export function endingNow({ name, tools }: AgentSpec, action: Action, facts: JsonObject | undefined): Ending {
  const { tool, args = null, context = {}, state, result, refused, unrecorded } = action;
  if (action.approval?.status === "rejected" || action.origin === "overruled") return { state: "failed" };
  if (state === undefined) return { state: "succeeded", unrecorded: true };
  if (state === "running") return { state: "unknown" };
  if (result === undefined || refused || unrecorded || holdsRedacted([args, result])) return { state, unrecorded };
  const outcome = { kind: "returned", result, isError: state === "unknown" } as const;
  return endingOf(tools.get(tool), { agent: name, tool, args, context, facts }, outcome, []).ending;
}

/** Whether the verdict on a call depends on a value that the ledger has only as a placeholder. */
export function needsRedacted(tool: ToolSpec, action: Action): boolean {
  const { args = null, digests, code } = action;
  if (code === "duplicate" && lacksDigest({ args, digests }, tool.redact)) return true;
  const scope = { args, facts: givenFactsOf(action) ?? {} };
  if (!holdsRedacted(scope)) return false;
  return pathsRead(tool, []).some((path) => {
    const above = path.flatMap((_, length) => valuesAt(scope, path.slice(0, length)));
    return above.includes(REDACTED) || holdsRedacted(valuesAt(scope, path));
  });
}

/** Whether the config expects code to give a call some fact, and none was recorded with it. */
export function lacksFacts(tool: ToolSpec, limits: readonly Limit[], { givenFacts }: Action): boolean {
  const isFromCode = ([variable, name = ""]: Path): boolean => variable === "facts" && !tool.facts?.has(name);
  return givenFacts === undefined && pathsRead(tool, limits).some(isFromCode);
}

function pathsRead({ rules, exposure, recipient, replyTo, facts }: ToolSpec, limits: readonly Limit[]): Path[] {
  const expressions: (Expression | undefined)[] = [
    ...rules.map(({ when }) => when),
    ...limits.map(({ by }) => by),
    ...(facts?.values() ?? []),
    exposure,
    recipient,
    replyTo,
  ];
  return expressions.flatMap((expression) => expression?.reads ?? []);
}

/** A redacted argument is text in the ledger, whatever its type was. */
export function lenientOnRedacted(tool: ToolSpec, args: Json): ToolSpec {
  if (!tool.args || !holdsRedacted(args)) return tool;
  const declared = [...tool.args].map(
    ([name, arg]) => [name, valuesAt(args, [name])[0] === REDACTED ? { ...arg, type: "any" as const } : arg] as const,
  );
  return { ...tool, args: new Map(declared) };
}

/** The tool with the policy's answer taken from the record: it let the call by, at the exposure that it had. */
export function asJudgedThen(tool: ToolSpec, { exposure }: Action): ToolSpec {
  const fixed = exposure === undefined ? undefined : compileExpression(exposure.toExponential(), CALL_VARIABLES);
  return { ...tool, rules: [], args: undefined, facts: undefined, recipient: undefined, exposure: fixed };
}
