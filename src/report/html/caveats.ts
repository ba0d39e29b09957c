import { type Html, html } from "../../base/html/markup.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { amount, counted, percent } from "../../base/text.ts";
import type { Report } from "../summary.ts";
import { code, list, withCommas } from "./parts.ts";

export function caveatsSection({ activity: { writes, divergedReads }, releaseState }: Report): Html {
  const { real, rejected, simulated } = writes;
  const uncompared = uncomparedIn(releaseState.spec).map(code);
  return html`<h2>What shadow cannot show</h2>
${list([
  html`<b>Whether the real tool would accept a write.</b> A simulation that always succeeds hides every rejection.
${simulated > 0 && `${counted(simulated, "write")} never reached the real tool.`}
${real > 0 && `Of ${counted(real, "write")} that really ran, the tool rejected ${amount(rejected)} (${percent(rejected / real)}).`}`,
  html`<b>Latency.</b> A simulated write returns at once, and never times out.`,
  html`<b>Concurrency.</b> Shadow runs do not contend with each other, or with people, for the same records.`,
  divergedReads > 0 &&
    html`<b>The world after a write.</b> ${counted(divergedReads, "read")} diverged: the agent looked after a simulated write, and saw data without it.`,
  uncompared.length > 0 && html`<b>What the config leaves out of the comparison:</b> ${withCommas(uncompared)}.`,
])}`;
}

function uncomparedIn({ tools }: AgentSpec): string[] {
  return [...tools.values()].flatMap(({ name, effect, compare }) => {
    if (effect === "read") return [];
    return compare ? compare.ignore.map((path) => [name, ...path].join(".")) : [name];
  });
}
