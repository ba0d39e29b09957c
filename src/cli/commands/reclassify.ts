import type { Command } from "commander";
import { signerOf } from "../../operations/keys.ts";
import { reclassify } from "../../operations/reclassify.ts";
import { withAgent } from "../open.ts";
import { byOption, optionsOf, personOf, signingKeyOption } from "../options/common.ts";
import { print } from "../terminal/output.ts";

export function register(program: Command): void {
  program
    .command("reclassify")
    .description("accept that a tool once known as a write is a read, so that it runs in shadow")
    .argument("<tool>")
    .addOption(signingKeyOption())
    .addOption(byOption())
    .action(async (tool: string, _: unknown, command: Command) => {
      const options = optionsOf<{ signingKey?: string; by?: string }>(command);
      await withAgent(options, ({ ledger, spec }) =>
        reclassify(ledger, spec, tool, signerOf(options.signingKey, personOf(options))),
      );
      print(options, { tool, effect: "read" }, [`${tool} is now a read: its body runs for real, in shadow too.`]);
    });
}
