import type { Command } from "commander";
import { ShadowgateError } from "../../base/errors.ts";
import { counted } from "../../base/text.ts";
import { specOf } from "../../config/choose.ts";
import { Ledger } from "../../ledger/ledger.ts";
import { drill } from "../../trials/drill.ts";
import { configOf } from "../open.ts";
import { optionsOf } from "../options/common.ts";
import { exitWithNo, print, table, warn } from "../terminal/output.ts";

export function register(program: Command): void {
  program
    .command("drill")
    .description(
      "plant a violation against each lock on a scratch ledger, and show which lock refused; runs no real tool",
    )
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf(command);
      const config = await configOf(options);
      const spec = specOf(config, options.agent);
      const result = await Ledger.use(config.ledger, {}, (ledger) => drill(spec, ledger)).catch((error: unknown) => {
        if (!(error instanceof ShadowgateError) || error.code !== "not_found") throw error;
        warn(`${error.problem}, so the drill uses the config alone`);
        return drill(spec);
      });
      const rows = result.probes.map(({ tool, violation, expected, observed, passed }) => [
        tool,
        violation,
        observed,
        passed ? "ok" : `FAILED: expected ${expected}`,
      ]);
      print(options, result, [
        ...table([["tool", "violation", "the gate's answer"], ...rows]),
        "",
        `The drill ${result.passed ? "passed" : "FAILED"}: ${counted(rows.length, "probe")}.`,
      ]);
      if (!result.passed) exitWithNo();
    });
}
