import { type Content, type Html, html } from "../../base/html/markup.ts";
import { badge } from "../../base/html/page.ts";
import { OUTCOME_TONES } from "../../base/html/tones.ts";
import type { Json } from "../../base/json.ts";
import type { Action, DecidedAction } from "../../base/records.ts";
import { amount, clipped, counted } from "../../base/text.ts";
import { recordedCall, wordsOf } from "../../base/transcript.ts";
import type { Assessment } from "../../evidence/assess.ts";
import type { Difference } from "../../evidence/compare/differences.ts";
import { code, excerpt } from "./parts.ts";
import { factsNote, transcript } from "./transcript.ts";

const MOST_DIFFERENCES = 8;
const MOST_LINES = 16;
const PROSE_LENGTH = 1_000;

/** One run that did not match: the agent beside the decision, with what differs marked. */
export function example({ run, outcome, differences, ruling }: Assessment): Html {
  const sided = differences.filter(({ kind }) => kind !== "unfinished");
  const rows = sided
    .slice(0, MOST_DIFFERENCES)
    .map(
      (each) =>
        html`<tr><td>${agentSide(each, recordedCall(run.actions, each.agent))}</td><td>${side(each, "person")}</td></tr>`,
    );
  const ending = run.error === undefined ? "The run never finished." : html`The run crashed: ${code(run.error)}`;
  return html`<div class="example ${OUTCOME_TONES[outcome]}">
<p><b>${run.case}</b> ${ruling && badge("quiet", `ruled ${ruling.replace("_", " ")}`)}</p>
${ruling && run.review?.note !== undefined && html`<p class="note">${run.review.by}: ${excerpt(run.review.note)}</p>`}
${sided.length < differences.length && html`<p class="note">${ending}</p>`}
${rows.length > 0 && html`<table><thead><tr><th>Agent</th><th>Decision</th></tr></thead><tbody>${rows}</tbody></table>`}
${sided.length > rows.length && html`<p class="note">And ${counted(sided.length - rows.length, "more difference")}.</p>`}
${transcript(run, recordedCall(run.actions, sided[0]?.agent))}
</div>`;
}

function agentSide(difference: Difference, action?: Action): Content {
  return [
    action?.summary !== undefined && html`<p>${excerpt(action.summary)}</p>`,
    side(difference, "agent"),
    Boolean(action?.exposure) && html`<small>Exposure ${amount(action?.exposure ?? 0)}</small>`,
    factsNote(action),
  ];
}

function side(difference: Difference, who: "agent" | "person"): Content {
  const action = difference[who];
  if (!action) return html`<small>no such call</small>`;
  const name = excerpt(action.tool);
  const marked = difference.fields.map(({ path, [who]: value }) =>
    line(
      path,
      difference.kind === "other_words" ? clipped(wordsOf(value), PROSE_LENGTH) : html`<mark>${shown(value)}</mark>`,
    ),
  );
  const lines = [...marked, ...otherArguments(action, difference)];
  return [
    html`<code>${difference.fields.length > 0 ? html`<b>${name}</b>` : html`<mark>${name}</mark>`}</code>`,
    lines.slice(0, MOST_LINES),
    lines.length > MOST_LINES && html`<small>and ${counted(lines.length - MOST_LINES, "more field")}</small>`,
  ];
}

/** In order of name, so that the two sides line up. Beside differing fields, plain values are context enough. */
function otherArguments({ args }: DecidedAction, { fields }: Difference): Html[] {
  const differing = new Set(fields.map(({ path }) => path));
  return Object.keys(args)
    .filter((name) => fields.length === 0 || (!differing.has(name) && typeof args[name] !== "object"))
    .sort()
    .map((name) => line(name, shown(args[name])));
}

function line(path: string, value: Content): Html {
  return html`<code><span>${excerpt(path)}:</span> ${value}</code>`;
}

/** As JSON, so that the number 40 and the text "40" look as different as they are. */
function shown(value: Json | undefined): string {
  return value === undefined ? "(none)" : excerpt(JSON.stringify(value));
}
