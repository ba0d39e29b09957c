import { canonical } from "../base/digest.ts";
import { ShadowgateError } from "../base/errors.ts";
import { checkId } from "../base/id.ts";
import { isObject, kindOf, toJson } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import type { DecidedAction } from "../base/records.ts";
import { redact } from "../base/redact.ts";
import type { AgentSpec } from "../base/spec.ts";
import { closest } from "../base/suggest.ts";
import { PEOPLE } from "../base/words.ts";
import { caseAccess } from "../ledger/access.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { handlerOf, runsOfCase } from "../ledger/runs.ts";
import type { Work } from "../ledger/store.ts";
import { refresh } from "../ledger/stream.ts";
import { decisionStream } from "../ledger/streams/decisions.ts";
import { argumentProblem } from "../policy/arguments.ts";

export interface ActionInput {
  readonly tool: string;
  readonly args?: object;
}

export interface DecisionInput {
  readonly case: string;
  readonly source: string;
  readonly actions: readonly ActionInput[];
}

/** `skippedLive`: the agent has the case, so a record of "what people did" on it is the agent's own doing. */
export type DecisionChange = "imported" | "replaced" | "unchanged" | "skippedLive";

interface CheckedDecision extends DecisionInput {
  readonly actions: readonly DecidedAction[];
}

/** Records one decision. It is checked before the lock is taken, so that a kill never waits for a large one. */
export async function recordDecision(ledger: Ledger, spec: AgentSpec, input: DecisionInput): Promise<DecisionChange> {
  const decision = checkDecision(spec, input);
  return ledger.transact(caseAccess(spec.name, decision.case, false), () => appendChecked(ledger, spec, decision));
}

/** Checks a decision and appends it, unless it says nothing new. `batch` names the import that it is part of. */
export function* appendDecision(
  ledger: Ledger,
  spec: AgentSpec,
  input: DecisionInput,
  batch: string,
): Work<DecisionChange> {
  return yield* appendChecked(ledger, spec, checkDecision(spec, input), batch);
}

function checkDecision(spec: AgentSpec, input: DecisionInput): CheckedDecision {
  return {
    source: checkId(input.source, "a decision's `source`"),
    case: checkId(input.case, "a decision's case"),
    actions: checkActions(spec, input.actions),
  };
}

function* appendChecked(ledger: Ledger, spec: AgentSpec, input: CheckedDecision, batch?: string): Work<DecisionChange> {
  const { source, actions } = input;
  const stream = decisionStream(ledger, spec.name, input.case);
  if (source === PEOPLE && handlerOf(yield* runsOfCase(spec.name, input.case)) === "agent") return "skippedLive";

  yield* refresh(stream);
  const older = stream.state.bySource.get(source);
  if (stream.state.isErased || (older && canonical(older.actions) === canonical(actions))) return "unchanged";
  if (batch !== undefined && older?.batch === batch) {
    throw invalid(
      `case \`${input.case}\` has two different decisions from \`${source}\``,
      "give all of a case's actions in one decision",
    );
  }
  yield* stream.append([{ type: "decided", source, batch, payload: { actions } }]);
  return older ? "replaced" : "imported";
}

export function checkActions(spec: AgentSpec, actions: readonly ActionInput[]): DecidedAction[] {
  if (!Array.isArray(actions)) throw invalid(`a decision's actions must be a list, but are ${kindOf(actions)}`);
  if (actions.length > LIMITS.actions) {
    throw new ShadowgateError("limit_exceeded", `a decision may have ${LIMITS.actions} actions`);
  }
  return actions.map((action: ActionInput | null) => checkAction(spec, action));
}

function checkAction(spec: AgentSpec, action: ActionInput | null): DecidedAction {
  const name = checkId(action?.tool, "an action's `tool`");
  const args = toJson(action?.args ?? {}, "args");
  if (!isObject(args)) throw invalid(`the arguments of \`${name}\` must be an object, but are ${kindOf(args)}`);
  const tool = spec.tools.get(name);
  // People may do what the agent has no tool for. A name that is nearly a tool's is more likely a slip.
  const meant = tool ? undefined : closest(name, spec.tools.keys(), 2);
  if (meant) throw invalid(`\`${name}\` is not a tool of \`${spec.name}\``, `did you mean \`${meant}\`?`);
  // People leave out what they had no need for, so only the arguments that they gave are checked.
  const given = tool?.args && new Map([...tool.args].map(([key, arg]) => [key, { ...arg, optional: true }]));
  const problem = given && argumentProblem(given, args);
  if (problem) throw invalid(`in \`${name}\`, ${problem}`);
  return { tool: name, args: redact(args, tool?.redact ?? []) as DecidedAction["args"] };
}

function invalid(problem: string, help?: string): ShadowgateError {
  return new ShadowgateError("invalid_input", problem, { help });
}
