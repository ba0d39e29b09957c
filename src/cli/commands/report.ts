import { join } from "node:path";
import type { Command } from "commander";
import { amount, counted } from "../../base/text.ts";
import { OUTCOMES } from "../../base/words.ts";
import { type WrittenReport, writeReport } from "../../report/write.ts";
import { withAgent } from "../open.ts";
import { optionsOf } from "../options/common.ts";
import { exitOnSignal } from "../process/signals.ts";
import { checkLines } from "../terminal/check.ts";
import { print, printJsonFile, progress, warn } from "../terminal/output.ts";

export function register(program: Command): void {
  program
    .command("report")
    .description("write report.html and report.json for a release; --json also prints report.json")
    .option("--out <dir>", "where to write them (default: .shadowgate/report beside the config)")
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf<{ out?: string }>(command);
      exitOnSignal();
      const written = await withAgent(options, ({ config, ledger, spec }) =>
        writeReport(ledger, spec, {
          release: options.release,
          out: options.out ?? join(config.dir, ".shadowgate", "report"),
          onProgress: progress("runs compared"),
        }),
      );
      for (const warning of written.report.warnings) warn(warning);
      if (options.json) await printJsonFile(written.json);
      else print(options, undefined, linesOf(written));
    });
}

function linesOf({ report, html, json }: WrittenReport): string[] {
  const { runs, outcomes } = report.shadow;
  const counts = OUTCOMES.map((outcome) => `${amount(outcomes[outcome])} ${outcome}`).join(", ");
  const hints = report.suggestions.map(
    ({ change, runs: more }) => `${counted(more, "more run")} would match if you ${change}`,
  );
  return [...checkLines(report), "", `${counted(runs, "shadow run")}: ${counts}`, ...hints, "", html, json];
}
