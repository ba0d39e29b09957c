import { type Content, type Html, html } from "../../base/html/markup.ts";
import { badge, banner, page } from "../../base/html/page.ts";
import type { Tone } from "../../base/html/tones.ts";
import { amount, counted } from "../../base/text.ts";
import type { Finding } from "../../base/words.ts";
import { WATCH_LIMITS } from "../limits.ts";
import type { ReportedWrite, WatchReport } from "./report.ts";

const TONES: Readonly<Record<Finding, Tone>> = { CONFIRMED: "good", REFUTED: "bad", UNCERTAIN: "warn" };

const SECTIONS: readonly (readonly [Finding, string, string])[] = [
  ["REFUTED", "Refuted", "The system of record does not hold what was sent, or something else moved."],
  ["UNCERTAIN", "Uncertain", "These could not be shown right or wrong. Each says why."],
  ["CONFIRMED", "Confirmed", "The system came to hold what was sent, once, and nothing else moved."],
];

const STYLE = `
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(8.5rem, 1fr)); gap: 0.75rem; margin: 0; }
.figures > div { padding: 0.6rem 0.9rem; border: 1px solid var(--rule); border-radius: 8px; }
.figures dt { color: var(--quiet); font-size: 0.8125rem; }
.figures dd { margin: 0; } .figures b { font-size: 1.4rem; color: var(--tone, var(--ink)); }
.figures small { display: block; }
details { border-bottom: 1px solid var(--rule); padding: 0.5rem 0; }
summary > small { float: right; margin-left: 1rem; }
details > div { padding-left: 1.1rem; }
details table { table-layout: fixed; } details tbody tr:last-child > * { border: 0; }`;

export function reportPage(report: WatchReport): string {
  const { agent, counts, writes } = report;
  // Confirmed writes give way first when there are too many to show.
  const shown = SECTIONS.flatMap(([finding]) => writes.filter((write) => write.finding === finding)).slice(
    0,
    WATCH_LIMITS.shown,
  );
  const period = writes.length > 0 && html`${timeOf(writes[0])} to ${timeOf(writes.at(-1))} UTC`;
  const body = html`<h1>Writes of ${agent}</h1>
<p class="note">Checked against the system of record${period && html`, ${period}`}</p>
${headline(report)}${figures(report)}
${shown.length < counts.writes && html`<p class="note">This page shows ${shown.length} of the writes. The ledger has them all.</p>`}
${SECTIONS.map(([finding, title, meaning]) => {
  const own = shown.filter((write) => write.finding === finding);
  return own.length > 0 && html`<h2>${title}</h2><p class="note">${meaning}</p>${own.map(item)}`;
})}`;
  return page({ title: `Writes of ${agent}`, body, style: STYLE });
}

function timeOf(write: ReportedWrite | undefined): string {
  return write?.at.slice(0, 19).replace("T", " ") ?? "";
}

function headline({ counts }: WatchReport): Html {
  const { writes, REFUTED, UNCERTAIN, provisional } = counts;
  const share = (count: number): string => `${amount(count)} of ${counted(writes, "write")}`;
  if (writes === 0) return banner("quiet", "NO WRITES", "None passed through the proxy, so nothing was checked.");
  if (REFUTED > 0) return banner("bad", "REFUTED", `The system of record contradicts ${share(REFUTED)}.`);
  if (UNCERTAIN > 0)
    return banner("warn", "UNCERTAIN", `None was refuted, but ${share(UNCERTAIN)} could not be confirmed.`);
  const caveat = provisional > 0 ? ` For ${share(provisional)} that is provisional: there was no second reading.` : "";
  return banner("good", "CONFIRMED", `Every write was stored as it was sent.${caveat}`);
}

function figures({ counts, held_ms }: WatchReport): Html {
  const figure = (name: string, value: Content, tone?: Tone, note?: Content): Html =>
    html`<div class="${tone}"><dt>${name}</dt><dd><b>${value}</b>${note && html`<small>${note}</small>`}</dd></div>`;
  const toneOf = (finding: Finding): Tone | undefined => (counts[finding] > 0 ? TONES[finding] : undefined);
  return html`<dl class="figures">${[
    figure(
      "Confirmed",
      counts.CONFIRMED,
      toneOf("CONFIRMED"),
      counts.provisional > 0 && `${counts.provisional} provisional`,
    ),
    figure("Refuted", counts.REFUTED, toneOf("REFUTED")),
    figure("Uncertain", counts.UNCERTAIN, toneOf("UNCERTAIN")),
    held_ms !== null &&
      figure("Added latency, median", ms(held_ms.median), undefined, `p95 ${ms(held_ms.p95)}, max ${ms(held_ms.max)}`),
  ]}</dl>`;
}

function ms(value: number): string {
  return `${value.toFixed(value < 10 ? 1 : 0)} ms`;
}

function item(write: ReportedWrite): Html {
  const { finding, method, path, status, reasons, fields, provisional, recheck } = write;
  const note = provisional ? badge("info", "provisional") : recheck === "done" && badge("quiet", "rechecked");
  const rows = fields.map(({ table, field, sent, stored, equal }) => {
    const value =
      stored === null
        ? html`<small>no record</small>`
        : html`<code>${equal ? stored : html`<mark>${stored}</mark>`}</code>`;
    return html`<tr><th><code>${table}.${field}</code></th><td><code>${sent}</code></td><td>${value}</td></tr>`;
  });
  return html`<details class="${TONES[finding]}"${finding !== "CONFIRMED" && html` open`}>
<summary><small>${write.at.slice(11, 19)} · ${status === null ? "no reply" : `reply ${status}`} · held ${ms(write.held_ms)}</small>
${badge(TONES[finding], finding)} <code>${method} ${path}</code> ${note}</summary>
<div><ul>${reasons.map((reason) => html`<li>${withCode(reason)}</li>`)}</ul>
${rows.length > 0 && html`<table><thead><tr><th>Field</th><th>Sent</th><th>Stored</th></tr></thead><tbody>${rows}</tbody></table>`}</div></details>`;
}

function withCode(reason: string): Content {
  return reason.split(/`([^`]*)`/).map((part, at) => (at % 2 === 1 ? html`<code>${part}</code>` : part));
}
