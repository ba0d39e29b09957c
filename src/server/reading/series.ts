import type { Finding } from "../../base/words.ts";
import type { Assessment } from "../../evidence/assess.ts";
import { countedAs } from "../../evidence/criteria/tally.ts";
import { iso } from "../../operations/views.ts";
import type { Point } from "../schemas/evidence.ts";

const MOST_POINTS = 60;
const FEWEST_RUNS = 5;

/** The share of `among`'s actions that are of `tools`. */
export interface Rate {
  readonly tools: readonly string[];
  readonly among: readonly string[];
}

type Sum = "runs" | "decided" | "match" | "cost" | "costed" | Finding | "provisional" | `tool/${string}`;

/** Sums over some consecutive runs. */
class Stretch {
  from = Number.POSITIVE_INFINITY;
  to = Number.NEGATIVE_INFINITY;
  readonly #sums = new Map<Sum, number>();

  static joining(stretches: readonly Stretch[]): Stretch {
    const joined = new Stretch();
    for (const stretch of stretches) {
      joined.cover(stretch.from, stretch.to);
      for (const [name, amount] of stretch.#sums) joined.add(name, amount);
    }
    return joined;
  }

  cover(from: number, to: number): void {
    this.from = Math.min(this.from, from);
    this.to = Math.max(this.to, to);
  }

  add(name: Sum, amount = 1): void {
    this.#sums.set(name, this.sum(name) + amount);
  }

  sum(name: Sum): number {
    return this.#sums.get(name) ?? 0;
  }

  share({ tools, among }: Rate): number | null {
    const calls = (names: readonly string[]): number => names.reduce((sum, name) => sum + this.sum(`tool/${name}`), 0);
    return ratio(calls(tools), calls(among));
  }
}

/**
 * Runs in the order they were recorded, as points of equally many runs. Equal counts keep a quiet hour from looking
 * like a trend, and let two releases that ran in different weeks share an axis. Points double in size as they fill.
 */
export class Series {
  #stretches: Stretch[] = [];
  #runsEach = FEWEST_RUNS;

  add({ run, outcome, findings }: Assessment): void {
    const stretch = this.#current();
    stretch.cover(run.at, run.at);
    stretch.add("runs");
    if (outcome !== "undecided") stretch.add("decided");
    if (outcome === "match") stretch.add("match");
    if (run.cost !== undefined) {
      stretch.add("cost", run.cost);
      stretch.add("costed");
    }
    for (const { finding, recheck } of findings) stretch.add(countedAs(finding, recheck));
    for (const { tool, verdict } of run.actions) {
      if (verdict === "allowed" || verdict === "simulated") stretch.add(`tool/${tool}`);
    }
  }

  share(rate: Rate): number | null {
    return Stretch.joining(this.#stretches).share(rate);
  }

  points(rates: readonly Rate[]): Point[] {
    return this.#stretches.map((stretch) => ({
      from: iso(stretch.from),
      to: iso(stretch.to),
      runs: stretch.sum("runs"),
      agreement: ratio(stretch.sum("match"), stretch.sum("decided")),
      cost_per_case: ratio(stretch.sum("cost"), stretch.sum("costed")),
      rates: rates.map((rate) => stretch.share(rate)),
      findings: {
        CONFIRMED: stretch.sum("CONFIRMED"),
        provisional: stretch.sum("provisional"),
        REFUTED: stretch.sum("REFUTED"),
        UNCERTAIN: stretch.sum("UNCERTAIN"),
      },
    }));
  }

  #current(): Stretch {
    const last = this.#stretches.at(-1);
    if (last && last.sum("runs") < this.#runsEach) return last;
    if (this.#stretches.length === MOST_POINTS) {
      const full = this.#stretches;
      this.#stretches = Array.from({ length: MOST_POINTS / 2 }, (_, at) =>
        Stretch.joining(full.slice(2 * at, 2 * at + 2)),
      );
      this.#runsEach *= 2;
    }
    const next = new Stretch();
    this.#stretches.push(next);
    return next;
  }
}

function ratio(part: number, whole: number): number | null {
  return whole === 0 ? null : part / whole;
}
