import type { Command } from "commander";
import { readControl } from "../../operations/control.ts";
import { readPublicKey, signerOf } from "../../operations/keys.ts";
import { addOwner, ownersOf, removeOwner } from "../../operations/owners.ts";
import type { OwnerView } from "../../operations/schemas.ts";
import { withAgent, withKnownAgent } from "../open.ts";
import { byOption, type CommonOptions, optionsOf, personOf, signingKeyOption } from "../options/common.ts";
import { print, table } from "../terminal/output.ts";

interface Flags {
  readonly signingKey?: string;
  readonly by?: string;
}

export function register(program: Command): void {
  const owner = program.command("owner").description("add, remove and list the people who may sign for an agent");
  owner
    .command("add")
    .description("add an owner; every one after the first needs an owner's signature")
    .argument("<name>")
    .argument("<public-key-file>")
    .addOption(signingKeyOption())
    .addOption(byOption())
    .action(async (name: string, file: string, _: unknown, command: Command) => {
      const options = optionsOf<Flags>(command);
      const [key, signer] = [readPublicKey(file), signerOf(options.signingKey, personOf(options))];
      printOwners(
        options,
        await withAgent(options, ({ ledger, spec }) => addOwner(ledger, spec.name, name, key, signer), {
          create: true,
        }),
      );
    });
  owner
    .command("remove")
    .description("remove an owner, and void the sign-offs that they made")
    .argument("<name>")
    .addOption(signingKeyOption())
    .action(async (name: string, _: unknown, command: Command) => {
      const options = optionsOf<Flags>(command);
      printOwners(
        options,
        await withKnownAgent(options, (ledger, agent) =>
          removeOwner(ledger, agent, name, signerOf(options.signingKey)),
        ),
      );
    });
  owner
    .command("list")
    .description("list the owners, with the fingerprints of their keys")
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf(command);
      printOwners(options, ownersOf(await withKnownAgent(options, readControl)));
    });
}

function printOwners(options: CommonOptions, owners: readonly OwnerView[]): void {
  print(
    options,
    { owners },
    owners.length === 0
      ? ["There is no owner."]
      : table([["owner", "key"], ...owners.map(({ name, key }) => [name, key])]),
  );
}
