import { ShadowgateError } from "../../base/errors.ts";
import { checkId } from "../../base/id.ts";
import { isObject, type JsonObject, kindOf, toJson } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import type { DecidedAction, Digests } from "../../base/records.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { PEOPLE } from "../../base/words.ts";
import { comparable, conceal, placeholdersIn, type RedactionKey } from "../../identity/redaction.ts";
import { EXACTLY, shapeOf } from "../../identity/shape.ts";
import { caseAccess } from "../../ledger/access.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { refresh } from "../../ledger/log/stream.ts";
import { handlerOf, runsOfCase } from "../../ledger/queries/runs.ts";
import type { Work } from "../../ledger/stores/store.ts";
import { decisionStream } from "../../ledger/streams/decisions.ts";
import { argumentProblem } from "../../policy/arguments.ts";
import { redactionKey } from "../redaction-key.ts";

export interface ActionInput {
  readonly tool: string;
  readonly args?: object;
  /** @internal For arguments that were copied from a ledger, the digests of their redacted values. */
  readonly digests?: Digests;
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
  const decision = checkDecision(spec, input, await redactionKey(ledger, spec));
  return ledger.transact(caseAccess(spec.name, decision.case, false), () => appendChecked(ledger, spec, decision));
}

/** Checks a decision and appends it, unless it says nothing new. `batch` names the import that it is part of. */
export function* appendDecision(
  ledger: Ledger,
  spec: AgentSpec,
  input: DecisionInput,
  key: RedactionKey | undefined,
): Work<DecisionChange> {
  return yield* appendChecked(ledger, spec, checkDecision(spec, input, key));
}

function checkDecision(spec: AgentSpec, input: DecisionInput, key: RedactionKey | undefined): CheckedDecision {
  return {
    source: checkId(input.source, "a decision's `source`"),
    case: checkId(input.case, "a decision's case"),
    actions: checkActions(spec, input.actions).map((action) => concealed(spec, action, key)),
  };
}

/** A value that is already a placeholder is not known here, so it has a digest only if it came with one. */
function concealed(spec: AgentSpec, action: DecidedAction, key: RedactionKey | undefined): DecidedAction {
  const tool = spec.tools.get(action.tool);
  const { args, digests } = conceal(tool, action.args, key);
  if (!digests) return { tool: action.tool, args: args as JsonObject };
  const unknown = new Set(placeholdersIn(action.args, tool?.redact ?? []).map((path) => path.join(".")));
  const known = Object.entries(digests).filter(([path]) => !unknown.has(path));
  return { tool: action.tool, args: args as JsonObject, digests: { ...action.digests, ...Object.fromEntries(known) } };
}

function* appendChecked(ledger: Ledger, spec: AgentSpec, input: CheckedDecision): Work<DecisionChange> {
  const { source, actions } = input;
  const stream = decisionStream(ledger, spec.name, input.case);
  if (source === PEOPLE && handlerOf(yield* runsOfCase(spec.name, input.case)) === "agent") return "skippedLive";

  yield* refresh(stream);
  const older = stream.state.bySource.get(source);
  if (stream.state.isErased || (older?.actions && identityOf(older.actions) === identityOf(actions)))
    return "unchanged";
  yield* stream.append([{ type: "decided", source, payload: { actions } }]);
  return older ? "replaced" : "imported";
}

function identityOf(actions: readonly DecidedAction[]): string {
  return shapeOf(
    actions.map((action) => [action.tool, comparable(action)]),
    EXACTLY,
  ).identity;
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
  // People may do what the agent has no tool for, such as `unlock` beside its `lock`. Only a respelling is a slip.
  const meant = tool ? undefined : [...spec.tools.keys()].find((listed) => lettersOf(listed) === lettersOf(name));
  if (meant) throw invalid(`\`${name}\` is not a tool of \`${spec.name}\``, `did you mean \`${meant}\`?`);
  // People leave out what they had no need for, so only the arguments that they gave are checked.
  const given = tool?.args && new Map([...tool.args].map(([key, arg]) => [key, { ...arg, optional: true }]));
  const problem = given && argumentProblem(given, args);
  if (problem) throw invalid(`in \`${name}\`, ${problem}`);
  return action?.digests ? { tool: name, args, digests: action.digests } : { tool: name, args };
}

function lettersOf(name: string): string {
  return name.toLowerCase().replace(/[\s_.-]/g, "");
}

function invalid(problem: string, help?: string): ShadowgateError {
  return new ShadowgateError("invalid_input", problem, { help });
}
