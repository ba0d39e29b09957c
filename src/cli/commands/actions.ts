import { type Command, Option } from "commander";
import { VERDICTS } from "../../base/verdict.ts";
import { type ActionFilter, readActions } from "../../ledger/queries/actions.ts";
import { now } from "../../ledger/stores/store.ts";
import { readControl } from "../../operations/control.ts";
import type { ActionView } from "../../operations/schemas.ts";
import { actionView } from "../../operations/views.ts";
import { withKnownAgent } from "../open.ts";
import { filterOf } from "../options/action-filter.ts";
import { limitOption, moment, optionsOf } from "../options/common.ts";
import { print } from "../terminal/output.ts";
import { actionLines, moreLine } from "../terminal/records.ts";

export function register(program: Command): void {
  program
    .command("actions")
    .description("find actions, newest first, in every release or the one that --release names")
    .option("--case <id>", "of this case")
    .option("--tool <name>", "of this tool")
    .option("--since <time>", "from a date, a time, or a duration ago such as 2h", moment)
    .addOption(new Option("--verdict <verdict>", "with this verdict").choices(VERDICTS))
    .addOption(limitOption())
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf<ActionFilter & { limit: number }>(command);
      const { limit } = options;
      const actions: ActionView[] = [];
      let more = false;
      await withKnownAgent(options, async (ledger, agent) => {
        const filter = filterOf(await readControl(ledger, agent), options);
        const at = await ledger.read(now);
        for await (const found of readActions(ledger, agent, filter)) {
          more = actions.length === limit;
          if (more) break;
          actions.push(actionView(found, at));
        }
      });
      print(
        options,
        { actions, more },
        actions.length === 0 ? ["No action fits."] : [...actionLines(actions), ...(more ? moreLine(limit, limit) : [])],
      );
    });
}
