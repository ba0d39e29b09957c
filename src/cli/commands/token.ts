import { type Command, Option } from "commander";
import { ROLES, type Role } from "../../base/words.ts";
import { specOf } from "../../config/choose.ts";
import { Ledger } from "../../ledger/ledger.ts";
import type { TokenView } from "../../operations/schemas.ts";
import { issueToken, listTokens, revokeToken } from "../../operations/tokens.ts";
import { configOf, withLedger } from "../open.ts";
import { byOption, optionsOf, personOf } from "../options/common.ts";
import { print, table } from "../terminal/output.ts";

export function register(program: Command): void {
  const token = program.command("token").description("create, list and revoke the tokens that `serve` accepts");
  token
    .command("create")
    .description("print a new token, once; an agent's is limited to that agent, and with --agent so is a person's")
    .argument("<name>", "who holds it: the ledger records what they do under this name")
    .addOption(new Option("--role <role>", "what it may do").choices(ROLES).makeOptionMandatory())
    .addOption(byOption())
    .action(async (name: string, _: unknown, command: Command) => {
      const options = optionsOf<{ role: Role; by?: string }>(command);
      const { role } = options;
      const config = await configOf(options);
      const agent = role === "agent" || options.agent !== undefined ? specOf(config, options.agent).name : undefined;
      const secret = await Ledger.use(config.ledger, { create: true }, (ledger) =>
        issueToken(ledger, { name, role, agent, by: personOf(options) }),
      );
      print(options, { name, role, agent, token: secret }, [secret]);
    });
  token
    .command("list")
    .description("list the tokens, without their secrets")
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf(command);
      const tokens = await withLedger(options, listTokens);
      const rows = [["name", "role", "agent", "created", "revoked"], ...tokens.map(rowOf)];
      print(options, { tokens }, tokens.length === 0 ? ["There is no token."] : table(rows));
    });
  token
    .command("revoke")
    .description("end a token at once, on every server; needs no valid config")
    .argument("<name>")
    .addOption(byOption())
    .action(async (name: string, _: unknown, command: Command) => {
      const options = optionsOf<{ by?: string }>(command);
      const revoked = await withLedger(options, (ledger) => revokeToken(ledger, name, personOf(options)));
      print(options, revoked, [`Revoked ${name}.`]);
    });
}

function rowOf({ name, role, agent = "all", at, revoked_at = "" }: TokenView): string[] {
  return [name, role, agent, at, revoked_at];
}
