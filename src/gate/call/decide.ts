import { LIMITS } from "../../base/limits.ts";
import { holdsRedacted, secretsIn } from "../../base/redact.ts";
import { targetKeys } from "../../identity/call.ts";
import { isRedelivery } from "../../ledger/streams/run-state.ts";
import { approvalReason, type Denial, deny, type Permission, type PolicyResult } from "../../policy/evaluate.ts";
import { areListed } from "../../policy/recipients.ts";
import { effectOf, type Halt, switchedOff, unlock } from "../../rollout/authority.ts";
import type { Grant } from "../../rollout/control.ts";
import { countersAfter, tripsOf } from "../../rollout/tripwires/check.ts";
import { approvedArgs, isOnSameTerms, requestFor, superseded } from "./approval.ts";
import type { Call, CallDecision, CallState, CallSubject } from "./call.ts";
import { answeredBefore, equalCalls, hasSameId, overruledProposal, repeated, sameCall } from "./duplicates.ts";
import { endingOf, errorText } from "./ending.ts";
import { blocked, type CallEntry, recall, record } from "./events.ts";
import { discreetly, judge } from "./judge.ts";
import { checkLimits, type LimitCheck } from "./limits.ts";

export const HANDED_BACK: Halt = { code: "handed_back", reason: "this case is back with people" };

/** How the reason begins, where the caller's code could give no facts. */
export const FACTS_FAILED = "its `facts` function failed: ";

/** The whole path of an action, in both modes. It is pure: the caller locks, loads the state and appends the events. */
export function decide(state: CallState, call: Call): CallDecision {
  const subject = subjectOf(state, call);
  const { run, tool, effect, scope } = subject;
  const answered = answeredBefore(subject);
  if (answered) return { events: [], recalled: answered };
  if (call.review === "overruled") return overruled(subject);

  const earlier = effect === "read" ? undefined : sameCall(subject);
  if (earlier) return recall(subject, earlier);

  const halt = switchedOff(state) ?? (run.handBack && HANDED_BACK);
  if (halt) return halted(subject, halt);
  if (run.actions.length >= LIMITS.actions) {
    return blocked(subject, deny("too_many_actions", `a run may make ${LIMITS.actions} calls`));
  }

  const judgement = judged(subject);
  if (judgement.answer === "deny") return refused(subject, judgement);
  const repeat = duplicate(subject, judgement);
  if (repeat) return repeat;

  const limits = checkLimits(subject, judgement);
  if ("unloaded" in limits) return { events: [], unloaded: limits.unloaded };
  if ("answer" in limits)
    return refused(subject, discreetly(tool, scope, { ...limits, audits: judgement.audits, facts: judgement.facts }));
  const [over] = limits.over;
  const permission = over && judgement.rule === undefined ? { ...judgement, rule: over.name } : judgement;
  return run.mode === "shadow" ? inShadow(subject, permission, limits) : live(subject, permission, limits);
}

function judged({ run, tool, scope, call }: CallSubject): PolicyResult {
  if (call.factsError === undefined || call.malformed) return judge(tool, scope, call.malformed, run.history);
  const reason = FACTS_FAILED + errorText(call.factsError);
  return discreetly(tool, { ...scope, facts: {} }, deny("expression_failed", reason));
}

/** What now rules a call out also ends its approval. An expression that merely failed may work at the next try. */
function refused(subject: CallSubject, denial: Denial): CallDecision {
  const isRuledOut = denial.code === "denied" || denial.code === "over_limit";
  const { request } = subject;
  const isOpen = request?.approval?.status === "waiting" || request?.approval?.status === "approved";
  return blocked(subject, denial, isRuledOut && isOpen ? [request.number] : undefined);
}

function subjectOf(state: CallState, call: Call): CallSubject {
  const { spec, control, release, now, run, attempt, claims, meters, limitsPerRun, redactionKey } = state;
  const tool = spec.tools.get(call.tool);
  const effect = effectOf(state, call.tool);
  const request = requestFor({ run, attempt, tool, identity: state.identity, call });
  const approved = request?.approval?.status === "approved" ? request : undefined;
  const args = approved ? approvedArgs(approved, call.args) : call.args;
  const identity = approved ? { ...state.identity, args: approved.args ?? null } : state.identity;
  const scope = { agent: spec.name, tool: call.tool, args, context: attempt.context, facts: call.facts };
  // Fields are spelt out along this path: on Node 20, adding to a spread object costs more than the hashing does.
  return {
    spec,
    control,
    release,
    now,
    run,
    attempt,
    identity,
    claims,
    meters,
    limitsPerRun,
    redactionKey,
    call,
    tool,
    effect,
    scope,
    request,
  };
}

/** A proposal that a reviewer in the framework stopped. Shadow judges the agent on it, as if it had gone through. */
function overruled(subject: CallSubject): CallDecision {
  const { run, attempt } = subject;
  const earlier = equalCalls(subject).find((action) => action.turn === attempt.turn && hasSameId(action, subject));
  if (earlier) return recall(subject, earlier);
  if (run.mode === "live") return blocked(subject, { code: "rejected", reason: "a reviewer edited or rejected it" });
  const judgement = judged(subject);
  if (judgement.answer === "deny") return blocked(subject, judgement);
  return record(subject, judgement, {
    verdict: "simulated",
    simulated: { ending: { state: "succeeded" }, payload: {} },
  });
}

function duplicate(subject: CallSubject, { audits, facts }: Permission): CallDecision | undefined {
  if (subject.effect === "read") return undefined;
  const first = repeated(subject);
  const id = first?.id ?? subject.claims?.holderOf(targetKeys(subject.identity));
  if (id === undefined) return undefined;
  const { events } = blocked(subject, { code: "duplicate", reason: `it repeats action ${id}`, audits, facts });
  // Another delivery of this turn will end it. Any other turn has only this attempt to do so.
  const { turn, seen } = subject.attempt;
  const isRunningElsewhere = first?.state === "running" && first.turn === turn && !seen.has(first.number);
  return { events: isRunningElsewhere ? [...recall(subject, first).events, ...events] : events, repeats: id };
}

function inShadow(subject: CallSubject, permission: Permission, { charges, over }: LimitCheck): CallDecision {
  const { run, call, tool, effect, scope } = subject;
  const needsApproval =
    permission.answer === "approve" || over.length > 0 || needsContactApproval(subject, permission, { percent: 100 });
  if (effect === "read" && !needsApproval) {
    const diverged = !call.hasOverlay && run.simulated.some(({ state }) => state !== "failed");
    return record(subject, permission, { verdict: "allowed", diverged, charges });
  }
  const simulated =
    call.simulation &&
    endingOf(tool, { ...scope, facts: permission.facts }, call.simulation, secretsIn(call.args, tool?.redact ?? []));
  // A proposal that was held for review comes back as it was, and is counted once, or as a reviewer has edited it.
  const proposal = overruledProposal(subject);
  const isAsProposed = proposal !== undefined && equalCalls(subject).includes(proposal);
  const supersedes = isAsProposed ? [proposal.number] : undefined;
  const origin = proposal && !isAsProposed && !proposal.isReplaced ? "edited" : undefined;
  return record(subject, permission, { verdict: "simulated", needsApproval, simulated, supersedes, origin, charges });
}

function live(subject: CallSubject, permission: Permission, { charges, over }: LimitCheck): CallDecision {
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
  const wasToldOfLimits = over.every(({ name }) => request?.overLimits?.includes(name));
  const unchanged = request && wasToldOfLimits && isOnSameTerms(request, subject, permission) ? request : undefined;
  const uses = unchanged?.approval?.status === "approved" ? unchanged.number : undefined;
  const supersedes = superseded(subject, request, uses);
  const needsApproval =
    permission.answer === "approve" || over.length > 0 || needsContactApproval(subject, permission, grant);
  if (needsApproval && uses === undefined) {
    return unchanged ? recall(subject, unchanged) : askForApproval(subject, permission, over, supersedes);
  }
  const entry = { verdict: "allowed", uses, supersedes, charges } as const;
  const step = grant ? claim(subject, permission, grant, entry) : record(subject, permission, entry);
  return scope.args === call.args ? step : { ...step, approvedArgs: scope.args };
}

/** A call that comes again is answered from the ledger, which has only a placeholder for each redacted value. */
function passesOnRedacted({ run, call }: CallSubject): boolean {
  return holdsRedacted(call.args) && run.actions.some(({ claim, result = null }) => claim && holdsRedacted(result));
}

/**
 * A message has no canary, since the first send is already a send. At 100% the `recipients` list may stand in for a
 * person, and at any step an owner may have let the agent answer whoever the case came from.
 */
function needsContactApproval(
  { effect, tool, call }: CallSubject,
  { recipients = [], replyTo }: Permission,
  grant: Pick<Grant, "percent" | "unattended"> | undefined,
): boolean {
  if (effect !== "contact") return false;
  if (grant?.percent === 100 && areListed(recipients, tool?.recipients ?? [])) return false;
  // Both cases are compared, since a few other characters, such as the Kelvin sign, share one with a letter.
  const isOwn = (to: string): boolean =>
    to.toLowerCase() === replyTo?.toLowerCase() && to.toUpperCase() === replyTo.toUpperCase();
  const isReply = Boolean(replyTo) && recipients.length > 0 && recipients.every(isOwn);
  return !(isReply && grant?.unattended?.includes(call.tool));
}

function askForApproval(
  subject: CallSubject,
  permission: Permission,
  over: LimitCheck["over"],
  supersedes: CallEntry["supersedes"],
): CallDecision {
  const { rule, answer } = permission;
  const byRule = answer === "approve" && rule !== undefined ? [approvalReason(rule)] : [];
  return record(subject, permission, {
    verdict: "pending",
    code: "approval_required",
    reason: [...byRule, ...over.map(({ reason }) => reason)].join("; ") || "this message needs a person's approval",
    approvalExpiry: subject.spec.approvalExpiry,
    overLimits: over.length > 0 ? over.map(({ name }) => name) : undefined,
    supersedes,
  });
}

/** The last check and the claim are one step, so no two processes can both take the last of a limit. */
function claim(
  subject: CallSubject,
  permission: Permission,
  { detectors }: Grant,
  { uses, supersedes, charges }: CallEntry,
): CallDecision {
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
  return record(subject, permission, { verdict: "allowed", uses, supersedes, charges, claim: claimed });
}

/** A live run that loses its authority goes back to people, unless it was only going over finished work. */
function halted(subject: CallSubject, halt: Halt): CallDecision {
  const { run, attempt, effect } = subject;
  const { events } = blocked(subject, halt);
  const isNothingLost = isRedelivery(run, attempt) && (effect === "read" || repeated(subject) !== undefined);
  if (run.mode === "shadow" || run.handBack || isNothingLost) return { events };
  return { events: [...events, { type: "handed_back", cause: halt.code, blocked: run.actions.length + 1 }] };
}
