import { type Command, Option } from "commander";
import { specOf } from "../../config/choose.ts";
import { Ledger } from "../../ledger/ledger.ts";
import { readControl } from "../../operations/control.ts";
import { readSignOffs, writeSignOffs } from "../../operations/sign-off-file.ts";
import { unsignedTools } from "../../rollout/authority.ts";
import { configOf } from "../open.ts";
import { optionsOf } from "../options/common.ts";
import { exitWithNo, print } from "../terminal/output.ts";

export function register(program: Command): void {
  program
    .command("grants")
    .description("exit 1 if live_tools has a tool that no owner has ever signed for")
    .option("--export <file>", "also write the agent's sign-offs to a file, for a CI that has no ledger")
    .addOption(new Option("--sign-offs <file>", "check against such a file, and open no ledger").conflicts("export"))
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf<{ export?: string; signOffs?: string }>(command);
      const config = await configOf(options);
      const spec = specOf(config, options.agent);
      const control =
        options.signOffs === undefined
          ? await Ledger.use(config.ledger, {}, async (ledger) => {
              if (options.export !== undefined) await writeSignOffs(ledger, spec.name, options.export);
              return readControl(ledger, spec.name);
            })
          : readSignOffs(spec.name, options.signOffs);
      const unsigned = unsignedTools(spec, control);
      const signed = `live_tools has nothing unsigned: ${spec.liveTools.join(", ") || "it is empty"}.`;
      print(options, { agent: spec.name, live_tools: spec.liveTools, unsigned }, [
        unsigned.length > 0
          ? `FAIL  live_tools has what no owner has signed for: ${unsigned.join(", ")}.`
          : `OK  ${signed}`,
      ]);
      if (unsigned.length > 0) exitWithNo();
    });
}
