import { hash } from "node:crypto";
import { type Content, type Html, html } from "./markup.ts";
import type { Tone } from "./tones.ts";

const STYLE = `
:root { color-scheme: light; --paper: #fff; --ink: #1b1f24; --rule: #dde1e6; --panel: #f6f7f9;
  --good: #17713c; --bad: #b8232c; --warn: #8f5a00; --info: #1d5fb8; --quiet: #5b6470; }
@media screen and (prefers-color-scheme: dark) {
  :root { color-scheme: dark; --paper: #13161a; --ink: #e6e9ed; --rule: #30363e; --panel: #1b1f25;
    --good: #5fcb87; --bad: #ff8b8b; --warn: #e7b450; --info: #7fb4ff; --quiet: #9ba5b1; }
}
.good { --tone: var(--good); } .bad { --tone: var(--bad); } .warn { --tone: var(--warn); }
.info { --tone: var(--info); } .quiet { --tone: var(--quiet); }
.good, .bad, .warn, .info, .quiet { --wash: color-mix(in srgb, var(--tone) 11%, transparent); }
* { box-sizing: border-box; }
body { margin: 0; background: var(--paper); color: var(--ink); font: 16px/1.5 system-ui, sans-serif; }
main { max-width: 60rem; margin: 0 auto; padding: 2.5rem 1.25rem 4rem; overflow-wrap: break-word; }
h1 { margin: 0; font-size: 1.75rem; line-height: 1.2; letter-spacing: -0.01em; }
h2 { margin: 2.75rem 0 0.5rem; font-size: 1.2rem; }
h3 { margin: 1.5rem 0 0.25rem; font-size: 1rem; }
p, ul { margin: 0.5rem 0; } ul { padding-left: 1.25rem; } li + li { margin-top: 0.25rem; }
a { color: inherit; text-decoration-color: var(--quiet); text-underline-offset: 0.2em; }
code { font: 0.875em/1.45 ui-monospace, Menlo, Consolas, monospace; overflow-wrap: anywhere; white-space: pre-wrap; }
small, .note { color: var(--quiet); font-size: 0.875rem; font-weight: 400; }
mark { background: var(--wash); color: var(--tone); font-weight: 600; border-radius: 3px; padding: 0 0.15em; }
table { width: 100%; margin: 0.5rem 0; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.45rem 0.75rem 0.45rem 0; text-align: left; vertical-align: baseline;
  border-bottom: 1px solid var(--rule); }
th:last-child, td:last-child { padding-right: 0; }
tbody th { font-weight: 500; }
thead th { color: var(--quiet); font-size: 0.8125rem; font-weight: 500; }
.number { text-align: right; white-space: nowrap; }
summary { cursor: pointer; }
.badge { display: inline-block; padding: 0 0.5em; border-radius: 1em; background: var(--wash); color: var(--tone);
  font-size: 0.8125rem; font-weight: 600; white-space: nowrap; }
.banner { display: flex; flex-wrap: wrap; gap: 0.25rem 1.25rem; align-items: center; margin: 1.5rem 0 1rem;
  padding: 1rem 1.25rem; border-radius: 8px; background: var(--wash); }
.banner > strong { color: var(--tone); font-size: 2rem; line-height: 1.2; letter-spacing: 0.02em; }
.banner > p { flex: 1 1 18rem; margin: 0; }
@media (max-width: 40rem) {
  body { font-size: 15px; } main { padding: 1.5rem 1rem 3rem; } th, td { padding-right: 0.5rem; }
}
@media print {
  * { print-color-adjust: exact; }
  :root, body { font-size: 10pt; } main { max-width: none; padding: 0; }
  h2, h3, summary { break-after: avoid; } tr, .banner { break-inside: avoid; }
  details::details-content { content-visibility: visible; }
}`;

export interface Page {
  readonly title: string;
  readonly body: Content;
  /** More CSS. It must be the program's own, never recorded text. */
  readonly style?: string;
}

/**
 * A whole offline page. Its policy allows one style sheet and nothing else: no script, no request, and no `style`
 * attribute, so a chart is drawn in SVG.
 */
export function page({ title, body, style = "" }: Page): string {
  const css = STYLE + style;
  const policy = `default-src 'none'; style-src 'sha256-${hash("sha256", css, "base64")}'; base-uri 'none'; form-action 'none'`;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
${html`<title>${title}</title>`.toString()}
<style>${css}</style>
</head>
<body>${html`<main>${body}</main>`.toString()}</body>
</html>
`;
}

export function badge(tone: Tone, text: string): Html {
  return html`<span class="badge ${tone}">${text}</span>`;
}

/** The answer that a page opens with: one word, and what it means. */
export function banner(tone: Tone, word: string, meaning: Content): Html {
  return html`<div class="banner ${tone}"><strong>${word}</strong><p>${meaning}</p></div>`;
}
