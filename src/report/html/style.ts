export const STYLE = `
header p { margin: 0.25rem 0 0; }
.warning { padding: 0.5rem 1rem; border-radius: 8px; background: var(--wash); }
td small, th small { display: block; }
.criteria tbody { border-bottom: 1px solid var(--rule); break-inside: avoid; }
.criteria tbody th, .criteria td { border: 0; }
.criteria td.note { padding-top: 0; overflow-wrap: anywhere; }
.criteria .bad th + td { color: var(--tone); font-weight: 600; }
.sources tbody th { min-width: 4.5rem; }
.calls tbody th { min-width: 8.5rem; }
.chart th, .chart td { vertical-align: middle; }
.chart tbody th { width: 58%; }
.outcomes b { display: inline-block; min-width: 6rem; font-weight: 500; }
.sources { margin-top: 1.25rem; }
.sources thead th { white-space: normal; }
.chart .number { width: 1%; padding-left: 0.5rem; }
.bar { display: block; width: 100%; min-width: 3rem; height: 0.875rem; fill: var(--tone); }
.calls td, .warning, h1 { overflow-wrap: anywhere; }
.cause { border-bottom: 1px solid var(--rule); }
.cause > summary { padding: 0.45rem 0; }
.cause > summary b { display: inline-block; min-width: 4.5rem; margin-right: 0.25rem; font-variant-numeric: tabular-nums; }
.cause[open] { padding-bottom: 0.75rem; }
.example { margin: 0.5rem 0; padding: 0.5rem 0.875rem; border-radius: 8px; background: var(--panel); }
.example p { margin: 0; }
.example table { table-layout: fixed; margin: 0; }
.example th, .example td { padding-block: 0.3rem; }
.example tbody tr:last-child td { border: 0; }
.example td code { display: block; font-size: 0.8125rem; }
.example td span { color: var(--quiet); }
.example td small { overflow-wrap: anywhere; }
.transcript { font-size: 0.875rem; overflow-wrap: anywhere; }
.transcript summary { color: var(--quiet); }
.transcript ul { padding: 0; list-style: none; }
.transcript li { position: relative; padding-left: 3.25rem; }
.transcript li > b { position: absolute; left: 0; color: var(--quiet); font-weight: 500; }
.figures { display: flex; flex-wrap: wrap; gap: 0.75rem 2.5rem; margin: 0.75rem 0; }
.figures dt { color: var(--quiet); font-size: 0.875rem; }
.figures dd { margin: 0; font-size: 1.25rem; font-weight: 600; }
footer { margin-top: 3rem; }
@media (max-width: 40rem) {
  table { font-size: 0.875rem; }
  thead th { font-size: 0.75rem; }
  .cause > summary b { min-width: 0; }
  .outcomes b { display: block; }
  .bar { min-width: 2rem; }
}`;
