import type { Command } from "commander";
import { short } from "../../base/digest.ts";
import { listReleases } from "../../operations/releases.ts";
import { withKnownAgent } from "../open.ts";
import { optionsOf } from "../options/common.ts";
import { print, table } from "../terminal/output.ts";

export function register(program: Command): void {
  program
    .command("releases")
    .description("list an agent's releases, and what changed from each to the next")
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf(command);
      const releases = await withKnownAgent(options, listReleases);
      const rows = releases.map(({ id, at, label, runs, sign_off, changes }) => [
        label === undefined ? short(id) : `${short(id)} (${label})`,
        at,
        runs,
        sign_off ? `${sign_off.percent}%` : "no",
        changes.map(({ part, change }) => `${part} ${change}`).join(", "),
      ]);
      print(
        options,
        { releases },
        rows.length === 0
          ? ["There are no runs yet."]
          : table([["release", "first seen", "runs", "signed", "changes"], ...rows]),
      );
    });
}
