import { ShadowgateError } from "../../base/errors.ts";
import { checkId } from "../../base/id.ts";
import { isObject, type JsonObject, kindOf, toJson } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import type { DecidedAction, Digests } from "../../base/records.ts";
import type { AgentSpec, ArgSpec } from "../../base/spec.ts";
import { PEOPLE } from "../../base/words.ts";
import { comparable, conceal, placeholdersIn, type RedactionKey } from "../../identity/redaction.ts";
import { EXACTLY, shapeOf } from "../../identity/shape.ts";
import { caseAccess } from "../../ledger/access.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { displaceCase } from "../../ledger/maintenance/imports.ts";
import { handlerOf, type RunRow, runsOfCase } from "../../ledger/queries/runs.ts";
import { together, type Work } from "../../ledger/stores/store.ts";
import { type DecisionStream, type Decisions, loadCaseDecisions } from "../../ledger/streams/decisions.ts";
import { argumentProblem } from "../../policy/arguments.ts";
import { keptFacts } from "../call/facts.ts";
import { redactionKey } from "../redaction-key.ts";
import type { Change } from "./staging.ts";

export interface ActionInput {
  readonly tool: string;
  readonly args?: object;
  /** Values from outside the arguments that the tool's expressions read, such as the order that was refunded. */
  readonly facts?: object;
  /** @internal For arguments that were copied from a ledger, the digests of their redacted values. */
  readonly digests?: Digests;
}

export interface DecisionInput {
  readonly case: string;
  readonly source: string;
  readonly actions: readonly ActionInput[];
}

type Declared = ReadonlyMap<string, ArgSpec>;

interface CheckedDecision extends DecisionInput {
  readonly actions: readonly DecidedAction[];
}

/** `skippedLive`: the agent has the case, so a record of "what people did" on it is the agent's own doing. */
export type DecisionChange = "imported" | "replaced" | "unchanged" | "skippedLive";

/** Records one decision. It is checked before the lock is taken, so that a kill never waits for a large one. */
export async function recordDecision(ledger: Ledger, spec: AgentSpec, input: DecisionInput): Promise<DecisionChange> {
  const { case: caseId, source, actions } = checkDecision(spec, input, await redactionKey(ledger, spec));
  return ledger.transact(caseAccess(spec.name, caseId, false), function* () {
    const load = (): Work<DecisionStream> => loadCaseDecisions(ledger, spec.name, caseId);
    const [runs, found] = yield* together(runsOfCase(spec.name, caseId), load());
    const change = changeBy(source, actions, runs, found.state);
    if (change === "skippedErased") return "unchanged";
    if (change === "unchanged" || change === "skippedLive") return change;
    if (found.state.staged) yield* displaceCase(ledger, spec.name, caseId);
    const stream = found.state.staged ? yield* load() : found;
    yield* stream.append([{ type: "decided", source, payload: { actions } }]);
    return change;
  });
}

/** What a decision would change, given its case's runs and the decisions that the case has. */
export function changeBy(
  source: string,
  actions: readonly DecidedAction[],
  runs: readonly Pick<RunRow, "handler" | "status">[],
  { isErased, bySource }: Decisions,
): Change {
  if (isErased) return "skippedErased";
  if (source === PEOPLE && handlerOf(runs) === "agent") return "skippedLive";
  const older = bySource.get(source);
  if (!older) return "imported";
  return older.actions && areSameActions(older.actions, actions) ? "unchanged" : "replaced";
}

export function areSameActions(left: readonly DecidedAction[], right: readonly DecidedAction[]): boolean {
  return identityOf(left) === identityOf(right);
}

export function checkDecision(spec: AgentSpec, input: DecisionInput, key: RedactionKey | undefined): CheckedDecision {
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
  const { facts } = keptFacts(
    spec,
    { agent: spec.name, tool: action.tool, args: action.args, context: {} },
    action.facts,
    undefined,
  );
  const kept = { tool: action.tool, args: args as JsonObject, ...(facts && { facts }) };
  if (!digests) return kept;
  const unknown = new Set(placeholdersIn(action.args, tool?.redact ?? []).map((path) => path.join(".")));
  const known = Object.entries(digests).filter(([path]) => !unknown.has(path));
  return { ...kept, digests: { ...action.digests, ...Object.fromEntries(known) } };
}

function identityOf(actions: readonly DecidedAction[]): string {
  return shapeOf(
    actions.map((action) => [action.tool, comparable(action), action.facts ?? null]),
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
  const problem = tool?.args && argumentProblem(allOptional(tool.args), args);
  if (problem) throw invalid(`in \`${name}\`, ${problem}`);
  const facts = action?.facts === undefined ? undefined : toJson(action.facts, "facts");
  if (facts !== undefined && !isObject(facts))
    throw invalid(`the facts of \`${name}\` must be an object, but are ${kindOf(facts)}`);
  return { tool: name, args, ...(action?.digests && { digests: action.digests }), ...(facts && { facts }) };
}

const OPTIONAL = new WeakMap<Declared, Declared>();

function allOptional(declared: Declared): Declared {
  const optional =
    OPTIONAL.get(declared) ?? new Map([...declared].map(([name, arg]) => [name, { ...arg, optional: true }]));
  OPTIONAL.set(declared, optional);
  return optional;
}

function lettersOf(name: string): string {
  return name.toLowerCase().replace(/[\s_.-]/g, "");
}

function invalid(problem: string, help?: string): ShadowgateError {
  return new ShadowgateError("invalid_input", problem, { help });
}
