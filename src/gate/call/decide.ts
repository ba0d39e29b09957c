import type { Json } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import type { Origin } from "../../base/records.ts";
import { holdsRedacted, secretsIn } from "../../base/redact.ts";
import type { CallScope, ToolSpec } from "../../base/spec.ts";
import type { VerdictCode } from "../../base/verdict.ts";
import type { Effect } from "../../base/words.ts";
import { type CallIdentity, targetKeys } from "../../identity/call.ts";
import type { Claims } from "../../ledger/queries/claims.ts";
import type { Called, RunEvent } from "../../ledger/streams/run-events.ts";
import { type AttemptState, isRedelivery, type RecordedAction, type RunState } from "../../ledger/streams/run-state.ts";
import { approvalReason, deny, type Permission } from "../../policy/evaluate.ts";
import { areListed } from "../../policy/recipients.ts";
import { effectOf, type Halt, type ReleaseState, switchedOff, unlock } from "../../rollout/authority.ts";
import type { ControlEvent, Grant } from "../../rollout/control.ts";
import { countersAfter, tripsOf } from "../../rollout/tripwires/check.ts";
import { approvedArgs, isOnSameTerms, requestFor, superseded } from "./approval.ts";
import { answeredBefore, equalCalls, hasSameId, overruledProposal, repeated, sameCall } from "./duplicates.ts";
import { endingOf, type ToolOutcome } from "./ending.ts";
import { judge, type Malformed } from "./judge.ts";

export interface Call {
  readonly tool: string;
  readonly args: Json;
  /** The arguments as the model sent them, where a schema has made something else of them. */
  readonly sent?: Json;
  readonly callId?: string;
  readonly step?: string;
  /** The number that a remote caller gave this request within its attempt. A resend has the same one. */
  readonly request?: number;
  /** It came over a network with no `request` number, so any equal call with its id may be a resend. */
  readonly mayBeResent?: boolean;
  /** What the framework's own review step had to do with it, if anything. */
  readonly review?: Exclude<Origin, "redelivered">;
  /** Why the arguments could not be read as JSON, if they could not. */
  readonly malformed?: Malformed;
  /** The caller will show this read the run's simulated writes. */
  readonly hasOverlay?: boolean;
  /** What a simulation would give, where that is known beforehand. It saves a second step. */
  readonly simulation?: ToolOutcome;
  /** The caller only asks whether it must wait for a person. Any other verdict is left for the real call to get. */
  readonly isQuestion?: boolean;
}

/** Everything that one call is decided on, loaded under the locks. */
export interface CallState extends ReleaseState {
  readonly run: RunState;
  readonly attempt: AttemptState;
  readonly identity: CallIdentity;
  /** Loaded for a live call that is not a read. Without them no such call is allowed. */
  readonly claims?: Claims;
}

/** What to append. The call's answer is the action that it is `recalled` from, or else the one that it adds. */
export interface Step {
  readonly events: readonly RunEvent[];
  readonly recalled?: RecordedAction;
  /** A tripwire flips the kill switch in the same transaction. */
  readonly kill?: ControlEvent;
  /** What the body is to be given, where that is an approved request's arguments. */
  readonly approvedArgs?: Json;
}

interface Subject extends CallState {
  readonly call: Call;
  readonly tool: ToolSpec | undefined;
  readonly effect: Effect;
  readonly scope: CallScope;
  readonly request: RecordedAction | undefined;
}

interface Refusal {
  readonly code: VerdictCode;
  readonly reason: string;
  readonly rule?: string;
  readonly audits?: readonly string[];
}

export const HANDED_BACK: Halt = { code: "handed_back", reason: "this case is back with people" };

/** The whole path of an action, in both modes. It is pure: the caller locks, loads the facts and appends the step. */
export function decide(facts: CallState, call: Call): Step {
  const subject = subjectOf(facts, call);
  const { run, tool, effect, scope } = subject;
  const answered = answeredBefore(subject);
  if (answered) return { events: [], recalled: answered };
  if (call.review === "overruled") return overruled(subject);

  const earlier = effect === "read" ? undefined : sameCall(subject);
  if (earlier) return recall(subject, earlier);

  const halt = switchedOff(facts) ?? (run.handBack && HANDED_BACK);
  if (halt) return halted(subject, halt);
  if (run.actions.length >= LIMITS.actions) {
    return blocked(subject, deny("too_many_actions", `a run may make ${LIMITS.actions} calls`));
  }

  const judgement = judge(tool, scope, call.malformed);
  if (judgement.answer === "deny") return blocked(subject, judgement);

  return (
    duplicate(subject, judgement) ?? (run.mode === "shadow" ? inShadow(subject, judgement) : live(subject, judgement))
  );
}

function subjectOf(facts: CallState, call: Call): Subject {
  const { spec, control, release, now, run, attempt, claims } = facts;
  const tool = spec.tools.get(call.tool);
  const effect = effectOf(facts, call.tool);
  const request = requestFor({ run, attempt, tool, identity: facts.identity, call });
  const approved = request?.approval?.status === "approved" ? request : undefined;
  const args = approved ? approvedArgs(approved, call.args) : call.args;
  const identity = approved ? { ...facts.identity, args: approved.args ?? null } : facts.identity;
  const scope = { agent: spec.name, tool: call.tool, args, context: attempt.context };
  // Fields are spelt out along this path: on Node 20, adding to a spread object costs more than the hashing does.
  return { spec, control, release, now, run, attempt, identity, claims, call, tool, effect, scope, request };
}

/** A proposal that a reviewer in the framework stopped. Shadow judges the agent on it, as if it had gone through. */
function overruled(subject: Subject): Step {
  const { run, attempt, tool, scope, call } = subject;
  const earlier = equalCalls(subject).find((action) => action.turn === attempt.turn && hasSameId(action, subject));
  if (earlier) return recall(subject, earlier);
  if (run.mode === "live") return blocked(subject, { code: "rejected", reason: "a reviewer edited or rejected it" });
  const judgement = judge(tool, scope, call.malformed);
  if (judgement.answer === "deny") return blocked(subject, judgement);
  return record(subject, judgement, {
    verdict: "simulated",
    simulated: { ending: { state: "succeeded" }, payload: {} },
  });
}

function duplicate(subject: Subject, { audits }: Permission): Step | undefined {
  if (subject.effect === "read") return undefined;
  const first = repeated(subject);
  const id = first?.id ?? subject.claims?.holderOf(targetKeys(subject.identity));
  if (id === undefined) return undefined;
  const { events } = blocked(subject, { code: "duplicate", reason: `it repeats action ${id}`, audits });
  // Another delivery of this turn will end it. Any other turn has only this attempt to do so.
  const { turn, seen } = subject.attempt;
  const isRunningElsewhere = first?.state === "running" && first.turn === turn && !seen.has(first.number);
  return { events: isRunningElsewhere ? [...recall(subject, first).events, ...events] : events };
}

function inShadow(subject: Subject, permission: Permission): Step {
  const { run, call, tool, effect, scope } = subject;
  const needsApproval = permission.answer === "approve" || needsContactApproval(subject, permission, 100);
  if (effect === "read" && !needsApproval) {
    const diverged = !call.hasOverlay && run.simulated.some(({ state }) => state !== "failed");
    return record(subject, permission, { verdict: "allowed", diverged });
  }
  const simulated = call.simulation && endingOf(tool, scope, call.simulation, secretsIn(call.args, tool?.redact ?? []));
  // A proposal that was held for review comes back as it was, and is counted once, or as a reviewer has edited it.
  const proposal = overruledProposal(subject);
  const isAsProposed = proposal !== undefined && equalCalls(subject).includes(proposal);
  const supersedes = isAsProposed ? [proposal.number] : undefined;
  const origin = proposal && !isAsProposed && !proposal.isReplaced ? "edited" : undefined;
  return record(subject, permission, { verdict: "simulated", needsApproval, simulated, supersedes, origin });
}

function live(subject: Subject, permission: Permission): Step {
  const { run, call, effect, scope, request } = subject;
  const grant = effect === "read" ? undefined : unlock(subject, run.terms?.bucket ?? Number.NaN, call.tool);
  if (grant && "code" in grant) return halted(subject, grant);
  if (grant && passesOnRedacted(subject)) {
    const reason = "it would send the placeholder of a redacted value, from a recorded result";
    return blocked(subject, { code: "invalid_args", reason, audits: permission.audits });
  }

  // A person's "no" stands even where the context has changed so that the call would not be asked about again.
  if (request?.approval?.status === "rejected") {
    const reason = `${request.approval.by} rejected it`;
    return blocked(subject, { code: "rejected", reason, audits: permission.audits });
  }
  const unchanged = request && isOnSameTerms(request, subject, permission) ? request : undefined;
  const uses = unchanged?.approval?.status === "approved" ? unchanged.number : undefined;
  const supersedes = superseded(subject, request, uses);
  const needsApproval = permission.answer === "approve" || needsContactApproval(subject, permission, grant?.percent);
  if (needsApproval && uses === undefined) {
    return unchanged ? recall(subject, unchanged) : askForApproval(subject, permission, supersedes);
  }
  const entry = { verdict: "allowed", uses, supersedes } as const;
  const step = grant ? claim(subject, permission, grant, entry) : record(subject, permission, entry);
  return scope.args === call.args ? step : { ...step, approvedArgs: scope.args };
}

/** A call that comes again is answered from the ledger, which has only a placeholder for each redacted value. */
function passesOnRedacted({ run, call }: Subject): boolean {
  return holdsRedacted(call.args) && run.actions.some(({ claim, result = null }) => claim && holdsRedacted(result));
}

/** A message has no canary, since the first send is already a send. At 100% the `recipients` list may stand in. */
function needsContactApproval({ effect, tool }: Subject, { recipients = [] }: Permission, percent?: number): boolean {
  return effect === "contact" && !(percent === 100 && areListed(recipients, tool?.recipients ?? []));
}

function askForApproval(subject: Subject, permission: Permission, supersedes: Entry["supersedes"]): Step {
  const { rule } = permission;
  const reason = rule === undefined ? "this message needs a person's approval" : approvalReason(rule);
  const { approvalExpiry } = subject.spec;
  return record(subject, permission, {
    verdict: "pending",
    code: "approval_required",
    reason,
    approvalExpiry,
    supersedes,
  });
}

/** The last check and the claim are one step, so no two processes can both take the last of a limit. */
function claim(subject: Subject, permission: Permission, { detectors }: Grant, { uses, supersedes }: Entry): Step {
  const { spec, control, release, call, identity, claims, now } = subject;
  if (!claims) throw new Error("a live action was decided without its claims");
  const candidate = { release, tool: call.tool, exposure: permission.exposure, detectors };
  const tally = countersAfter(spec.tripwires, claims.tally, candidate);
  const [trip] = tripsOf(spec.tripwires, claims, candidate, tally);
  if (trip) {
    const { tripwire, reason } = trip;
    const kill = { type: "killed", by: `tripwire ${tripwire}`, tripwire, reason } as const;
    return { ...halted(subject, { code: "tripwire", rule: tripwire, reason }), kill };
  }
  const claimed = {
    ordinal: claims.last.ordinal + 1,
    at: Math.max(now, claims.last.at),
    epoch: control.epoch,
    target: identity.target?.[0],
    sentTarget: identity.targetAsSent?.[0],
    tally,
  };
  return record(subject, permission, { verdict: "allowed", uses, supersedes, claim: claimed });
}

/** A live run that loses its authority goes back to people, unless it was only going over finished work. */
function halted(subject: Subject, halt: Halt): Step {
  const { run, attempt, effect } = subject;
  const { events } = blocked(subject, halt);
  const isNothingLost = isRedelivery(run, attempt) && (effect === "read" || repeated(subject) !== undefined);
  if (run.mode === "shadow" || run.handBack || isNothingLost) return { events };
  return { events: [...events, { type: "handed_back", cause: halt.code, blocked: run.actions.length + 1 }] };
}

function recall({ attempt, call: { request } }: Subject, action: RecordedAction): Step {
  return { events: [{ type: "recalled", attempt: attempt.number, request, action: action.number }], recalled: action };
}

function blocked(subject: Subject, { code, rule, reason, audits = [] }: Refusal): Step {
  return record(subject, { rule, audits }, { verdict: "blocked", code, reason });
}

/** What the gate made of a call, beyond what the policy did. */
interface Entry
  extends Pick<
    Called,
    "verdict" | "code" | "needsApproval" | "diverged" | "origin" | "approvalExpiry" | "uses" | "supersedes" | "claim"
  > {
  readonly reason?: string;
  readonly simulated?: ReturnType<typeof endingOf>;
}

function record(subject: Subject, { rule, audits, exposure }: Omit<Permission, "answer">, entry: Entry): Step {
  const { attempt, call, effect, identity } = subject;
  const { verdict, code, needsApproval, diverged, approvalExpiry, uses, supersedes, claim, reason, simulated } = entry;
  const isRecognisable = verdict === "pending" || (verdict !== "blocked" && effect !== "read");
  const payload = {
    args: identity.args,
    digests: identity.digests,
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
    ending: simulated?.ending,
    payload,
  };
  return { events: [called] };
}

function originOf({ run, attempt, call, effect }: Subject): Origin | undefined {
  const isSecondTry = run.mode === "shadow" && effect !== "read" && run.completedTurns.has(attempt.turn);
  return call.review ?? (isSecondTry ? "redelivered" : undefined);
}
