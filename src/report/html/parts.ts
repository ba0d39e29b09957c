import { type Content, type Html, html } from "../../base/html/markup.ts";
import type { Tone } from "../../base/html/tones.ts";
import { clipped } from "../../base/text.ts";

const MOST_CHARACTERS = 300;

/** A recorded value, at no more than the length that a page shows. */
export function excerpt(text: string): string {
  return clipped(text, MOST_CHARACTERS);
}

export function code(text: string): Html {
  return html`<code>${excerpt(text)}</code>`;
}

/** A message, with what it has in backticks set as code. */
export function prose(text: string): Content {
  return text.split("`").map((part, at) => (at % 2 === 1 ? code(part) : excerpt(part)));
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** A share as a bar. Its number is always beside it, so a screen reader skips it. */
export function bar(tone: Tone, share: number): Html {
  const width = share > 0 ? Math.max(share * 100, 0.6).toFixed(1) : 0;
  return html`<svg class="bar ${tone}" aria-hidden="true"><rect width="${width}%" height="100%" rx="2"/></svg>`;
}

export function withCommas(items: readonly Content[]): Content {
  return items.map((item, at) => [at > 0 && ", ", item]);
}

/** A list of whichever items apply. */
export function list(items: readonly Content[]): Content {
  const shown = items.filter((item) => item !== false && item !== undefined);
  return shown.length > 0 && html`<ul>${shown.map((item) => html`<li>${item}</li>`)}</ul>`;
}

export function figures(all: readonly (readonly [label: string, value: string])[]): Html {
  return html`<dl class="figures">${all.map(([label, value]) => html`<div><dt>${label}</dt><dd>${value}</dd></div>`)}</dl>`;
}
