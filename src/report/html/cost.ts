import { formatDuration } from "../../base/duration.ts";
import { type Html, html } from "../../base/html/markup.ts";
import { amount, counted } from "../../base/text.ts";
import type { Report } from "../summary.ts";
import { figures } from "./parts.ts";

export function costSection(report: Report): Html {
  const { duration, tokens } = report.activity;
  const shown: [string, string][] = [];
  for (const mode of ["shadow", "live"] as const) {
    const [cost, median] = [report[mode].costPerCase, duration[mode].value];
    if (cost !== undefined) shown.push([`Mean cost per ${mode} case`, amount(cost)]);
    if (median !== undefined) shown.push([`Median time per ${mode} run`, formatDuration(median)]);
  }
  if (tokens.input + tokens.output > 0)
    shown.push(["Tokens in", amount(tokens.input)], ["Tokens out", amount(tokens.output)]);
  const uncosted = report.shadow.uncosted + report.live.uncosted;
  if (shown.length === 0) return html`<h2>Cost and time</h2><p>No run reported a cost or a duration.</p>`;
  return html`<h2>Cost and time</h2>${figures(shown)}
${uncosted > 0 && html`<p class="note">${counted(uncosted, "completed run")} reported no cost.</p>`}`;
}
