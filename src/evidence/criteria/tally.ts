import { Decimal } from "decimal.js";
import type { Run } from "../../base/records.ts";
import { isFault } from "../../base/verdict.ts";
import type { Finding, Outcome, Recheck, Ruling } from "../../base/words.ts";
import type { Assessment } from "../assess.ts";
import { queueOf, type Reading, readingOf } from "../review-queue.ts";

/** Costs are added and taken away again, which would leave an error in a sum of doubles. */
const Exact = Decimal.clone({ precision: 1_000 });
const FREE = new Exact(0);

/** A tally's sums that are not zero, by path: `{ runs: 2, "outcomes.match": 1, cost: "0.04" }`. */
export type Counts = Readonly<Record<string, number | string>>;

type ByName = Record<string, number>;

export type OutcomeCounts = Record<Outcome, number>;

export function noOutcomes(): OutcomeCounts {
  return { match: 0, safer: 0, riskier: 0, different: 0, errored: 0, undecided: 0 };
}

export function decidedIn({ match, safer, riskier, different, errored }: OutcomeCounts): number {
  return match + safer + riskier + different + errored;
}

export function countedAs(finding: Finding, recheck: Recheck | undefined): Finding | "provisional" {
  return finding === "CONFIRMED" && recheck !== "done" && recheck !== "off" ? "provisional" : finding;
}

/**
 * Sums over any number of runs, which the criteria, the report and the console read. Each public field is a count or a
 * record of counts, and is stored and verified with no more code than its line in `add`.
 */
export class Tally {
  runs = 0;
  /** Runs that a kill cut short before they proposed anything. They are otherwise only in `blocked` and `redefined`. */
  stopped = 0;
  readonly outcomes = noOutcomes();
  /** The outcomes if each safer, riskier or different run ruled `agent_right` or `both_fine` is taken as a match. */
  readonly ruledOutcomes = noOutcomes();
  readonly rulings: Record<Ruling, number> = { agent_right: 0, person_right: 0, both_fine: 0 };
  /** Runs whose outcome a ruling could change, and that have none. */
  unruled = 0;
  /** Undecided runs whose decision is late. */
  overdue = 0;
  /** Calls blocked through the agent's own fault. */
  blocked = 0;
  /** Live runs that have neither completed nor been handed back. */
  open = 0;
  handedBack = 0;
  /** Live runs handed back because they crashed or went silent. */
  crashed = 0;
  /** `provisional` is a `CONFIRMED` that has not been read again. It is not also counted as `CONFIRMED`. */
  readonly findings = { CONFIRMED: 0, provisional: 0, REFUTED: 0, UNCERTAIN: 0 };
  /** Live writes that no finding joins. */
  unchecked = 0;
  /** Completed runs that reported no cost. */
  uncosted = 0;
  costed = 0;
  /** Runs in a review queue. */
  queued = 0;
  /** Shadow runs whose prose differs from the decision's. */
  readonly reworded: Record<Reading, number> = { waiting: 0, read: 0, erased: 0 };
  /** By tool, the calls that were allowed or simulated. */
  readonly calls: ByName = Object.create(null);
  /** By tool, the calls made under another effect than it has today. */
  readonly redefined: ByName = Object.create(null);
  #cost = FREE;
  #first = Number.POSITIVE_INFINITY;
  #last = Number.NEGATIVE_INFINITY;

  add(assessment: Assessment): void {
    const { run } = assessment;
    this.blocked += run.actions.filter(({ verdict, code }) => verdict === "blocked" && isFault(code)).length;
    for (const tool of assessment.redefined) increase(this.redefined, tool, 1);
    if (assessment.leftOut) {
      this.stopped++;
      return;
    }
    this.runs++;
    this.#addOutcome(assessment);
    this.#addCostAndTime(run);
    if (queueOf(assessment)) this.queued++;
    const reading = readingOf(assessment);
    if (reading) this.reworded[reading]++;
    for (const { tool, verdict } of run.actions) {
      if (verdict === "allowed" || verdict === "simulated") increase(this.calls, tool, 1);
    }
    if (run.mode === "live") this.#addLive(assessment);
  }

  /** Everything but the period, which cannot be taken away again. */
  get counts(): Counts {
    const counts: Record<string, number | string> = this.#cost.isZero() ? {} : { cost: this.#cost.toString() };
    for (const [field, value] of Object.entries(this) as [string, number | ByName][]) {
      if (typeof value === "object") {
        for (const name in value) if (value[name]) counts[`${field}.${name}`] = value[name];
      } else if (value !== 0) counts[field] = value;
    }
    return counts;
  }

  /** Adds another tally's counts, or with a `sign` of -1 takes them away. */
  addCounts(counts: Counts, sign: 1 | -1 = 1): this {
    for (const [path, amount] of Object.entries(counts)) {
      const dot = path.indexOf(".");
      if (path === "cost") this.#cost = sign > 0 ? this.#cost.plus(amount) : this.#cost.minus(amount);
      else if (dot < 0) increase(this as unknown as ByName, path, sign * Number(amount));
      else increase(Reflect.get(this, path.slice(0, dot)) as ByName, path.slice(dot + 1), sign * Number(amount));
    }
    return this;
  }

  join(other: Tally): this {
    this.#first = Math.min(this.#first, other.#first);
    this.#last = Math.max(this.#last, other.#last);
    return this.addCounts(other.counts);
  }

  /** Widens the period to hold a run that began at this time. */
  cover(at: number): void {
    this.#first = Math.min(this.#first, at);
    this.#last = Math.max(this.#last, at);
  }

  addFindings(finding: Finding, recheck: Recheck | undefined, count: number): void {
    this.findings[countedAs(finding, recheck)] += count;
  }

  get reviewed(): number {
    return this.rulings.agent_right + this.rulings.both_fine + this.rulings.person_right;
  }

  /** The mean over the runs that reported a cost. */
  get costPerCase(): number | undefined {
    return this.costed === 0 ? undefined : Number((this.#cost.toNumber() / this.costed).toPrecision(10));
  }

  /** When the first and the last run began. */
  get period(): { readonly from: number; readonly to: number } | undefined {
    return this.runs === 0 ? undefined : { from: this.#first, to: this.#last };
  }

  #addOutcome({ outcome, ruling, overdue }: Assessment): void {
    const canBeOverruled = outcome === "safer" || outcome === "riskier" || outcome === "different";
    this.outcomes[outcome]++;
    this.ruledOutcomes[canBeOverruled && ruling && ruling !== "person_right" ? "match" : outcome]++;
    if (ruling) this.rulings[ruling]++;
    else if (canBeOverruled) this.unruled++;
    if (overdue) this.overdue++;
  }

  #addCostAndTime({ cost, status, at }: Run): void {
    this.cover(at);
    if (cost !== undefined) {
      this.#cost = this.#cost.plus(cost);
      this.costed++;
    } else if (status === "completed") this.uncosted++;
  }

  #addLive({ run, handBack, proposals, findings }: Assessment): void {
    if (handBack !== undefined) this.handedBack++;
    else if (run.status !== "completed") this.open++;
    if (handBack === "errored" || handBack === "lease_expired") this.crashed++;
    for (const { finding, recheck } of findings) this.addFindings(finding, recheck, 1);
    const checked = new Set(findings.map(({ action }) => action));
    this.unchecked += proposals.filter(
      ({ action, effect, failed }) =>
        effect === "write" && action.verdict === "allowed" && !failed && !checked.has(action.id),
    ).length;
  }
}

function increase(counts: ByName, name: string, amount: number): void {
  counts[name] = (counts[name] ?? 0) + amount;
}
