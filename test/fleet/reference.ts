// What the promises say should happen, with no ledger, locks or events. It shares no code with the gate.
import { createHash } from "node:crypto";

export const APPROVAL_ABOVE = 300;
export const APPROVAL_HOURS = 1.5;
export const TOTAL = 3_000;

/** How one delivery of a case goes. */
export type Fate =
  | "works"
  | "tool refuses"
  | "tool times out"
  | "agent throws"
  | "crash before the call"
  | "crash in the tool"
  | "crash after the call";

export interface Delivery {
  case: string;
  release: string;
  turn: number;
  order: string;
  amount: number;
  fate: Fate;
  /** What people do after the run has opened, and before its call. */
  meanwhile?: "kill" | "demote";
}

interface Refund {
  case: string;
  order: string;
  amount: number;
}

interface Claim extends Refund {
  turn: number;
  state: "running" | "unknown" | "succeeded" | "failed";
}

interface Request extends Refund {
  status: "waiting" | "approved" | "rejected" | "used";
  since: number;
}

interface Case {
  /** The release that was given it live. */
  holder?: string;
  isHandedBack: boolean;
  turns: Map<number, "open" | "paused" | "done">;
  /** A person said no, and no run has heard of it yet. */
  hasUnreadRejection: boolean;
}

export class Reference {
  isKilled = false;
  /** The config that is deployed. */
  safeguards = 0;
  hasLiveTools = true;
  readonly payments: Refund[] = [];
  readonly claims: Claim[] = [];
  readonly requests: Request[] = [];
  readonly #signOffs = new Map<string, { percent: number; safeguards: number }>();
  readonly #cases = new Map<string, Case>();
  #hour = 0;

  promote(release: string, percent: number) {
    if (percent === 100) this.#signOffs.clear();
    this.#signOffs.set(release, { percent, safeguards: this.safeguards });
  }

  /** Each change by people says whether it is accepted. */
  demote(percent: number) {
    const above = [...this.#signOffs.values()].filter((signOff) => signOff.percent > percent);
    for (const signOff of above) signOff.percent = percent;
    return above.length > 0;
  }

  resume(isSigned: boolean) {
    if (!this.isKilled) return false;
    if (!isSigned) this.#signOffs.clear();
    this.isKilled = false;
    return true;
  }

  answer(request: Request, isApproved: boolean) {
    const record = this.#cases.get(request.case)!;
    const canBeAnswered = request.status === "waiting" || (request.status === "approved" && !isApproved);
    if (!canBeAnswered || record.isHandedBack) return false;
    Object.assign(request, { status: isApproved ? "approved" : "rejected", since: this.#hour });
    record.hasUnreadRejection ||= !isApproved;
    return true;
  }

  resolve(claim: Claim, state: "succeeded" | "failed") {
    if (claim.state !== "running" && claim.state !== "unknown") return false;
    claim.state = state;
    return true;
  }

  /** An hour is longer than the lease. */
  waitAnHour() {
    this.#hour += 1;
    for (const [id, record] of this.#cases) {
      const open = this.#openRequests(id);
      record.isHandedBack ||=
        [...record.turns.values()].includes("open") ||
        open.some(({ since }) => this.#hour - since >= APPROVAL_HOURS) ||
        (record.hasUnreadRejection && open.length === 0);
    }
  }

  handedBack() {
    return [...this.#cases].flatMap(([id, { isHandedBack }]) => (isHandedBack ? [id] : [])).sort();
  }

  /** Gives what `runCase` should answer, unless the process crashes or the agent throws. */
  deliver(delivery: Delivery) {
    const { case: id, release, turn } = delivery;
    const isOurs = this.#mayAct(delivery);
    if (!this.#cases.has(id)) {
      const holder = isOurs ? release : undefined;
      this.#cases.set(id, { holder, isHandedBack: false, turns: new Map(), hasUnreadRejection: false });
    }
    const record = this.#cases.get(id)!;
    const isLive = record.holder === release;
    if (isLive && record.turns.get(turn) !== "done") {
      record.turns.set(turn, "open");
      record.isHandedBack ||= !isOurs;
    }
    // A new turn that comes to another release would otherwise be nobody's.
    if (record.holder && !record.turns.has(turn)) record.isHandedBack = true;
    const handler = () => (record.holder && !record.isHandedBack ? "agent" : "people");
    if (delivery.fate === "crash before the call") return undefined;

    if (delivery.meanwhile === "kill") this.isKilled = true;
    if (delivery.meanwhile === "demote") this.demote(0);
    if (!isLive) return { mode: "shadow", handledBy: handler() };

    const call = this.#call(record, delivery);
    if (delivery.fate.startsWith("crash")) return undefined;
    this.#finish(record, delivery, call);
    const isWaiting = this.#openRequests(id).length > 0;
    const status = record.isHandedBack ? "handed_back" : isWaiting ? "awaiting_approval" : "completed";
    return { mode: "live", handledBy: handler(), status };
  }

  #call(record: Case, delivery: Delivery): "answered" | "pending" | "in progress" {
    const { case: id, order, amount, turn } = delivery;
    const earlier = this.claims.find((it) => it.case === id && it.order === order && it.state !== "failed");
    if (earlier) {
      const isSameCall = earlier.turn === turn && earlier.amount === amount;
      if (!isSameCall && this.isKilled && record.turns.get(turn) !== "done") record.isHandedBack = true;
      return earlier.state === "running" ? "in progress" : "answered";
    }
    record.isHandedBack ||= !this.#mayAct(delivery);
    if (record.isHandedBack) return "answered";

    const request = this.requests.findLast((it) => it.case === id && it.order === order && it.amount === amount);
    if (request?.status === "rejected") return "answered";
    if (request?.status === "waiting") return "pending";
    record.turns.set(turn, "open");
    if (amount > APPROVAL_ABOVE && request?.status !== "approved") {
      this.requests.push({ case: id, order, amount, status: "waiting", since: this.#hour });
      return "pending";
    }
    if (this.claims.reduce((sum, claim) => sum + claim.amount, amount) > TOTAL) {
      this.isKilled = record.isHandedBack = true;
      return "answered";
    }
    if (request) request.status = "used";
    this.#pay(delivery);
    return "answered";
  }

  #pay({ case: id, order, amount, turn, fate }: Delivery) {
    const endings = { "tool refuses": "failed", "tool times out": "unknown", "crash in the tool": "running" };
    this.claims.push({ case: id, order, amount, turn, state: endings[fate] ?? "succeeded" });
    if (fate !== "tool refuses") this.payments.push({ case: id, order, amount });
  }

  #finish(record: Case, { turn, fate }: Delivery, call: string) {
    // Going over finished work changes nothing, and neither does a run whose call is in another's hands.
    if (record.turns.get(turn) === "done" || call === "in progress") return;
    record.isHandedBack ||= fate === "agent throws";
    record.hasUnreadRejection = false;
    record.turns.set(turn, call === "pending" ? "paused" : "done");
  }

  #mayAct({ case: id, release }: Delivery) {
    const signOff = this.#signOffs.get(release);
    if (this.isKilled || !this.hasLiveTools || signOff?.safeguards !== this.safeguards) return false;
    return createHash("sha256").update(`support:${id}`).digest().readUInt32BE() % 10_000 < signOff.percent * 100;
  }

  #openRequests(id: string) {
    return this.requests.filter((it) => it.case === id && (it.status === "waiting" || it.status === "approved"));
  }
}
