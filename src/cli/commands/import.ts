import type { Command } from "commander";
import { short } from "../../base/digest.ts";
import { ShadowgateError } from "../../base/errors.ts";
import { counted } from "../../base/text.ts";
import { PEOPLE } from "../../base/words.ts";
import { isJsonFile } from "../../importers/decisions.ts";
import { importDecisionsFile, importRunsFile } from "../../importers/import.ts";
import type { TableOptions } from "../../importers/tables/table-decisions.ts";
import { withAgent } from "../open.ts";
import { optionsOf } from "../options/common.ts";
import { caseAttributeOption, encodingOption, tableOptions } from "../options/files.ts";
import { print, progress, warn } from "../terminal/output.ts";

const ERASED = "left out, as the case was erased";

export function register(program: Command): void {
  const group = program.command("import").description("load recorded runs or decisions, all or nothing");
  group
    .command("runs <file>")
    .description("load an agent's transcripts, actions or traces, from JSON Lines or a JSON array")
    .addOption(encodingOption())
    .addOption(caseAttributeOption())
    .action(runs);
  const command = group
    .command("decisions <file>")
    .description("load what people did, from JSON Lines, a JSON array, CSV, TSV or xlsx")
    .option("--source <name>", "who decided", PEOPLE)
    .addOption(encodingOption())
    .action(decisions);
  for (const option of tableOptions()) command.addOption(option);
}

async function runs(file: string, _own: unknown, command: Command): Promise<void> {
  const options = optionsOf<{ encoding?: string; caseAttribute?: string }>(command);
  const input = { ...options, file, warn, progress: progress("records read"), onWritten: progress("runs written") };
  const result = await withAgent(options, ({ ledger, spec }) => importRunsFile(ledger, spec, input), { create: true });
  const { imported, unchanged, skippedErased, releases } = result;
  const named = releases.length > 3 ? counted(releases.length, "release") : `release ${releases.map(short).join(", ")}`;
  print(options, { imported, unchanged, skipped_erased: skippedErased, releases }, [
    `Imported ${counted(imported, "run")} of ${named}${also({ "already there": unchanged, [ERASED]: skippedErased })}.`,
  ]);
}

async function decisions(file: string, _own: unknown, command: Command): Promise<void> {
  const options = optionsOf<TableOptions & { source: string; encoding?: string }>(command);
  refuseIdleFlags(file, command);
  const input = {
    ...options,
    file,
    warn,
    progress: progress("decisions read"),
    onWritten: progress("decisions written"),
  };
  const result = await withAgent(options, ({ ledger, spec }) => importDecisionsFile(ledger, spec, input), {
    create: true,
  });
  const { imported, replaced, unchanged, skippedLive, skippedErased, withoutRun } = result;
  const others = {
    "replaced an older one": replaced,
    "already there": unchanged,
    "skipped, as the agent handled the case live": skippedLive,
    [ERASED]: skippedErased,
  };
  print(
    options,
    {
      imported,
      replaced,
      unchanged,
      skipped_live: skippedLive,
      skipped_erased: skippedErased,
      without_run: withoutRun,
    },
    [`Imported ${counted(imported, "new decision")}${also(others)}.`],
  );
}

function also(counts: Record<string, number>): string {
  return Object.entries(counts)
    .map(([what, count]) => (count > 0 ? `; ${count} ${what}` : ""))
    .join("");
}

/** A flag that did nothing, such as `--scale` on JSON, would leave its user believing that it had. */
function refuseIdleFlags(file: string, command: Command): void {
  const given = tableOptions().filter((option) => command.getOptionValue(option.attributeName()) !== undefined);
  const flags = given.map((option) => option.long);
  if (isJsonFile(file) && flags.length > 0) {
    throw new ShadowgateError("invalid_input", `\`${flags[0]}\` is for tables, and this file is JSON`, { place: file });
  }
  const needsJoin = flags.find((flag) => flag === "--on" || flag === "--join-sheet");
  if (needsJoin && !flags.includes("--join"))
    throw new ShadowgateError("invalid_input", `\`${needsJoin}\` needs \`--join\``);
}
