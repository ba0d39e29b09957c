import { type Command, Option } from "commander";
import { ShadowgateError } from "../../base/errors.ts";
import { listUnsettled, type Resolution, resolve } from "../../operations/resolve.ts";
import { withKnownAgent } from "../open.ts";
import { byOption, limitOption, noteOption, optionsOf, personOf } from "../options/common.ts";
import { print } from "../terminal/output.ts";
import { actionLines, moreLine } from "../terminal/records.ts";

interface Flags {
  readonly as?: Resolution["state"];
  readonly force?: boolean;
  readonly by?: string;
  readonly note?: string;
  readonly limit: number;
}

const USAGE = "shadowgate resolve ID --as succeeded|failed";

export function register(program: Command): void {
  program
    .command("resolve")
    .description("say how an unknown action ended; with no id, list those that are unknown or still running")
    .argument("[id]")
    .addOption(new Option("--as <state>", "what the system of record shows").choices(["succeeded", "failed"]))
    .option("--force", "also before its lease has run out, when its process is known to be dead")
    .addOption(byOption())
    .addOption(noteOption())
    .addOption(limitOption())
    .action(async (id: string | undefined, _: unknown, command: Command) => {
      const options = optionsOf<Flags>(command);
      const { as: state, force, note, limit } = options;
      if ((id === undefined) !== (state === undefined)) {
        throw new ShadowgateError("invalid_input", "an id and --as go together", {
          help: `\`${USAGE}\``,
        });
      }
      await withKnownAgent(options, async (ledger, agent) => {
        if (id !== undefined && state !== undefined) {
          const action = await resolve(ledger, agent, id, { state, force, note, by: personOf(options) });
          return print(options, action, actionLines([action]));
        }
        const actions = await listUnsettled(ledger, agent, limit);
        print(
          options,
          { actions },
          actions.length === 0
            ? ["Every action has reported how it ended."]
            : [...actionLines(actions), ...moreLine(actions.length, limit), `Say how one ended with: ${USAGE}`],
        );
      });
    });
}
