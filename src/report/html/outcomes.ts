import { type Content, type Html, html } from "../../base/html/markup.ts";
import { OUTCOME_TONES } from "../../base/html/tones.ts";
import { amount, counted, percent } from "../../base/text.ts";
import { OUTCOMES, type Outcome } from "../../base/words.ts";
import { sourceOf } from "../../evidence/assess.ts";
import { decidedIn, type Tally } from "../../evidence/criteria/tally.ts";
import { agreementOf, type Report, rewordedIn } from "../summary.ts";
import { bar, capitalised, code, figures, list, withCommas } from "./parts.ts";

const MEANINGS: Readonly<Record<Outcome, string>> = {
  match: "Did what was decided",
  safer: "Handed off, or put less at stake",
  riskier: "Put more at stake, or made a wrong write",
  different: "Disagreed otherwise, as by doing nothing",
  errored: "Crashed or never finished",
  undecided: "No decision yet; not part of agreement",
};

export function outcomesSection(report: Report): Html {
  const { shadow, activity } = report;
  if (shadow.runs === 0) return html`<h2>Outcomes in shadow</h2><p>This release has no shadow runs.</p>`;
  const rows = OUTCOMES.map((outcome) => {
    const [count, share] = [shadow.outcomes[outcome], shadow.outcomes[outcome] / shadow.runs];
    return html`<tr><th scope="row"><b>${capitalised(outcome)}</b> <span class="note">${MEANINGS[outcome]}</span></th>
<td>${bar(OUTCOME_TONES[outcome], share)}</td><td class="number">${amount(count)}</td><td class="number note">${percent(share)}</td></tr>`;
  });
  return html`<h2>Outcomes in shadow</h2>
<p>${counted(shadow.runs, "run")}, compared with the decisions of ${code(sourceOf(report.releaseState.spec))}.</p>
<table class="chart outcomes"><tbody>${rows}</tbody></table>
${sources(report)}
${list([
  activity.writes.rejected > 0 &&
    `Not compared: ${counted(activity.writes.rejected, "write")} that the real tool rejected, and so changed nothing.`,
  rewordedIn(shadow) > 0 &&
    `Prose differs from the decision's in ${counted(rewordedIn(shadow), "run")}. People have read ${amount(report.prose.read)} of a random sample of ${amount(report.prose.size)}.`,
  shadow.reviewed > 0 && afterRulings(report),
  activity.replacedDecisions > 0 &&
    `In ${counted(activity.replacedDecisions, "case")} a newer decision replaced an older one. The newest is used.`,
  shadow.stopped > 0 && `Left out: ${counted(shadow.stopped, "run")} that a kill stopped before any proposal.`,
  activity.erasedRuns > 0 && `Erased: ${counted(activity.erasedRuns, "run")}, counted by the outcome at the time.`,
])}`;
}

function sources({ activity, releaseState, shadow }: Report): Content {
  const criteria = releaseState.spec.criteria.shadow;
  const rows = activity.sources.largestFirst().map(({ source, count, outcomes }) => {
    const { value, lower } = agreementOf(outcomes, criteria);
    return html`<tr><th scope="row">${code(source)}</th><td class="number">${amount(outcomes.match)} of ${amount(count)}</td>
<td class="number">${percent(value ?? 0)}</td><td class="number">${percent(lower ?? 0)}</td></tr>`;
  });
  const { confidence } = agreementOf(shadow.outcomes, criteria);
  return (
    rows.length > 0 &&
    html`<table class="sources"><thead><tr><th>Source</th><th class="number">Matches</th><th class="number">Agreement</th>
<th class="number">At least (${percent(confidence)} confidence)</th></tr></thead><tbody>${rows}</tbody></table>`
  );
}

function rulingCounts({ reviewed, rulings: { agent_right, person_right, both_fine } }: Tally): string {
  const each = `agent right ${amount(agent_right)}, person right ${amount(person_right)}, both fine ${amount(both_fine)}`;
  return `Reviewers ruled on ${counted(reviewed, "run")}: ${each}.`;
}

function afterRulings({ shadow, releaseState }: Report): string {
  const { match, riskier } = shadow.ruledOutcomes;
  const use = releaseState.spec.criteria.shadow?.rulings === "count" ? "these" : "the raw numbers";
  const after = `${amount(match)} of ${amount(decidedIn(shadow.outcomes))} match, with ${amount(riskier)} riskier`;
  return `${rulingCounts(shadow)} Counting the rulings, ${after}. The criteria use ${use}.`;
}

export function liveSection({ live, counting, judgedAs, activity }: Report): Content {
  if (live.runs === 0 && judgedAs === "shadow") return false;
  const { CONFIRMED, provisional, REFUTED, UNCERTAIN } = live.findings;
  const causes = activity.handBacks.largestFirst().map(({ cause, count }) => html`${code(cause)} ${amount(count)}`);
  return html`<h2>Live runs</h2>
${figures([
  ["Runs", amount(live.runs)],
  ["Completed", amount(live.runs - live.open - live.handedBack)],
  ["Handed back", amount(live.handedBack)],
  ["Still open", amount(live.open)],
])}
${list([
  judgedAs === "canary" && `The check counts only this ramp step: ${counted(counting.runs, "run")}.`,
  live.reviewed > 0
    ? rulingCounts(live)
    : "No live run has been reviewed. People do not decide live cases, so only a review judges them.",
  causes.length > 0 && html`Causes of hand-backs: ${withCommas(causes)}.`,
  CONFIRMED + provisional + REFUTED + UNCERTAIN > 0 &&
    `Writes checked against the system of record: ${amount(CONFIRMED)} confirmed, ${amount(provisional)} provisional (confirmed, but not yet read again), ${amount(REFUTED)} refuted, ${amount(UNCERTAIN)} uncertain.`,
  live.unchecked > 0 && `Not checked against the system of record: ${counted(live.unchecked, "write")}.`,
])}`;
}
