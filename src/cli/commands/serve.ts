import { type Command, Option } from "commander";
import { optionsOf } from "../options/common.ts";
import { DEFAULT_ADDRESS, type ServeFlags, serveUntilStopped } from "../process/serve.ts";

export function register(program: Command): void {
  program
    .command("serve")
    .description("serve the console for people, and the API for agents in any language")
    .option("--listen <address>", "HOST:PORT, where port 0 is any free one", DEFAULT_ADDRESS)
    .option("--print-link", "on the first start, print a sign-in link even if the output is not a terminal")
    .addOption(
      new Option("--log-level <level>", "the least that is logged to stderr; debug adds each successful GET")
        .choices(["debug", "info", "warn", "error"])
        .default("info"),
    )
    .action((_: unknown, command: Command) => serveUntilStopped(optionsOf<ServeFlags>(command)));
}
