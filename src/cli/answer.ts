import type { Command } from "commander";
import { answer } from "../operations/approvals.ts";
import { withKnownAgent } from "./open.ts";
import { byOption, noteOption, optionsOf, personOf } from "./options/common.ts";
import { print } from "./terminal/output.ts";
import { callText } from "./terminal/records.ts";

/** Adds the arguments and the action that `approve` and `reject` share. */
export function answering(command: Command, approved: boolean): void {
  command
    .argument("<id>", "the id that `shadowgate approvals` shows")
    .addOption(byOption())
    .addOption(noteOption())
    .action(async (id: string) => {
      const options = optionsOf<{ by?: string; note?: string }>(command);
      const person = { by: personOf(options), note: options.note };
      const action = await withKnownAgent(options, (ledger, agent) => answer(ledger, agent, id, approved, person));
      print(options, action, [
        `${approved ? "Approved" : "Rejected"} ${callText(action)}.`,
        `The agent ${approved ? "makes the call" : "is told"} when it next runs case ${action.case}.`,
      ]);
    });
}
