import type { Command } from "commander";
import { latestWrites, type WriteRecord } from "../../ledger/streams/writes.ts";
import { iso } from "../../operations/views.ts";
import { withAgent } from "../open.ts";
import { limitOption, optionsOf } from "../options/common.ts";
import { print } from "../terminal/output.ts";
import { indented, moreLine } from "../terminal/records.ts";

export function register(program: Command): void {
  program
    .command("findings")
    .description("list the writes that `watch` has seen, newest first, with their findings")
    .addOption(limitOption())
    .action((_: unknown, command: Command) => {
      const options = optionsOf<{ limit: number }>(command);
      const { limit } = options;
      return withAgent(options, async ({ ledger, spec }) => {
        const latest = await ledger.read(() => latestWrites(ledger, spec.name, limit + 1));
        const [writes, more] = [latest.slice(0, limit), latest.length > limit];
        const lines = [...writes.flatMap(linesOf), ...(more ? moreLine(limit, limit) : [])];
        print(options, { writes: writes.map(viewOf), more }, lines.length > 0 ? lines : ["No write has been seen."]);
      });
    });
}

function viewOf({ id, at, method, path, action, finding, recheck = "off", reasons }: WriteRecord): object {
  return { id, at: iso(at), method, path, action, finding, recheck, reasons };
}

function linesOf({ at, method, path = "", action, finding, recheck = "off", reasons }: WriteRecord): string[] {
  const notes = [...(recheck === "off" ? [] : [`recheck ${recheck}`]), ...(action ? [`action ${action}`] : [])];
  return [[iso(at), finding.padEnd(9), `${method} ${path}`, ...notes].join("  "), ...indented(reasons)];
}
