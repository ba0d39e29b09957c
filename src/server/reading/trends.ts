import { Exposures } from "../../assessments/exposures.ts";
import { checkTotals, readReleaseState } from "../../assessments/gather.ts";
import { ProseQueue } from "../../assessments/prose-sample.ts";
import { readStored } from "../../assessments/read.ts";
import { Series } from "../../assessments/series.ts";
import { Totals } from "../../assessments/totals.ts";
import { formatDuration } from "../../base/duration.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { decidedIn, type Tally } from "../../evidence/criteria/tally.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { iso } from "../../operations/views.ts";
import { agreementOf } from "../../report/summary.ts";
import type { Point, Trends } from "../schemas/evidence.ts";

/** The share of `among`'s actions that are of `tools`. */
type Charted = Omit<Trends["rates"][number], "shadow" | "live">;

export async function trendsView(ledger: Ledger, spec: AgentSpec, wanted?: string): Promise<Trends> {
  const releaseState = await readReleaseState(ledger, spec, wanted);
  const { release, now } = releaseState;
  const [totals, prose] = [new Totals(), new ProseQueue(spec)];
  const series = { shadow: new Series("shadow"), live: new Series("live") };
  const exposures = spec.tripwires.flatMap((each) => (each.kind === "total" ? [new Exposures(each, now)] : []));
  await readStored(ledger, releaseState, [totals, prose, series.shadow, series.live, ...exposures]);
  const { criteria, shadow, live } = await checkTotals(ledger, releaseState, totals, prose.sample);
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
      points: series.shadow.points.map((tally) => pointOf(tally, rates)),
    },
    live: {
      runs: live.runs,
      handed_back: live.handedBack,
      findings: live.findings,
      cost_per_case: live.costPerCase ?? null,
      points: series.live.points.map((tally) => pointOf(tally, rates)),
    },
    rates: rates.map((rate) => ({ ...rate, shadow: shareOf(shadow, rate), live: shareOf(live, rate) })),
    totals: exposures.map(({ tripwire: { name, total, per }, sum }) => ({
      tripwire: name,
      total,
      per: formatDuration(per),
      exposure: sum,
    })),
  };
}

function pointOf(tally: Tally, rates: readonly Charted[]): Point {
  const { runs, outcomes, findings, costPerCase, period } = tally;
  return {
    from: iso(period?.from ?? 0),
    to: iso(period?.to ?? 0),
    runs,
    agreement: ratio(outcomes.match, decidedIn(outcomes)),
    cost_per_case: costPerCase ?? null,
    rates: rates.map((rate) => shareOf(tally, rate)),
    findings,
  };
}

function shareOf({ calls }: Tally, { tools, among }: Charted): number | null {
  const callsOf = (names: readonly string[]): number => names.reduce((sum, name) => sum + (calls[name] ?? 0), 0);
  return ratio(callsOf(tools), callsOf(among));
}

function ratio(part: number, whole: number): number | null {
  return whole === 0 ? null : part / whole;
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
