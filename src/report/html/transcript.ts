import { type Content, type Html, html } from "../../base/html/markup.ts";
import { badge } from "../../base/html/page.ts";
import type { Action, Run } from "../../base/records.ts";
import { clipped, counted } from "../../base/text.ts";
import { isInstruction, outlineOf, SPEAKERS, type TranscriptEntry, transcriptOf } from "../../base/transcript.ts";
import { capitalised, excerpt, prose } from "./parts.ts";

/** A report has hundreds of examples, so each keeps how its conversation began and what led up to the call in question. */
const FIRST_STEPS = 2;
const LAST_STEPS = 10;
const CALL_LENGTH = 100;
const FACTS_LENGTH = 480;

/** What was said and done around `focus`, or else at the end. */
export function transcript(run: Run, focus?: Action): Content {
  const entries = transcriptOf(run).filter((entry) => !isInstruction(entry));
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
  const { tool, args, summary, verdict, state } = entry.call;
  const call = html`<code>${clipped(`${tool} ${JSON.stringify(args) ?? ""}`, CALL_LENGTH)}</code>`;
  const text = [
    summary !== undefined && `${excerpt(summary)} `,
    entry.call === focus ? html`<mark>${call}</mark>` : call,
  ];
  const why =
    verdict === "blocked" &&
    html` <small>${prose(capitalised(entry.call.reason ?? ""))}.</small> ${factsNote(entry.call)}`;
  return html`<li><b>call</b> ${text}${verdict === "blocked" && [" ", badge("bad", verdict)]}${state === "failed" && [" ", badge("warn", state)]}${why}</li>`;
}

export function factsNote(action?: Action): Content {
  const fields = outlineOf(action?.facts).map(([path, value]) => `${path}: ${JSON.stringify(value)}`);
  return fields.length > 0 && html`<small>Judged on ${clipped(fields.join(", "), FACTS_LENGTH)}</small>`;
}
