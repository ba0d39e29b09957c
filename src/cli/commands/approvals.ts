import type { Command } from "commander";
import { listApprovals } from "../../operations/approvals.ts";
import { withKnownAgent } from "../open.ts";
import { limitOption, optionsOf } from "../options/common.ts";
import { print, table } from "../terminal/output.ts";
import { callText, moreLine } from "../terminal/records.ts";

export function register(program: Command): void {
  program
    .command("approvals")
    .description("list the calls that wait for a person, with their exact arguments")
    .addOption(limitOption())
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf<{ limit: number }>(command);
      const approvals = await withKnownAgent(options, (ledger, agent) => listApprovals(ledger, agent, options.limit));
      const rows = approvals.map((action) => [
        action.id,
        action.case,
        action.approval?.expires_at ?? "",
        action.rule ?? action.effect,
        callText(action),
      ]);
      const lines = [
        ...table([["id", "case", "expires", "why", "call"], ...rows]),
        ...moreLine(rows.length, options.limit),
        "Answer with: shadowgate approve ID, or shadowgate reject ID",
      ];
      print(options, { approvals }, rows.length === 0 ? ["Nothing waits for approval."] : lines);
    });
}
