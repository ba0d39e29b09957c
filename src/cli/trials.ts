import { InvalidArgumentError, Option } from "commander";
import { short } from "../base/digest.ts";
import { parseDuration } from "../base/duration.ts";
import { ShadowgateError } from "../base/errors.ts";
import type { JsonObject } from "../base/json.ts";
import { counted } from "../base/text.ts";
import { observeOnly } from "../gate/run/open.ts";
import { jsonRecords } from "../importers/json-records.ts";
import { type Case, readCases } from "../trials/cases.ts";
import { explain } from "../trials/explain.ts";
import { CHANGES, type SideBySide } from "../trials/side-by-side.ts";
import { hostingAgent } from "./hosting.ts";
import { type CommonOptions, positiveInteger } from "./options.ts";
import { table, warn } from "./output.ts";

const ROWS_SHOWN = 20;
const MOST_AT_ONCE = 1_000;

/** Runs a trial of the user's agent. Nothing that the agent starts can be live. */
export function hostingTrial(options: CommonOptions, command: () => Promise<void>): Promise<void> {
  if (options.release !== undefined) {
    throw new ShadowgateError(
      "invalid_input",
      "`--release` has no use here: the module and the config are the release",
      {
        help: "to use an earlier release's cases, give `run` or `rehearse` --replay",
      },
    );
  }
  observeOnly();
  return hostingAgent(command);
}

export function casesIn<Parsed extends Case>(
  file: string,
  { encoding }: { readonly encoding?: string },
  parse: (record: JsonObject) => Parsed,
): Promise<Parsed[]> {
  return readCases(jsonRecords({ file, encoding, warn }), parse);
}

export function upTo(most: number): (text: string) => number {
  return (text) => {
    if (positiveInteger(text) > most) throw new InvalidArgumentError(`Give at most ${most}.`);
    return Number(text);
  };
}

export function concurrencyOption(usual: number): Option {
  return new Option("--concurrency <n>", "how many cases run at once").argParser(upTo(MOST_AT_ONCE)).default(usual);
}

export function durationOption(flag: string, description: string, usual: string): Option {
  return new Option(`${flag} <duration>`, description).argParser(duration).default(duration(usual), usual);
}

function duration(text: string): number {
  const ms = parseDuration(text);
  if (ms === 0) throw new InvalidArgumentError("Give a duration above zero.");
  return ms;
}

/** The first rows of a table, indented, with a blank line before them. */
export function firstRows(rows: readonly (readonly (string | number)[])[]): string[] {
  const more = rows.length > ROWS_SHOWN ? [`and ${rows.length - ROWS_SHOWN} more, which --json lists`] : [];
  return rows.length === 0 ? [] : ["", ...[...table(rows.slice(0, ROWS_SHOWN)), ...more].map((line) => `  ${line}`)];
}

export function sideBySideLines({ before, after, counts, cases }: SideBySide): string[] {
  const shared = CHANGES.reduce((sum, change) => sum + counts[change], 0);
  const totals = CHANGES.map((change) => `${counts[change]} ${change}`).join(", ");
  const rows = cases.map((row) => {
    const reads = row.new_reads.map((tool) => `made a new read with \`${tool}\``);
    const why = [explain(row.differences), ...reads].filter(Boolean).join("; ");
    return [row.change, row.case, `${row.before} -> ${row.after}`, row.change === "fixed" ? `before, it ${why}` : why];
  });
  return [
    `Release ${short(after)} beside ${short(before)}, on ${counted(shared, "case")}: ${totals}.`,
    ...firstRows(rows),
  ];
}
