import type { Run } from "../../base/records.ts";
import { isFault } from "../../base/verdict.ts";
import type { Finding, Outcome, Recheck, Ruling } from "../../base/words.ts";
import type { Assessment } from "../assess.ts";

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

/** Running sums over any number of runs, in constant memory. The criteria and the report both read them. */
export class Tally {
  runs = 0;
  /** Runs that a kill cut short before they proposed anything. They are in no other sum but `blocked`. */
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
  #cost = 0;
  #costed = 0;
  #first = Number.POSITIVE_INFINITY;
  #last = Number.NEGATIVE_INFINITY;

  add(assessment: Assessment): void {
    const { run } = assessment;
    this.blocked += run.actions.filter(({ verdict, code }) => verdict === "blocked" && isFault(code)).length;
    if (assessment.leftOut) {
      this.stopped++;
      return;
    }
    this.runs++;
    this.#addOutcome(assessment);
    this.#addCostAndTime(run);
    if (run.mode === "live") this.#addLive(assessment);
  }

  addFindings(finding: Finding, recheck: Recheck | undefined, count: number): void {
    this.findings[countedAs(finding, recheck)] += count;
  }

  get reviewed(): number {
    return this.rulings.agent_right + this.rulings.both_fine + this.rulings.person_right;
  }

  /** The mean over the runs that reported a cost, rid of the error that summing leaves in the last digits. */
  get costPerCase(): number | undefined {
    return this.#costed === 0 ? undefined : Number((this.#cost / this.#costed).toPrecision(10));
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
    this.#first = Math.min(this.#first, at);
    this.#last = Math.max(this.#last, at);
    if (cost !== undefined) {
      this.#cost += cost;
      this.#costed++;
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
