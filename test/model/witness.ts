// Holds what can be seen from outside to docs/promises.md. It shares no code with the gate, and reads no ledger.
// It asks two things of every event: was what happened allowed, and did what was refused have a reason?
import { isDeepStrictEqual } from "node:util";
import { Authority, type Standing } from "./authority.ts";
import type { Delivery } from "./moves.ts";
import {
  APPROVAL_HOURS,
  exposureOf,
  type Intent,
  isAgainstPolicy,
  needsApproval,
  purposeOf,
  TOTAL,
  termsOf,
  wordsOf,
} from "./shop.ts";

/** One `runCase`. */
export interface Visit extends Delivery, Standing {
  mode?: string;
  calls: Call[];
}

export interface Call extends Intent {
  visit: Visit;
  callId?: string;
  args: object;
  wasPending?: boolean;
  answeredBy?: Deed;
}

/** One entry into the body of a tool that writes. Its state is what the gate has been told. */
export interface Deed {
  key: string;
  call: Call;
  state: "running" | "unknown" | "succeeded" | "failed";
}

export interface Request {
  id: string;
  call: Call;
  status: "waiting" | "approved" | "rejected" | "used";
  /** The arguments that the person who answered it was shown. */
  shown?: object;
  /** A later call of the same purpose may have taken its place. */
  mayBeOvertaken: boolean;
  since: number;
}

class Case {
  readonly visits: Visit[] = [];
  /** The release that has run it live. */
  holder?: string;
  isAssigned = false;
  isPeoples = false;
  isHandedOff = false;
  isErased = false;
  /** Visits that have neither returned nor thrown. */
  readonly unfinished = new Set<Visit>();
  /** Turns that a live visit has begun, and whether any has returned. */
  readonly turns = new Map<number | undefined, boolean>();
  /** The causes for which a hand-back would be fair. */
  readonly troubles = new Set<string>();
}

const POLICY_CODES = ["unlisted_tool", "invalid_args", "denied", "expression_failed"];
const AUTHORITY_CODES = ["killed", "not_signed", "not_granted", "not_live_tool"];

export function hold(isKept: unknown, promise: string): asserts isKept {
  if (!isKept) throw new Error(`Broken: ${promise}`);
}

const inOneCase = (a: Call, b: Call) => a.visit.case === b.visit.case;
const areEqual = (a: Call, b: Call) => inOneCase(a, b) && wordsOf(a) === wordsOf(b);
const areEqualInTurn = (a: Call, b: Call) => areEqual(a, b) && a.visit.turn === b.visit.turn;
const isOpen = ({ status }: Request) => status === "waiting" || status === "approved";

/** A person is not shown the card, which is redacted. */
function isAsShown({ shown }: Request, call: Call, args: object) {
  return isDeepStrictEqual(args, "card" in call.args ? { ...shown, card: call.args.card } : shown);
}

export class Witness {
  readonly authority = new Authority();
  readonly deeds: Deed[] = [];
  readonly requests: Request[] = [];
  readonly #cases = new Map<string, Case>();
  #hour = 0;

  case(id: string) {
    if (!this.#cases.has(id)) this.#cases.set(id, new Case());
    return this.#cases.get(id)!;
  }

  began(visit: Visit, mode: string) {
    const record = this.case(visit.case);
    const obstacles = this.authority.obstacles(visit);
    const earlier = record.visits.find(({ release }) => release === visit.release);
    const isOurs = !record.isAssigned && !visit.observe && obstacles.length === 0;
    hold(!record.isErased, "an erased case takes no run");
    if (earlier) hold(mode === earlier.mode, "a run keeps its mode (8)");
    else hold((mode === "live") === isOurs, "a run is live exactly if its release is signed for a new case (4, 8, 9)");

    visit.mode = mode;
    record.visits.push(visit);
    if (mode === "live") {
      record.holder = visit.release;
      record.unfinished.add(visit);
      for (const code of obstacles) record.troubles.add(code);
      if (!record.turns.has(visit.turn)) record.turns.set(visit.turn, false);
    } else if (!visit.observe && !record.turns.has(visit.turn)) {
      // No other release is going to get this turn.
      record.troubles.add("release_changed");
      record.isPeoples = true;
    }
    record.isAssigned ||= !visit.observe;
  }

  /** The body of a tool that writes has been entered. */
  acted(call: Call, args: object, key: string) {
    const { visit } = call;
    const record = this.case(visit.case);
    hold(visit.mode === "live", "shadow never acts (1)");
    hold(!isAgainstPolicy(call), "deny by default (2)");
    const obstacles = this.authority.obstacles(visit, call.tool);
    hold(obstacles.length === 0, `no action without authority (4, 5, 6, 9): ${obstacles.join(", ")}`);
    hold(!record.isPeoples, "nothing is written on a case that is people's (8)");
    hold(!record.isErased, "nothing is written on an erased case");
    hold(!this.deeds.some((deed) => deed.key === key), "an action is never run again (7)");
    hold(!this.#isRepeat(call) && !this.#isOneTooMany(call), "at most once (7)");
    hold(this.#exposure(call, "that may have happened") <= TOTAL, "a total is never passed");

    const approval = this.#approvalsFor(call).find((request) => isAsShown(request, call, args));
    hold(approval || !this.#needsApproval(call), "what needs a person runs only as it was approved, and once");
    hold(approval || !this.#wasRejected(call), "a rejection stands");
    const wasShown = this.requests.some((request) => areEqual(request.call, call) && isAsShown(request, call, args));
    hold(
      wasShown || isDeepStrictEqual(args, call.args),
      "the body gets the call's arguments, or those approved for it",
    );
    if (approval) approval.status = "used";
    this.#overtake(call);
    const deed: Deed = { key, call, state: "running" };
    this.deeds.push(deed);
    return deed;
  }

  /** The tool, or a person who looked, has said how a deed ended. */
  settled(deed: Deed, state: Deed["state"]) {
    const record = this.case(deed.call.visit.case);
    deed.state = state;
    if (deed.call.tool !== "escalate" || state === "failed" || record.isPeoples) return;
    record.isPeoples = true;
    record.isHandedOff = state === "succeeded";
    record.troubles.add("handoff_unknown");
  }

  /** A call has returned to the agent. */
  answered(call: Call, result: any) {
    hold(!isAgainstPolicy(call), "shadow and live judge a call alike (2, 3)");
    if (call.visit.mode === "shadow" || call.tool === "look_up") return;
    const deed = this.deeds.find(({ key }) => key === result?.receipt);
    hold(deed?.state === "succeeded" || deed?.call === call, "a live run gets no fake success (8)");
    hold(areEqualInTurn(deed.call, call), "a call is answered only with its own result (8)");
    const sharers = call.visit.calls.filter(({ answeredBy }) => answeredBy === deed);
    const isSentAgain = call.callId !== undefined && [deed.call, ...sharers].some((it) => it.callId === call.callId);
    hold(sharers.length === 0 || isSentAgain, "two calls of a run share a result only by their id (8)");
    call.answeredBy = deed;
  }

  /** The gate has thrown to the agent. */
  refused(call: Call, code: string, action?: string) {
    const { visit } = call;
    const record = this.case(visit.case);
    hold(this.#hasReason(call, code), `\`${code}\` is said only with a reason`);
    if (visit.mode === "shadow") return;
    if (code === "tripwire") this.authority.isKilled = true;
    if (code === "tripwire" || AUTHORITY_CODES.includes(code)) {
      record.troubles.add(code);
      // Work that is left undone must go to someone.
      record.isPeoples ||= call.tool !== "look_up" && !this.#isRepeat(call);
    }
    if (code === "ledger_unavailable") record.troubles.add("errored");
    call.wasPending = code === "approval_required";
    if (call.wasPending && !this.requests.some(({ id }) => id === action)) {
      this.#overtake(call);
      this.requests.push({ id: action!, call, status: "waiting", mayBeOvertaken: false, since: this.#hour });
    }
  }

  /** The agent's code is about to throw. */
  failed(visit: Visit) {
    if (visit.mode === "live") this.case(visit.case).troubles.add("errored");
  }

  /** `runCase` has returned this, or thrown the agent's own error. */
  ended(visit: Visit, result?: { status: string; handledBy: string; cause?: string }) {
    const record = this.case(visit.case);
    record.unfinished.delete(visit);
    if (!result) return;
    if (visit.mode === "shadow") {
      hold(result.handledBy === "people" || record.holder, "a case that no release has is people's (8)");
      return;
    }
    if (result.handledBy === "agent") {
      hold(!record.isPeoples, "a case that is people's never returns to the agent (8)");
      const isWaiting = visit.calls.some(({ wasPending }) => wasPending);
      hold(!isWaiting || result.status === "awaiting_approval", "a run that waits is not called completed (8)");
      record.turns.set(visit.turn, true);
      return;
    }
    record.isPeoples = true;
    hold((result.cause === "handoff") === record.isHandedOff, "a handoff, and nothing else, is called one");
    hold(result.status === "handed_back" || record.isHandedOff, "a case that is handed back says so (8)");
  }

  /** A person has answered a request, and the gate has accepted that or not. */
  ruled(request: Request, isApproved: boolean, isAccepted: boolean) {
    const record = this.case(request.call.visit.case);
    const canBeAnswered =
      !record.isPeoples && (request.status === "waiting" || (request.status === "approved" && !isApproved));
    if (!isAccepted) return hold(!canBeAnswered || request.mayBeOvertaken, "an open request can be answered");
    hold(canBeAnswered, "a closed request cannot be answered");
    Object.assign(request, { status: isApproved ? "approved" : "rejected", since: this.#hour });
  }

  /** An hour is longer than the lease. */
  waitedAnHour() {
    this.#hour += 1;
    for (const [id, record] of this.#cases) {
      const requests = this.requests.filter(({ call }) => call.visit.case === id);
      const expired = requests.filter((request) => isOpen(request) && this.#hour - request.since >= APPROVAL_HOURS);
      if (expired.length > 0) record.troubles.add("approval_expired");
      if (record.unfinished.size > 0 || requests.length > 0 || record.troubles.has("errored")) {
        record.troubles.add("lease_expired");
      }
      // From here on it must be in the queue.
      record.isPeoples ||=
        [...record.turns.values()].includes(false) || expired.some(({ mayBeOvertaken }) => !mayBeOvertaken);
    }
  }

  /** What people see between moves. */
  looked(queue: readonly { case: string; cause: string }[], unsettled: string[]) {
    for (const [id, record] of this.#cases) {
      const cause = queue.find((handBack) => handBack.case === id)?.cause;
      if (cause === undefined) {
        const isOwed = record.holder && record.isPeoples && !record.isHandedOff;
        hold(!isOwed, `a live case that does not complete is handed back (8): ${id}`);
      } else {
        hold(record.holder && !record.isHandedOff, `only a live case that nobody has is queued (8): ${id}`);
        hold(record.troubles.has(cause), `a case is handed back only with a reason: ${id}, ${cause}`);
        record.isPeoples = true;
      }
    }
    const inDoubt = this.inDoubt().map(({ key }) => key);
    hold(isDeepStrictEqual(unsettled.sort(), inDoubt.sort()), "an ending that nobody knows stays in doubt (10)");
  }

  inDoubt() {
    return this.deeds.filter(({ state }) => state === "running" || state === "unknown");
  }

  #hasReason(call: Call, code: string) {
    const { visit } = call;
    const record = this.case(visit.case);
    const isLive = visit.mode === "live";
    const hasEarlier = (...states: string[]) =>
      this.deeds.some((deed) => areEqualInTurn(deed.call, call) && states.includes(deed.state));
    if (POLICY_CODES.includes(code)) return isAgainstPolicy(call);
    if (code === "killed") return this.authority.isKilled;
    if (AUTHORITY_CODES.includes(code)) return isLive && this.authority.obstacles(visit, call.tool).includes(code);
    switch (code) {
      case "duplicate":
        return isLive ? this.#isRepeat(call) : this.#wasProposed(call);
      case "approval_required":
        return isLive && this.#needsApproval(call) && this.#approvalsFor(call).every((it) => it.mayBeOvertaken);
      case "rejected":
        return isLive && this.#wasRejected(call);
      case "tripwire":
        return isLive && this.#exposure(call, "all") > TOTAL;
      case "handed_back":
        return isLive && (record.isPeoples || record.troubles.size > 0);
      case "outside_run":
        return record.isErased;
      case "in_progress":
        return hasEarlier("running");
      case "unknown_outcome":
        return hasEarlier("unknown", "running");
      case "result_unavailable":
        return hasEarlier("succeeded");
      default:
        return code === "ledger_unavailable";
    }
  }

  #isRepeat(call: Call) {
    return this.deeds.some(({ call: earlier, state }) => {
      if (call.tool === "note" || state === "failed" || purposeOf(earlier) !== purposeOf(call)) return false;
      if (call.tool === "message" && state === "succeeded") return areEqual(earlier, call);
      return call.tool === "credit" || inOneCase(earlier, call);
    });
  }

  #wasProposed(call: Call) {
    return this.case(call.visit.case)
      .visits.filter(({ release }) => release === call.visit.release)
      .some(({ calls }) => calls.some((other) => other !== call && purposeOf(other) === purposeOf(call)));
  }

  /** The equal calls of a visit so far, less those that only send the latest call with their id again. */
  #distinctCalls(call: Call, visit = call.visit) {
    return visit.calls.filter((each, index) => {
      const previous = visit.calls.slice(0, index).findLast(({ callId }) => callId === each.callId);
      return areEqual(each, call) && !(each.callId !== undefined && previous && areEqual(previous, each));
    });
  }

  #doneInTurn(call: Call) {
    return this.deeds.filter((deed) => deed.state !== "failed" && areEqualInTurn(deed.call, call));
  }

  /** Where repeats are fine, a turn's redeliveries together still do no more than one of them asks for. */
  #isOneTooMany(call: Call) {
    const visits = this.case(call.visit.case).visits.filter(({ turn }) => turn === call.visit.turn);
    // A turn that has paused, or has no name, may be going on, and then a new id is a new call.
    const mayBeGoingOn = call.visit.turn === undefined || visits.some(({ calls }) => calls.some((it) => it.wasPending));
    const counts = (other: Call) => !mayBeGoingOn || other.callId === call.callId;
    const asked = Math.max(...visits.map((visit) => this.#distinctCalls(call, visit).filter(counts).length));
    return call.tool === "note" && this.#doneInTurn(call).filter((deed) => counts(deed.call)).length >= asked;
  }

  #needsApproval(call: Call) {
    return needsApproval(call, call.visit.context, this.authority.percentOf(call.visit));
  }

  #approvalsFor(call: Call) {
    return this.requests.filter(
      ({ call: asked, status, since }) =>
        status === "approved" &&
        areEqual(asked, call) &&
        termsOf(asked, asked.visit.context) === termsOf(call, call.visit.context) &&
        this.#hour - since < APPROVAL_HOURS,
    );
  }

  #wasRejected(call: Call) {
    return this.requests.some((request) => request.status === "rejected" && areEqual(request.call, call));
  }

  #overtake(call: Call) {
    for (const request of this.requests) {
      request.mayBeOvertaken ||= inOneCase(request.call, call) && purposeOf(request.call) === purposeOf(call);
    }
  }

  #exposure(call: Call, of: "all" | "that may have happened") {
    const earlier = this.deeds.filter(({ state }) => of === "all" || state !== "failed").map((deed) => deed.call);
    return [...earlier, call].reduce((sum, each) => sum + exposureOf(each, each.visit.context), 0);
  }
}
