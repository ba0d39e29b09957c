import { type Command, Option } from "commander";
import { ShadowgateError } from "../../base/errors.ts";
import { counted } from "../../base/text.ts";
import { erase } from "../../operations/erase.ts";
import { withAgent } from "../open.ts";
import { byOption, optionsOf, personOf } from "../options/common.ts";
import { olderThanOption, type RetentionOptions, reasonOption, removeOldCases } from "../retention.ts";
import { print } from "../terminal/output.ts";
import { indented } from "../terminal/records.ts";

export function register(program: Command): void {
  program
    .command("erase")
    .description(
      "remove the arguments, results and notes of one case, or of old ones, for good; the ledger still verifies",
    )
    .addOption(new Option("--case <id>", "one case, at once").conflicts("olderThan"))
    .addOption(olderThanOption())
    .option("--yes", "go ahead without asking")
    .addOption(reasonOption())
    .addOption(byOption())
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf<Partial<RetentionOptions> & { case?: string }>(command);
      const { case: caseId, olderThan, reason } = options;
      if (olderThan !== undefined) return removeOldCases("erase", { ...options, olderThan });
      if (caseId === undefined) {
        throw new ShadowgateError("invalid_input", "an erasure must say what to erase", {
          help: "give --case ID, or --older-than with a duration such as 90d",
        });
      }
      const erased = await withAgent(options, ({ ledger, spec }) =>
        erase(ledger, spec, caseId, personOf(options), reason),
      );
      print(options, erased, [
        `Erased case ${erased.case}: ${counted(erased.runs, "run")}, ${counted(erased.decisions, "decision")}, ${counted(erased.writes, "watched write")}.`,
        "Not reached:",
        ...indented([...erased.not_reached]),
      ]);
    });
}
