import type { Gathered } from "../../assessments/gather.ts";
import { formatDuration } from "../../base/duration.ts";
import type { Run } from "../../base/records.ts";
import type { AgentSpec, TotalTripwire } from "../../base/spec.ts";
import type { Assessment } from "../../evidence/assess.ts";
import { iso } from "../../operations/views.ts";
import { agreementOf } from "../../report/summary.ts";
import type { Trends } from "../schemas/evidence.ts";
import { Series } from "./series.ts";

type Charted = Omit<Trends["rates"][number], "shadow" | "live">;

/** Follows a release's runs as `gather` passes them by, in constant memory. */
export class TrendReader {
  readonly #series = { shadow: new Series(), live: new Series() };
  readonly #exposures: Map<TotalTripwire, number>;
  readonly #now: number;

  constructor({ tripwires }: AgentSpec, now: number) {
    this.#exposures = new Map(tripwires.filter((each) => each.kind === "total").map((each) => [each, 0]));
    this.#now = now;
  }

  add(assessment: Assessment): void {
    const { run, leftOut } = assessment;
    if (!leftOut) this.#series[run.mode].add(assessment);
    if (run.mode === "live") this.#addExposures(run);
  }

  trends({ releaseState: { spec, release, now }, criteria, shadow, live }: Gathered): Trends {
    const series = this.#series;
    const rates = ratesOf(spec);
    return {
      release,
      as_of: iso(now),
      required: {
        agreement: spec.criteria.shadow?.agreement,
        cost_per_case: criteria.cost_per_case ?? spec.criteria.shadow?.cost_per_case,
      },
      shadow: {
        runs: shadow.runs,
        outcomes: shadow.outcomes,
        agreement: agreementOf(shadow.outcomes, spec.criteria.shadow),
        cost_per_case: shadow.costPerCase ?? null,
        points: series.shadow.points(rates),
      },
      live: {
        runs: live.runs,
        handed_back: live.handedBack,
        findings: live.findings,
        cost_per_case: live.costPerCase ?? null,
        points: series.live.points(rates),
      },
      rates: rates.map((rate) => ({ ...rate, shadow: series.shadow.share(rate), live: series.live.share(rate) })),
      totals: [...this.#exposures].map(([{ name, total, per }, exposure]) => ({
        tripwire: name,
        total,
        per: formatDuration(per),
        exposure,
      })),
    };
  }

  #addExposures({ actions }: Run): void {
    for (const [tripwire, sum] of this.#exposures) {
      const counted = actions.filter(
        ({ tool, verdict, at }) =>
          verdict === "allowed" && tripwire.tools.includes(tool) && at > this.#now - tripwire.per,
      );
      this.#exposures.set(
        tripwire,
        counted.reduce((total, { exposure = 0 }) => total + exposure, sum),
      );
    }
  }
}

/** Each rate that a tripwire watches, and then each acting tool that none does. */
function ratesOf({ tripwires, tools }: AgentSpec): Charted[] {
  const watched = tripwires.flatMap((tripwire): Charted[] => {
    if (tripwire.kind !== "window" && tripwire.kind !== "drift") return [];
    const threshold = tripwire.kind === "window" ? { above: tripwire.above, window: tripwire.window } : {};
    return [{ tools: tripwire.tools, among: tripwire.among, tripwire: tripwire.name, ...threshold }];
  });
  const among = [...tools.values()].filter(({ effect }) => effect !== "read").map(({ name }) => name);
  const others = among.filter((tool) => !watched.some((rate) => rate.tools.includes(tool)));
  return [...watched, ...others.map((tool) => ({ tools: [tool], among }))];
}
