import type { JsonObject } from "../../base/json.ts";
import type { Origin } from "../../base/records.ts";
import type { VerdictCode } from "../../base/verdict.ts";
import type { Called } from "../../ledger/streams/run-events.ts";
import type { RecordedAction } from "../../ledger/streams/run-state.ts";
import type { Permission } from "../../policy/evaluate.ts";
import type { CallDecision, CallSubject } from "./call.ts";
import type { endingOf } from "./ending.ts";
import { keptFacts, summaryOf } from "./facts.ts";

// The events that record each kind of verdict.

interface Refusal {
  readonly code: VerdictCode;
  readonly reason: string;
  readonly rule?: string;
  readonly audits?: readonly string[];
  readonly facts?: JsonObject;
}

export function recall({ attempt, call: { request } }: CallSubject, action: RecordedAction): CallDecision {
  return { events: [{ type: "recalled", attempt: attempt.number, request, action: action.number }], recalled: action };
}

export function blocked(
  subject: CallSubject,
  { code, rule, reason, audits = [], facts }: Refusal,
  supersedes?: CallEntry["supersedes"],
): CallDecision {
  return record(subject, { rule, audits, facts }, { verdict: "blocked", code, reason, supersedes });
}

/** What the gate made of a call, beyond what the policy did. */
export interface CallEntry
  extends Pick<
    Called,
    | "verdict"
    | "code"
    | "needsApproval"
    | "diverged"
    | "origin"
    | "approvalExpiry"
    | "uses"
    | "supersedes"
    | "claim"
    | "charges"
    | "overLimits"
  > {
  readonly reason?: string;
  readonly simulated?: ReturnType<typeof endingOf>;
}

export function record(
  subject: CallSubject,
  { rule, audits, exposure, facts }: Omit<Permission, "answer">,
  entry: CallEntry,
): CallDecision {
  const { run, attempt, call, tool, scope, effect, identity, redactionKey } = subject;
  const { verdict, code, needsApproval, diverged, approvalExpiry, uses, supersedes, claim, reason, simulated } = entry;
  const isRecognisable = verdict === "pending" || (verdict !== "blocked" && effect !== "read");
  const kept = keptFacts(subject.spec, scope, facts, redactionKey);
  const payload = {
    args: identity.args,
    digests: identity.digests,
    facts: kept.facts,
    givenFacts: kept.givenFacts,
    factsDigest: kept.factsDigest,
    summary: tool?.summary && summaryOf(tool, scope, { args: identity.args, facts: kept.facts }, run.history),
    callId: call.callId,
    step: call.step,
    callKey: isRecognisable || call.review === "overruled" ? identity.call[0] : undefined,
    repeatKey: isRecognisable && call.review !== "overruled" ? identity.repeat?.[0] : undefined,
    sentKey: isRecognisable && call.review !== "overruled" ? identity.repeatAsSent?.[0] : undefined,
    reason,
    result: simulated?.payload.result,
  };
  const called: Called = {
    type: "called",
    attempt: attempt.number,
    request: call.request,
    tool: call.tool,
    effect,
    verdict,
    code,
    rule,
    audits: audits.length > 0 ? audits : undefined,
    exposure,
    needsApproval: needsApproval || undefined,
    diverged: diverged || undefined,
    origin: entry.origin ?? originOf(subject),
    approvalExpiry,
    uses,
    supersedes,
    claim,
    charges: entry.charges,
    overLimits: entry.overLimits,
    ending: simulated?.ending,
    payload,
  };
  return { events: [called] };
}

function originOf({ run, attempt, call, effect }: CallSubject): Origin | undefined {
  const isSecondTry = run.mode === "shadow" && effect !== "read" && run.completedTurns.has(attempt.turn);
  return call.review ?? (isSecondTry ? "redelivered" : undefined);
}
