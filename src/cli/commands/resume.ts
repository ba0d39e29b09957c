import { type Command, Option } from "commander";
import { ShadowgateError } from "../../base/errors.ts";
import { signerOf } from "../../operations/keys.ts";
import { resume } from "../../operations/kill.ts";
import { withKnownAgent } from "../open.ts";
import { byOption, optionsOf, personOf, signingKeyOption } from "../options/common.ts";
import { print } from "../terminal/output.ts";
import { indented, signOffText } from "../terminal/records.ts";

export function register(program: Command): void {
  program
    .command("resume")
    .description("lift a kill: to shadow, or with an owner's key to the signed stage")
    .addOption(
      new Option("--to <stage>", "void every sign-off, and resume in shadow")
        .choices(["shadow"])
        .conflicts("signingKey"),
    )
    .addOption(signingKeyOption())
    .addOption(byOption())
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf<{ to?: "shadow"; signingKey?: string; by?: string }>(command);
      if (options.to === undefined && options.signingKey === undefined) {
        throw new ShadowgateError("refused", "a resume must say where to", {
          help: "`--to shadow` voids the sign-offs; `--signing-key FILE` returns to the signed stage",
        });
      }
      const { key } = signerOf(options.signingKey);
      const resumed = await withKnownAgent(options, (ledger, agent) =>
        resume(ledger, agent, { by: personOf(options), key }),
      );
      const { agent, sign_offs } = resumed;
      print(options, resumed, [
        `Resumed ${agent}${sign_offs.length === 0 ? " in shadow." : ":"}`,
        ...indented(sign_offs.map(signOffText)),
      ]);
    });
}
