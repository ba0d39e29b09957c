import type { VNode } from "preact";
import { amount, percent } from "../../src/base/text.ts";
import { type Mode, OUTCOMES } from "../../src/base/words.ts";
import type { Trends } from "../../src/server/schemas/evidence.ts";
import { pathOf, useApi } from "../api.ts";
import { Heading, Loaded, NoRuns, Problem, When } from "../parts/basics.tsx";
import { Chart, type Line } from "../parts/chart.tsx";
import { ReleaseSelect } from "../parts/select.tsx";
import { share, shortId } from "../words.ts";
import type { PageProps } from "./page.ts";

interface Pair {
  readonly trends: Trends;
  readonly other: Trends | undefined;
}

export function TrendsPage({ status, query, refine }: PageProps): VNode {
  const { agent } = status;
  const release = query.release ?? status.release;
  const reading = useApi<Trends>(release && pathOf(agent, "/trends", { release }));
  const beside = useApi<Trends>(query.beside && pathOf(agent, "/trends", { release: query.beside }));
  return (
    <>
      <Heading title="Trends">
        <ReleaseSelect agent={agent} label="Release" value={release} onChoose={(id) => refine({ release: id })} />
        <ReleaseSelect
          agent={agent}
          label="Beside"
          none="No other"
          value={query.beside}
          onChoose={(id) => refine({ beside: id })}
        />
      </Heading>
      {beside.error && <Problem error={beside.error} />}
      {release === undefined ? (
        <NoRuns />
      ) : (
        <Loaded reading={reading}>
          {(trends) => (
            <>
              <Figures trends={trends} other={beside.data} />
              <Charts trends={trends} other={beside.data} />
              <p class="note">
                Charts run from a release's first run to its latest, by the count of runs. Read{" "}
                <When time={trends.as_of} />.
              </p>
            </>
          )}
        </Loaded>
      )}
    </>
  );
}

const costOf = (cost: number | null): string => (cost === null ? "–" : amount(cost));

const FIGURES: readonly (readonly [string, (trends: Trends) => string])[] = [
  ["Agreement", ({ shadow }) => share(shadow.agreement.value)],
  ["Shadow runs", ({ shadow }) => amount(shadow.runs)],
  ["Riskier", ({ shadow }) => amount(shadow.outcomes.riskier)],
  ["Shadow cost per case", ({ shadow }) => costOf(shadow.cost_per_case)],
  ["Live runs", ({ live }) => amount(live.runs)],
  ["Handed back", ({ live }) => amount(live.handed_back)],
];

function Figures({ trends, other }: Pair): VNode {
  const { agreement, outcomes } = trends.shadow;
  const counts = OUTCOMES.filter((outcome) => outcomes[outcome] > 0).map(
    (outcome) => `${amount(outcomes[outcome])} ${outcome}`,
  );
  return (
    <section class="card figures" aria-label="In all">
      <dl>
        {FIGURES.map(([label, of]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>
              <strong>{of(trends)}</strong>
              {other && <small>beside {of(other)}</small>}
            </dd>
          </div>
        ))}
      </dl>
      {agreement.lower !== null && (
        <p class="note">
          In shadow: {counts.join(", ")}. With {percent(agreement.confidence)} confidence, agreement is at least{" "}
          {percent(agreement.lower)}.
        </p>
      )}
    </section>
  );
}

function Charts({ trends, other }: Pair): VNode {
  const { shadow, live, required, rates, totals } = trends;

  function linesOf(value: Line["value"], modes: readonly Mode[]): Line[] {
    const own = modes.map((mode, at): Line => {
      return {
        label: mode === "live" ? "Live" : "Shadow",
        tone: at === 0 ? "info" : "good",
        points: trends[mode].points,
        value,
      };
    });
    const mode = modes.find((each) => other?.[each].runs) ?? "shadow";
    if (!other) return own;
    return [...own, { label: `${shortId(other.release)}, ${mode}`, tone: "quiet", points: other[mode].points, value }];
  }

  return (
    <div class="tiles">
      <Chart
        title="Agreement"
        note="Shadow runs that match the decision."
        lines={linesOf((point) => point.agreement, ["shadow"])}
        levels={[{ label: "Required", tone: "warn", value: required.agreement }]}
        format={percent}
        top={1}
        none={shadow.runs === 0 ? "This release has no shadow runs." : "No run has a decision yet."}
      />
      <Chart
        title="Cost per case"
        note="As the agent reported it."
        lines={linesOf((point) => point.cost_per_case, ["shadow", "live"])}
        levels={[{ label: "Limit", tone: "warn", value: required.cost_per_case }]}
        format={amount}
        none="No run has reported a cost."
      />
      {rates.map((rate, at) => (
        <Chart
          key={at}
          title={`Rate of ${rate.tools.join(" and ")}`}
          note={rateNote(rate)}
          lines={linesOf((point) => point.rates[at] ?? null, [live.runs > 0 ? "live" : "shadow"])}
          levels={[
            { label: "Shadow baseline", tone: "quiet", value: rate.shadow },
            { label: "Trips above", tone: "bad", value: rate.above },
          ]}
          format={percent}
          top={1}
          none="No action has been counted yet."
        />
      ))}
      <Findings live={live} />
      {totals.map(({ tripwire, total, per, exposure }) => (
        <section key={tripwire} class="card chart">
          <h3>Exposure in the last {per}</h3>
          <p class="note">This release's live actions. The tripwire {tripwire} counts every release's.</p>
          <p class="total">
            <strong>{amount(exposure)}</strong> of {amount(total)}
          </p>
          <progress aria-label={tripwire} max={total} value={exposure} />
        </section>
      ))}
    </div>
  );
}

const FINDING_TONES = [
  ["CONFIRMED", "good"],
  ["provisional", "info"],
  ["REFUTED", "bad"],
  ["UNCERTAIN", "warn"],
] as const;

function Findings({ live: { findings, points } }: Pick<Trends, "live">): VNode {
  const found = FINDING_TONES.filter(([finding]) => findings[finding] > 0);
  const counts = found.map(([finding]) => `${amount(findings[finding])} ${finding}`).join(", ");
  return (
    <Chart
      title="Findings"
      note={counts && `In all: ${counts}.`}
      lines={found.map(([label, tone]) => ({ label, tone, points, value: (point) => point.findings[label] }))}
      format={amount}
      none={counts ? "None of them joins a run." : "No live write has been checked against the system of record."}
    />
  );
}

function rateNote({ tripwire, above, window }: Trends["rates"][number]): string {
  if (tripwire === undefined) return "Its share of all actions but reads. No tripwire watches this rate.";
  if (above === undefined) return `${tripwire} trips on a lasting rise above the shadow baseline.`;
  return `${tripwire} trips above ${percent(above)} of the last ${window} actions.`;
}
