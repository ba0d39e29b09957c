import { createReadStream, createWriteStream } from "node:fs";
import { appendFile, rename, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { gatherInFull } from "../assessments/gather.ts";
import type { AgentSpec } from "../base/spec.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { Activity } from "./activity.ts";
import { Disagreements } from "./disagreements.ts";
import { withDraftFolder } from "./drafts.ts";
import { example } from "./html/example.ts";
import { reportPage } from "./html/report.ts";
import { headJson, runJson } from "./json.ts";
import { Suggestions } from "./suggestions.ts";
import type { Report } from "./summary.ts";

export interface WrittenReport {
  readonly report: Report;
  /** Absolute paths. */
  readonly html: string;
  readonly json: string;
}

export interface ReportOptions {
  /** Its label, or a prefix of its id. The default is the newest. */
  readonly release?: string;
  readonly out: string;
  readonly onProgress?: (runs: number) => void;
}

const SPOOL_CHARACTERS = 256_000;

/** Writes report.html and report.json. Each replaces an older one whole, or not at all. */
export function writeReport(ledger: Ledger, spec: AgentSpec, options: ReportOptions): Promise<WrittenReport> {
  const { out } = options;
  return withDraftFolder(out, async (drafts) => {
    const runs = join(drafts, "runs");
    const report = await spoolRuns(ledger, spec, runs, options);
    const [html, json] = [join(drafts, "html"), join(drafts, "json")];
    await writeFile(html, reportPage(report));
    await pipeline(joinJson(report, runs), createWriteStream(json));
    const written = { report, html: resolve(out, "report.html"), json: resolve(out, "report.json") };
    await rename(html, written.html);
    await rename(json, written.json);
    return written;
  });
}

/** The totals come first in report.json but are known last, so the runs wait in a file. */
async function spoolRuns(
  ledger: Ledger,
  spec: AgentSpec,
  file: string,
  { release, onProgress }: ReportOptions,
): Promise<Report> {
  const activity = new Activity();
  const disagreements = new Disagreements(example);
  const suggestions = new Suggestions(spec);
  let [pending, runs] = ["", 0];
  const gathered = await gatherInFull(ledger, spec, release, async (assessment, isCounted) => {
    activity.add(assessment);
    disagreements.add(assessment);
    suggestions.add(assessment);
    if (assessment.leftOut) return;
    pending += `${runs++ === 0 ? "" : ","}\n    ${JSON.stringify(runJson(assessment, isCounted))}`;
    onProgress?.(runs);
    if (pending.length < SPOOL_CHARACTERS) return;
    await appendFile(file, pending);
    pending = "";
  });
  await appendFile(file, pending);
  return { ...gathered, activity, disagreements, suggestions: suggestions.best() };
}

async function* joinJson(report: Report, runs: string): AsyncGenerator<string | Buffer> {
  yield `${JSON.stringify(headJson(report), null, 2).slice(0, -"\n}".length)},\n  "runs": [`;
  yield* createReadStream(runs);
  yield "\n  ]\n}\n";
}
