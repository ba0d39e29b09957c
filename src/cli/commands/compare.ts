import type { Command } from "commander";
import { short } from "../../base/digest.ts";
import { ShadowgateError } from "../../base/errors.ts";
import { recordedRelease } from "../../trials/recordings.ts";
import { sideBySide } from "../../trials/side-by-side.ts";
import { withAgent } from "../open.ts";
import { optionsOf } from "../options/common.ts";
import { exitWithNo, print } from "../terminal/output.ts";
import { sideBySideLines } from "../terminal/trials.ts";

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
      if (Object.values(beside.counts).every((count) => count === 0)) {
        throw new ShadowgateError("not_found", "the two releases have run no case in common", {
          help: `run the later one on the earlier one's cases: \`shadowgate run MODULE --replay ${short(beside.before)}\``,
        });
      }
      print(options, beside, sideBySideLines(beside));
      if (beside.counts.broken > 0) exitWithNo();
    });
}
