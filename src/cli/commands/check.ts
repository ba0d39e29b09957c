import type { Command } from "commander";
import { gather } from "../../report/gather.ts";
import { checkJson } from "../../report/json.ts";
import { checkLines } from "../check-lines.ts";
import { withAgent } from "../open.ts";
import { optionsOf } from "../options.ts";
import { exitWithNo, print, progress, warn } from "../output.ts";

export function register(program: Command): void {
  program
    .command("check")
    .description("say PASS or HOLD for a release, with each criterion measured beside required; exits 1 on HOLD")
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf(command);
      const gathered = await withAgent(options, ({ ledger, spec }) => {
        const onProgress = progress("runs checked");
        let runs = 0;
        return gather(ledger, spec, options.release, () => onProgress(++runs));
      });
      for (const warning of gathered.warnings) warn(warning);
      print(options, checkJson(gathered), checkLines(gathered));
      if (gathered.check.result === "HOLD") exitWithNo();
    });
}
