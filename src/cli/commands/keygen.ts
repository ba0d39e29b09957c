import type { Command } from "commander";
import { writeKeyPair } from "../../operations/keys.ts";
import { optionsOf } from "../options/common.ts";
import { print } from "../terminal/output.ts";

export function register(program: Command): void {
  program
    .command("keygen")
    .description("write a new signing key to FILE, and its public half to FILE.pub")
    .argument("<file>")
    .action((file: string, _: unknown, command: Command) => {
      writeKeyPair(file);
      print(optionsOf(command), { private_key: file, public_key: `${file}.pub` }, [
        `Wrote ${file} and ${file}.pub.`,
        `Keep ${file} to yourself: out of the repository, out of CI, and off the agent's machines.`,
        `Next: shadowgate owner add NAME ${file}.pub`,
      ]);
    });
}
