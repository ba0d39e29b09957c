import type { Command } from "commander";
import { listApprovals } from "../../operations/approvals.ts";
import { withKnownAgent } from "../open.ts";
import { limitOption, optionsOf } from "../options/common.ts";
import { print } from "../terminal/output.ts";
import { callTable, moreLine } from "../terminal/records.ts";

export function register(program: Command): void {
  program
    .command("approvals")
    .description("list the calls that wait for a person, with their exact arguments and facts")
    .addOption(limitOption())
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf<{ limit: number }>(command);
      const approvals = await withKnownAgent(options, (ledger, agent) => listApprovals(ledger, agent, options.limit));
      const lines = [
        ...callTable(["id", "case", "expires", "why"], approvals, (action) => [
          action.id,
          action.case,
          action.approval?.expires_at ?? "",
          action.rule ?? action.effect,
        ]),
        ...moreLine(approvals.length, options.limit),
        "Answer with: shadowgate approve ID, or shadowgate reject ID",
      ];
      print(options, { approvals }, approvals.length === 0 ? ["Nothing waits for approval."] : lines);
    });
}
