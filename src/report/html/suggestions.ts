import { type Content, html } from "../../base/html/markup.ts";
import { counted } from "../../base/text.ts";
import type { Report } from "../summary.ts";
import { capitalised, prose } from "./parts.ts";

export function suggestionsSection({ suggestions }: Report): Content {
  const items = suggestions.map(
    ({ change, runs, config }) => html`<p><b>${counted(runs, "run")} would match.</b> ${prose(capitalised(change))}:</p>
<pre><code>${config}</code></pre>`,
  );
  return (
    items.length > 0 &&
    html`<h2>Differences that may not matter</h2>
<p class="note">Make a change only if the real tool treats the two values alike. Each block replaces that tool's <code>compare</code>.
After the edit, only runs of new cases count for the check, and people must read a sample of any prose.</p>
${items}`
  );
}
