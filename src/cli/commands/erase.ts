import type { Command } from "commander";
import { counted } from "../../base/text.ts";
import { erase } from "../../operations/erase.ts";
import { withAgent } from "../open.ts";
import { byOption, optionsOf, personOf } from "../options/common.ts";
import { print } from "../terminal/output.ts";
import { indented } from "../terminal/records.ts";

export function register(program: Command): void {
  program
    .command("erase")
    .description("remove a case's arguments, results and notes for good; the ledger still verifies")
    .requiredOption("--case <id>")
    .addOption(byOption())
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf<{ case: string; by?: string }>(command);
      const erased = await withAgent(options, ({ ledger, spec }) =>
        erase(ledger, spec, options.case, personOf(options)),
      );
      print(options, erased, [
        `Erased case ${erased.case}: ${counted(erased.runs, "run")}, ${counted(erased.decisions, "decision")}, ${counted(erased.writes, "watched write")}.`,
        "Not reached:",
        ...indented([...erased.not_reached]),
      ]);
    });
}
