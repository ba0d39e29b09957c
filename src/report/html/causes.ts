import { type Content, type Html, html } from "../../base/html/markup.ts";
import { badge } from "../../base/html/page.ts";
import { OUTCOME_TONES } from "../../base/html/tones.ts";
import { amount, counted } from "../../base/text.ts";
import { decidedIn } from "../../evidence/criteria/tally.ts";
import { type Cause, DISAGREEMENTS, type Disagreement, type Mistake } from "../disagreements.ts";
import type { Report } from "../summary.ts";
import { bar, capitalised, code, prose, withCommas } from "./parts.ts";
import { suggestionsSection } from "./suggestions.ts";

const TOP_CAUSES = 5;
const TOP_ARGUMENTS = 3;
const FIRST_EXAMPLES = 2;

/** Up to this many disagreements are all laid open. More are ranked, and folded by cause. */
const FEW = 6;

export function disagreementSections(report: Report): Content {
  const { disagreements, shadow } = report;
  const { outcomes } = shadow;
  const total = decidedIn(outcomes) - outcomes.match;
  if (total === 0) return false;
  const causes = disagreements.causes();
  const isFew = total <= FEW;
  const sections = DISAGREEMENTS.filter((outcome) => outcomes[outcome] > 0).map((outcome) =>
    outcomeSection(outcome, outcomes[outcome], causes, isFew),
  );
  return html`${!isFew && ranking(disagreements.mistakes.largestFirst().slice(0, TOP_CAUSES))}
${suggestionsSection(report)}
<h2>Every disagreement</h2>
<p class="note">Each run is listed once, under its first difference. Calls that agree are left out.</p>
${sections}`;
}

function ranking(top: readonly Mistake[]): Content {
  const [first] = top;
  if (!first) return false;
  const rows = top.map((mistake) => {
    const { count, riskier } = mistake;
    const tone = OUTCOME_TONES[riskier > 0 ? "riskier" : "different"];
    return html`<tr><th scope="row">${title(mistake)}${mostDiffering(mistake)}</th>
<td>${bar(tone, count / first.count)}</td><td class="number">${amount(count)}</td><td class="number">${amount(riskier)}</td></tr>`;
  });
  return html`<h2>What it gets wrong most</h2>
<table class="chart ranking"><thead><tr><th colspan="2">Mistake (a run may have several)</th><th class="number">Runs</th>
<th class="number">Riskier</th></tr></thead><tbody>${rows}</tbody></table>`;
}

function title({ description }: Cause | Mistake): Content {
  return prose(capitalised(description));
}

function mostDiffering({ args }: Mistake): Content {
  const top = args.largestFirst().slice(0, TOP_ARGUMENTS);
  const named = withCommas(top.map(({ name, count }) => html`${code(name)} in ${amount(count)}`));
  return top.length > 0 && html`<small>Most often ${named}</small>`;
}

function outcomeSection(outcome: Disagreement, runs: number, causes: readonly Cause[], isFew: boolean): Html {
  const ungrouped = causes.reduce((rest, cause) => rest - (cause.outcome === outcome ? cause.count : 0), runs);
  return html`<h3>${capitalised(outcome)} ${badge(OUTCOME_TONES[outcome], counted(runs, "run"))}</h3>
${causes.map((cause, at) => cause.outcome === outcome && group(cause, isFew, at === 0))}
${ungrouped > 0 && html`<p class="note">report.json has ${counted(ungrouped, "more run")}, with other causes.</p>`}`;
}

function group(cause: Cause, isFew: boolean, isFirst: boolean): Html {
  const { count, examples } = cause;
  const folded = isFew ? [] : examples.slice(FIRST_EXAMPLES);
  return html`<details class="cause"${(isFew || isFirst) && html` open`}>
<summary><b>${counted(count, "run")}</b> ${title(cause)}</summary>
${examples.slice(0, examples.length - folded.length)}
${folded.length > 0 && html`<details><summary class="note">${amount(folded.length)} more</summary>${folded}</details>`}
${count > examples.length && html`<p class="note">This page has the first ${amount(examples.length)} of these ${amount(count)} runs; report.json has them all.</p>`}
</details>`;
}
