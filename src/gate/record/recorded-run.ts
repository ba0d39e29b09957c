import { canonical, digest } from "../../base/digest.ts";
import { ShadowgateError } from "../../base/errors.ts";
import { asId, checkId } from "../../base/id.ts";
import { type Json, type JsonObject, toJson } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { secretsIn } from "../../base/redact.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { conceal, type RedactionKey } from "../../identity/redaction.ts";
import type { Called, Imported } from "../../ledger/streams/run-events.ts";
import type { RunState } from "../../ledger/streams/run-state.ts";
import { endingOf, errorText, returned, returnedError } from "../call/ending.ts";
import { judge, type Malformed, malformedBy } from "../call/judge.ts";
import { keptContext } from "../run/case-data.ts";

export interface RecordedCall {
  readonly tool: string;
  /** The raw text, where the model's arguments were not valid JSON. */
  readonly args: Json;
  readonly result?: Json;
  /** The tool did nothing. */
  readonly refused?: boolean;
  /** The trace marks the result as an error. That does not say whether anything was done: a timeout may have paid. */
  readonly isError?: boolean;
}

/** A run that happened elsewhere. */
export interface RecordedRun {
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
  readonly calls: readonly RecordedCall[];
}

/** The event of an imported run, without what the run has in common with others. */
export type CheckedRun = Omit<Imported, "type" | "agent" | "release" | "case" | "criteria">;

type ImportedCall = Omit<Called, "type" | "attempt">;

/** Judges a recorded run's calls by the policy alone, and removes what is redacted. */
export function checkRun(spec: AgentSpec, run: RecordedRun, key: RedactionKey | undefined): CheckedRun {
  const { at, cost, durationMs } = run;
  checkId(run.case, "`case`");
  if (run.calls.length > LIMITS.actions)
    throw new ShadowgateError("limit_exceeded", `a run may make ${LIMITS.actions} calls`);
  const given = run.context && (toJson(run.context, "context") as JsonObject);
  const context = keptContext(spec, given);
  const calls = run.calls.map((call) => judged(spec, context ?? {}, call, key));
  const made = calls.map(({ tool, payload }) => [tool, payload?.args]);
  const fingerprint = digest([at, cost, durationMs, run.error !== undefined, given, made]);
  const error = run.error === undefined ? undefined : errorText(run.error, secretsOf(spec, run));
  return {
    at,
    cost,
    durationMs,
    errored: error !== undefined || undefined,
    calls: calls.map((call) => ({ ...call, payload: undefined })),
    payload: { fingerprint, context, error, calls: calls.map(({ payload }) => payload) },
  };
}

function secretsOf(spec: AgentSpec, { calls }: RecordedRun): ReturnType<typeof secretsIn> {
  return calls.flatMap(({ tool, args }) => secretsIn(args, spec.tools.get(tool)?.redact ?? []));
}

/** A corrected result or redacted value changes how a run is judged, and the fingerprint covers neither. */
export function isSameRun({ fingerprint, actions }: RunState, run: CheckedRun): boolean {
  if (fingerprint !== run.payload?.fingerprint) return false;
  return run.calls.every(({ ending }, index) => {
    const payload = run.payload?.calls[index];
    const { state, refused, result, digests = payload?.digests } = actions[index] ?? {};
    // A call that was blocked, then or now, has no ending.
    if (!state || !ending) return true;
    return canonical([refused, result, digests]) === canonical([ending.refused, payload?.result, payload?.digests]);
  });
}

function judged(spec: AgentSpec, context: JsonObject, call: RecordedCall, key: RedactionKey | undefined): ImportedCall {
  const name = asId(call.tool);
  const tool = spec.tools.get(name);
  const effect = tool?.effect ?? "write";
  let args: Json = null;
  let malformed: Malformed | undefined;
  try {
    args = toJson(call.args, "args");
  } catch (error) {
    malformed = malformedBy(error);
  }
  const scope = { agent: spec.name, tool: name, args, context };
  const judgement = judge(tool, scope, malformed);
  const audits = judgement.audits.length > 0 ? judgement.audits : undefined;
  const event = { tool: name, effect, rule: judgement.rule, audits } as const;
  const kept = conceal(tool, args, key);
  if (judgement.answer === "deny") {
    return { ...event, verdict: "blocked", code: judgement.code, payload: { ...kept, reason: judgement.reason } };
  }
  const report = call.isError ? returnedError(call.result) : returned(call.result);
  const { ending, payload } = endingOf(
    tool,
    scope,
    call.refused ? { ...report, kind: "refused" } : report,
    secretsIn(args, tool?.redact ?? []),
  );
  const needsApproval = judgement.answer === "approve" || undefined;
  const verdict = effect === "read" ? "allowed" : "simulated";
  return {
    ...event,
    verdict,
    exposure: judgement.exposure,
    needsApproval,
    ending,
    payload: { ...kept, ...payload },
  };
}
