import { type Command, InvalidArgumentError } from "commander";
import { short } from "../../base/digest.ts";
import { demote } from "../../operations/demote.ts";
import { withKnownAgent } from "../open.ts";
import { byOption, optionsOf, personOf } from "../options/common.ts";
import { print } from "../terminal/output.ts";

export function register(program: Command): void {
  program
    .command("demote")
    .description("lower every signed release, or the one that --release names; needs no key")
    .requiredOption("--to <step>", "a percent, or `shadow`", step)
    .addOption(byOption())
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf<{ to: number; by?: string }>(command);
      const request = { percent: options.to, release: options.release, by: personOf(options) };
      const demoted = await withKnownAgent(options, (ledger, agent) => demote(ledger, agent, request));
      print(
        options,
        { demoted },
        demoted.map(
          ({ release, from, to }) =>
            `Demoted release ${short(release)} from ${from}% to ${to === 0 ? "shadow" : `${to}%`}.`,
        ),
      );
    });
}

function step(text: string): number {
  if (text === "shadow") return 0;
  const percent = /^\d+(\.\d\d?)?%?$/.test(text) ? Number.parseFloat(text) : Number.NaN;
  if (percent <= 100) return percent;
  throw new InvalidArgumentError(
    "Give a percent up to 100, such as 15, or `shadow`. To stop shadow too, use `shadowgate kill`.",
  );
}
