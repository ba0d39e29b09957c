import type { Command } from "commander";
import { recordedRelease } from "../../trials/recordings.ts";
import { sideBySide } from "../../trials/side-by-side.ts";
import { withAgent } from "../open.ts";
import { optionsOf } from "../options.ts";
import { exitWithNo, print } from "../output.ts";
import { sideBySideLines } from "../trials.ts";

export function register(program: Command): void {
  program
    .command("compare <earlier>")
    .description("set a release beside an earlier one, case by case; exits 1 if any case is broken")
    .action(async (earlier: string, _own: unknown, command: Command) => {
      const options = optionsOf(command);
      const beside = await withAgent(options, async ({ ledger, spec }) => {
        const before = await recordedRelease(ledger, spec.name, earlier);
        const after = await recordedRelease(ledger, spec.name, options.release);
        return sideBySide(ledger, spec, before.release, after.release);
      });
      print(options, beside, sideBySideLines(beside));
      if (beside.counts.broken > 0) exitWithNo();
    });
}
