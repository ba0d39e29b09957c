import { setTimeout as sleep } from "node:timers/promises";
import { answer, listApprovals } from "../../dist/operations/approvals.js";

const PAUSE_MS = 20;
const LARGE = 400;

const chance = (probability) => Math.random() < probability;

/** A queue that delivers tickets at least once, and the people who answer requests for approval. */
export class Load {
  /** What each delivery was answered. */
  told = [];
  counts = { tickets: 0, deliveries: 0, shadow: 0, approved: 0, rejected: 0 };
  /** How often each error ended a delivery. */
  errors = {};
  isRunning = true;
  #again = [];
  #extrasFor;

  /** `extrasFor` gives any more fields for one delivery of a ticket. */
  constructor(extrasFor) {
    this.#extrasFor = extrasFor;
  }

  /** Feeds whichever worker `current` gives, until the load stops. */
  async deliverTo(current) {
    while (this.isRunning) {
      const worker = await current();
      const ticket = this.#again.shift() ?? this.#newTicket();
      const { id, mode, handledBy, error, died } = await worker.handle({ ...ticket, ...this.#extrasFor() });
      this.told.push({ case: ticket.id, id, handledBy });
      this.counts.deliveries += 1;
      if (mode === "shadow") this.counts.shadow += 1;
      const failure = died ?? error;
      if (failure) this.errors[failure] = (this.errors[failure] ?? 0) + 1;
      // The rest are never delivered again, so only the gate can get them to people.
      if (failure && chance(0.5)) this.#again.push(ticket);
      await sleep(PAUSE_MS);
    }
  }

  async answerRequests(ledger) {
    while (this.isRunning) {
      await this.#answerAll(ledger).catch((error) => {
        if (error.code !== "ledger_unavailable" && error.code !== "refused") throw error;
      });
      await sleep(10 * PAUSE_MS);
    }
  }

  async #answerAll(ledger) {
    for (const request of await listApprovals(ledger, "support", 100)) {
      const isApproved = chance(0.8);
      await answer(ledger, "support", request.id, isApproved, { by: "dana" });
      this.counts[isApproved ? "approved" : "rejected"] += 1;
      this.#again.push({ id: request.case, amount: LARGE });
    }
  }

  #newTicket() {
    const ticket = { id: `T-${++this.counts.tickets}`, amount: chance(0.15) ? LARGE : 40 };
    // The next free lane takes the copy, and so races with the first.
    if (chance(0.1)) this.#again.push(ticket);
    return ticket;
  }
}
