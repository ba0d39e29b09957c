import type { Command } from "commander";
import { type Gathered, gather } from "../../assessments/gather.ts";
import { checkView } from "../../operations/check.ts";
import { withAgent } from "../open.ts";
import { optionsOf } from "../options/common.ts";
import { checkLines } from "../terminal/check.ts";
import { exitWithNo, print, progress, warn } from "../terminal/output.ts";

export function register(program: Command): void {
  program
    .command("check")
    .description("say PASS or HOLD for a release, with each criterion measured beside required; exits 1 on HOLD")
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf(command);
      const gathered = await withAgent(options, ({ ledger, spec }) =>
        gather(ledger, spec, options.release, progress("runs assessed")),
      );
      for (const warning of gathered.warnings) warn(warning);
      print(options, checkView(gathered), [...checkLines(gathered), ...nextStep(gathered)]);
      if (gathered.check.result === "HOLD") exitWithNo();
    });
}

function nextStep({ judgedAs, check, counting, prose }: Gathered): string[] {
  if (check.result === "PASS") return [];
  if (judgedAs === "shadow") {
    const steps = [
      ...(counting.unruled > 0 ? ["See where it disagrees with: shadowgate review"] : []),
      ...(prose.waiting > 0 ? ["Read the sample of its prose with: shadowgate review --prose"] : []),
    ];
    return steps.length > 0 ? ["", ...steps] : [];
  }
  const needsRulings = check.criteria.some(({ name, met }) => name === "reviewed" && !met);
  return needsRulings ? ["", "Draw live runs to rule on with: shadowgate review --sample N"] : [];
}
