import { canonical } from "../../base/digest.ts";
import { ShadowgateError } from "../../base/errors.ts";
import type { CallHistory, EarlierCall } from "../../base/history.ts";
import { asId, checkId } from "../../base/id.ts";
import { type Json, type JsonObject, toJson } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { redactedPaths, secretsIn } from "../../base/redact.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { conceal, type RedactionKey } from "../../identity/redaction.ts";
import type { Called, Imported } from "../../ledger/streams/run-events.ts";
import type { RecordedAction, RunState } from "../../ledger/streams/run-state.ts";
import { endingOf, errorText, returned, returnedError, type ToolOutcome } from "../call/ending.ts";
import { keptFacts, summaryOf } from "../call/facts.ts";
import { judge, type Malformed, malformedBy } from "../call/judge.ts";
import { keptContext } from "../run/case-data.ts";
import { type RecordedConversation, turnsOf } from "./turns.ts";

export interface RecordedCall {
  readonly tool: string;
  /** The raw text, where the model's arguments were not valid JSON. */
  readonly args: Json;
  readonly result?: Json;
  /** The tool did nothing. */
  readonly refused?: boolean;
  /** The trace marks the result as an error. That does not say whether anything was done: a timeout may have paid. */
  readonly isError?: boolean;
  /** Those that it was judged on where it ran. */
  readonly facts?: JsonObject;
}

export interface Transcript extends RecordedConversation {
  readonly calls: readonly RecordedCall[];
}

/** A run that happened elsewhere. */
export interface RecordedRun extends Transcript {
  /** Where it was read, for errors. */
  readonly place: string;
  readonly case: string;
  /** A known release's id, or a label or fields that are added to the config's release. */
  readonly release?: string | JsonObject;
  readonly at?: number;
  readonly cost?: number;
  readonly durationMs?: number;
  readonly error?: string;
  readonly context?: JsonObject;
}

/** The event of an imported run, without what the run has in common with others. */
export type CheckedRun = Omit<Imported, "type" | "agent" | "release" | "case" | "criteria">;

/** Judges a recorded run's calls by the policy alone, and removes what is redacted. */
export function checkRun(spec: AgentSpec, run: RecordedRun, key: RedactionKey | undefined): CheckedRun {
  const { at, cost, durationMs } = run;
  checkId(run.case, "`case`");
  if (run.calls.length > LIMITS.actions)
    throw new ShadowgateError("limit_exceeded", `a run may make ${LIMITS.actions} calls`);
  const context = run.context && keptContext(spec, toJson(run.context, "context") as JsonObject);
  const history: EarlierCall[] = [];
  const calls = run.calls.map((call) => {
    const { body, payload } = judged(spec, context ?? {}, call, history, key);
    if (body.ending?.state === "succeeded")
      history.push({ tool: body.tool, args: payload.args, result: payload.result });
    else if (body.ending && body.effect === "read")
      history.push({ tool: body.tool, args: payload.args, isFailedRead: true });
    return { body, payload };
  });
  const turns = turnsOf(spec, run, () => secretsOf(spec, run));
  const error = run.error === undefined ? undefined : errorText(run.error, secretsOf(spec, run));
  return {
    at,
    cost,
    durationMs,
    errored: error !== undefined || undefined,
    calls: calls.map(({ body }) => body),
    payload: { context, error, calls: calls.map(({ payload }) => payload), turns },
  };
}

/** Every value that is redacted anywhere in the run, since a message or an error may quote any of them. */
function secretsOf({ tools }: AgentSpec, { calls, context, inputs = [] }: RecordedRun): string[] {
  const paths = redactedPaths(tools);
  if (paths.length === 0) return [];
  const inCalls = calls.flatMap(({ tool, args, result = null, facts = {} }) =>
    [args, result, facts, ...Object.values(facts)].flatMap((value) => secretsIn(value, tools.get(tool)?.redact ?? [])),
  );
  return [...new Set([...inCalls, ...[context ?? {}, ...inputs].flatMap((value) => secretsIn(value, paths))])];
}

interface JudgedCall {
  readonly body: Imported["calls"][number];
  readonly payload: NonNullable<Called["payload"]>;
}

function judged(
  spec: AgentSpec,
  context: JsonObject,
  call: RecordedCall,
  history: CallHistory,
  key: RedactionKey | undefined,
): JudgedCall {
  const name = asId(call.tool);
  const tool = spec.tools.get(name);
  const effect = tool?.effect ?? "write";
  let given: Json = null;
  let malformed: Malformed | undefined;
  try {
    given = toJson(call.args, "args");
  } catch (error) {
    malformed = malformedBy(error);
  }
  const facts = call.facts && (toJson(call.facts, "facts") as JsonObject);
  const scope = { agent: spec.name, tool: name, args: given, context, facts };
  const judgement = judge(tool, scope, malformed, history);
  const { rule } = judgement;
  const audits = judgement.audits.length > 0 ? judgement.audits : undefined;
  const { args, digests } = conceal(tool, given, key);
  const known = keptFacts(spec, scope, judgement.facts, key);
  const kept = {
    args,
    digests,
    ...known,
    summary: tool?.summary && summaryOf(tool, scope, { args, ...known }, history),
  };
  if (judgement.answer === "deny") {
    const { code, reason } = judgement;
    return { body: { tool: name, effect, verdict: "blocked", rule, audits, code }, payload: { ...kept, reason } };
  }
  const report = call.isError ? returnedError(call.result) : returned(call.result);
  const outcome: ToolOutcome = call.refused ? { ...report, kind: "refused" } : report;
  const { ending, payload } = endingOf(
    tool,
    { ...scope, facts: judgement.facts },
    outcome,
    secretsIn(given, tool?.redact ?? []),
  );
  const needsApproval = judgement.answer === "approve" || undefined;
  const verdict = effect === "read" ? "allowed" : "simulated";
  return {
    body: { tool: name, effect, verdict, rule, audits, exposure: judgement.exposure, needsApproval, ending },
    payload: { ...kept, result: payload.result, error: payload.error },
  };
}

/** Whether a stored run was imported from the same record. How its calls were judged does not matter: rules change. */
export function isSameRun(spec: AgentSpec, stored: RunState, run: CheckedRun): boolean {
  const [first] = stored.attempts.values();
  const actions = stored.actions.filter(({ attempt }) => attempt === first?.number);
  if (!stored.imported || !first || actions.length !== run.calls.length) return false;
  const { context = {}, calls = [] } = run.payload ?? {};
  // A turn that the gate has added since then counts in the run's totals.
  const hasSameTotals =
    stored.attempts.size > 1 ||
    isEqual([stored.cost, stored.durationMs, stored.status === "errored"], [run.cost, run.durationMs, !!run.errored]);
  return (
    hasSameTotals &&
    hasSameWords(stored, run) &&
    isEqual([stored.undated ? undefined : stored.at, keptContext(spec, first.context)], [run.at, context]) &&
    actions.every((action, index) => isSameCall(action, run.calls[index], calls[index]))
  );
}

/** Messages may be turned on or off between imports, so they tell two runs apart only where both have them. */
function hasSameWords({ messages, attempts }: RunState, { payload }: CheckedRun): boolean {
  const given = payload?.turns?.flatMap((turn) => turn.messages) ?? [];
  if (messages.length === 0 || given.length === 0 || attempts.size > 1) return true;
  return isEqual(
    messages.map(({ role, content, after }) => ({ role, content, after })),
    given,
  );
}

function isSameCall(action: RecordedAction, body?: JudgedCall["body"], payload?: JudgedCall["payload"]): boolean {
  if (!isEqual([action.tool, action.args], [body?.tool, payload?.args])) return false;
  // A call that was blocked, then or now, has no ending.
  if (!action.state || !body?.ending) return true;
  const { refused, result, digests = payload?.digests } = action;
  return isEqual([refused, result, digests], [body.ending.refused, payload?.result, payload?.digests]);
}

function isEqual(left: unknown, right: unknown): boolean {
  return canonical(left) === canonical(right);
}
