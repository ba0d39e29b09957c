import { short } from "../../base/digest.ts";
import { type Content, type Html, html } from "../../base/html/markup.ts";
import { badge, banner, page } from "../../base/html/page.ts";
import { amount, counted } from "../../base/text.ts";
import { type Criterion, inWords } from "../../evidence/criteria/check.ts";
import { decidedIn } from "../../evidence/criteria/tally.ts";
import { type Report, stageOf } from "../summary.ts";
import { callsSection } from "./calls.ts";
import { disagreementSections } from "./causes.ts";
import { caveatsSection } from "./caveats.ts";
import { costSection } from "./cost.ts";
import { liveSection, outcomesSection } from "./outcomes.ts";
import { capitalised, code, prose } from "./parts.ts";
import { STYLE } from "./style.ts";

/** report.html, from the answer down to the detail. */
export function reportPage(report: Report): string {
  const { releaseState, check, judgedAs, warnings } = report;
  const shadow = [outcomesSection(report), disagreementSections(report)];
  const body = [
    heading(report),
    banner(check.result === "PASS" ? "good" : "bad", check.result, meaning(report)),
    warnings.map((warning) => html`<p class="warning warn">${prose(capitalised(warning))}.</p>`),
    criteriaTable(check.criteria),
    judgedAs === "canary" ? [liveSection(report), shadow] : [shadow, liveSection(report)],
    callsSection(report),
    costSection(report),
    caveatsSection(report),
    html`<footer class="note">Made by Shadowgate on ${utc(releaseState.now)} UTC, for release ${code(releaseState.release)}.</footer>`,
  ];
  return page({
    title: `${check.result}: ${releaseState.spec.name} ${short(releaseState.release)}`,
    body,
    style: STYLE,
  });
}

function utc(at: number): string {
  return new Date(at).toISOString().slice(0, 16).replace("T", " ");
}

function heading(report: Report): Html {
  const { releaseState, shadow, live } = report;
  const label = releaseState.control.releases.get(releaseState.release)?.label;
  const times = [shadow.period, live.period].flatMap((period) => (period ? [period.from, period.to] : []));
  const days = times.length === 0 ? [] : [Math.min(...times), Math.max(...times)].map((at) => utc(at).slice(0, 10));
  return html`<header><h1>${releaseState.spec.name}</h1>
<p class="note">Release ${code(short(releaseState.release))}${label !== undefined && ` (${label})`} · ${stageOf(report)} ·
${counted(shadow.runs + live.runs, "run")}${days.length > 0 && `, ${[...new Set(days)].join(" to ")}`}</p></header>`;
}

function meaning({ check: { criteria, reasons }, judgedAs, counting: { outcomes } }: Report): Content {
  if (criteria.length === 0) return reasons.map((reason) => prose(`${capitalised(reason)}.`));
  const unmet = criteria.filter(({ met }) => !met).length;
  const bar =
    unmet === 0
      ? `This release meets all ${criteria.length} of its ${judgedAs} criteria.`
      : `This release misses ${unmet} of its ${criteria.length} ${judgedAs} criteria.`;
  const decided = judgedAs === "shadow" ? decidedIn(outcomes) : 0;
  const found = `It matched the decision in ${amount(outcomes.match)} of ${counted(decided, "case")}, and was riskier in ${outcomes.riskier === 0 ? "none" : amount(outcomes.riskier)}.`;
  return html`<b>${bar}</b> ${decided > 0 && found}`;
}

function criteriaTable(criteria: readonly Criterion[]): Content {
  const rows = criteria.map((criterion) => {
    const { name, met, note } = criterion;
    const { measured, required } = inWords(criterion);
    const tone = met ? "good" : "bad";
    return html`<tbody class="${tone}"><tr><th scope="row">${code(name)}</th><td>${measured}</td><td>${required}</td>
<td class="number">${badge(tone, met ? "met" : "not met")}</td></tr>
${note && html`<tr><td colspan="4" class="note">${prose(capitalised(note))}.</td></tr>`}</tbody>`;
  });
  const head = html`<tr><th>Criterion</th><th>Measured</th><th>Required</th><th class="number">Result</th></tr>`;
  return rows.length > 0 && html`<table class="criteria"><thead>${head}</thead>${rows}</table>`;
}
