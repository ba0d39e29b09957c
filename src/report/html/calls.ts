import { formatDuration } from "../../base/duration.ts";
import { type Content, type Html, html } from "../../base/html.ts";
import { badge } from "../../base/page.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { amount, counted, percent } from "../../base/text.ts";
import type { Report } from "../summary.ts";
import { capitalised, code, figures, list, prose } from "./parts.ts";

export function callsSection({ activity: { blocked, audited, needingApproval } }: Report): Html {
  const rows = [
    ...blocked.largestFirst().map((calls) => {
      const why = html`${code(calls.rule ?? calls.code ?? "")}${calls.reason && html`<small>${prose(capitalised(calls.reason))}</small>`}`;
      return row(calls, badge(calls.fault ? "bad" : "quiet", "blocked"), why);
    }),
    ...audited.largestFirst().map((calls) => row(calls, badge("info", "audited"), code(calls.rule))),
  ];
  const ungrouped = blocked.ungrouped + audited.ungrouped;
  const head = html`<tr><th>Tool</th><th>Why</th><th class="number">Calls</th></tr>`;
  return html`<h2>Blocked and audited calls</h2>
${rows.length > 0 ? html`<table class="calls"><thead>${head}</thead><tbody>${rows}</tbody></table>` : html`<p>No call was blocked or audited.</p>`}
${list([
  ungrouped > 0 && `Not listed: ${counted(ungrouped, "more call")}, of other kinds.`,
  needingApproval > 0 && `${counted(needingApproval, "call")} in shadow would have waited for a person's approval.`,
])}`;
}

function row(calls: { tool: string; case: string; count: number }, what: Html, why: Content): Html {
  return html`<tr><th scope="row">${code(calls.tool)} ${what}</th><td>${why}<small>First in ${calls.case}</small></td>
<td class="number">${amount(calls.count)}</td></tr>`;
}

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

export function limitsSection({ activity: { writes, divergedReads }, standing }: Report): Html {
  const { real, rejected, simulated } = writes;
  const uncompared = uncomparedIn(standing.spec).map((name, at) => html`${at > 0 && ", "}${code(name)}`);
  return html`<h2>What shadow cannot show</h2>
${list([
  html`<b>Whether the real tool would accept a write.</b> A simulation that always succeeds hides every rejection.
${simulated > 0 && `${counted(simulated, "write")} never reached the real tool.`}
${real > 0 && `Of ${counted(real, "write")} that really ran, the tool rejected ${amount(rejected)} (${percent(rejected / real)}).`}`,
  html`<b>Latency.</b> A simulated write returns at once, and never times out.`,
  html`<b>Concurrency.</b> Shadow runs do not contend with each other, or with people, for the same records.`,
  divergedReads > 0 &&
    html`<b>The world after a write.</b> ${counted(divergedReads, "read")} diverged: the agent looked after a simulated write, and saw data without it.`,
  uncompared.length > 0 && html`<b>What the config leaves out of the comparison:</b> ${uncompared}.`,
])}`;
}

function uncomparedIn({ tools }: AgentSpec): string[] {
  return [...tools.values()].flatMap(({ name, effect, compare, redact }) => {
    if (effect === "read") return [];
    return compare ? [...compare.ignore, ...redact].map((path) => [name, ...path].join(".")) : [name];
  });
}
