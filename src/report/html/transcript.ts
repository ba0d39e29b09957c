import { type Content, type Html, html } from "../../base/html/markup.ts";
import { badge } from "../../base/html/page.ts";
import type { Action, Run } from "../../base/records.ts";
import { clipped, counted } from "../../base/text.ts";
import { SPEAKERS, type TranscriptEntry, transcriptOf } from "../../base/transcript.ts";
import { excerpt } from "./parts.ts";

/** A report has hundreds of examples, so each keeps how its conversation began and what led up to the call in question. */
const FIRST_STEPS = 2;
const LAST_STEPS = 10;
const CALL_LENGTH = 100;

/** What was said and done around `focus`, or else at the end. Instructions are the same in every run, and are left out. */
export function transcript(run: Run, focus?: Action): Content {
  const entries = transcriptOf({ ...run, messages: run.messages.filter(({ role }) => role !== "system") });
  if (entries.every(({ kind }) => kind === "call")) return undefined;
  const at = entries.findIndex((entry) => entry.kind === "call" && entry.call === focus);
  // The step after the call is what the agent said of it.
  const end = Math.max(at < 0 ? entries.length : at + 2, FIRST_STEPS + LAST_STEPS);
  const steps = (from: number, to: number): Html[] => entries.slice(from, to).map((entry) => step(entry, focus));
  const gap = (count: number): Content => count > 0 && html`<li><small>${counted(count, "more step")}</small></li>`;
  const rest = end - LAST_STEPS;
  const items = [steps(0, FIRST_STEPS), gap(rest - FIRST_STEPS), steps(rest, end), gap(entries.length - end)];
  return html`<details class="transcript"><summary>How it got there</summary><ul>${items}</ul></details>`;
}

function step(entry: TranscriptEntry<Action>, focus?: Action): Html {
  if (entry.kind === "message") {
    return html`<li><b>${SPEAKERS[entry.role]}</b> ${excerpt(entry.content.replace(/\s+/g, " "))}</li>`;
  }
  if (entry.kind === "turn") {
    const given = [entry.input, entry.context && { context: entry.context }].filter(Boolean);
    const values = given.map((value) => html` <code>${excerpt(JSON.stringify(value))}</code>`);
    return html`<li><b>${entry.name === "" ? "input" : "turn"}</b> ${excerpt(entry.name)}${values}</li>`;
  }
  const { tool, args, summary, verdict } = entry.call;
  const call = html`<code>${clipped(`${tool} ${JSON.stringify(args) ?? ""}`, CALL_LENGTH)}</code>`;
  const text = [
    summary !== undefined && `${excerpt(summary)} `,
    entry.call === focus ? html`<mark>${call}</mark>` : call,
  ];
  return html`<li><b>call</b> ${text}${verdict === "blocked" && [" ", badge("bad", verdict)]}</li>`;
}
