import { type Content, type Html, html } from "../../base/html/markup.ts";
import { badge } from "../../base/html/page.ts";
import { amount, counted } from "../../base/text.ts";
import type { Report } from "../summary.ts";
import { capitalised, code, list, prose } from "./parts.ts";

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
