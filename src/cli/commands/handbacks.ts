import type { Command } from "commander";
import { acknowledge, listHandBacks } from "../../operations/hand-backs.ts";
import type { ActionView, HandBackView } from "../../operations/schemas.ts";
import { withKnownAgent } from "../open.ts";
import { byOption, limitOption, noteOption, optionsOf, personOf } from "../options/common.ts";
import { print } from "../terminal/output.ts";
import { callText, FACTS_LENGTH, groundLines, indented, moreLine } from "../terminal/records.ts";

export function register(program: Command): void {
  program
    .command("handbacks")
    .description("list the live cases that are back with people, with what the agent had already done")
    .option("--ack <id>", "take this one, and remove it from the list")
    .addOption(byOption())
    .addOption(noteOption())
    .addOption(limitOption())
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf<{ ack?: string; by?: string; note?: string; limit: number }>(command);
      const { ack, note, limit } = options;
      await withKnownAgent(options, async (ledger, agent) => {
        if (ack !== undefined) {
          const taken = await acknowledge(ledger, agent, ack, { by: personOf(options), note });
          return print(options, taken, [`${taken.acknowledged_by} has taken case ${taken.case}.`, ...linesOf(taken)]);
        }
        const queue = await listHandBacks(ledger, agent, limit);
        const lines =
          queue.length === 0
            ? ["No case waits to be taken."]
            : [
                ...queue.flatMap(linesOf),
                ...moreLine(queue.length, limit),
                "Take one with: shadowgate handbacks --ack ID",
              ];
        print(options, { hand_backs: queue }, lines);
      });
    });
}

function linesOf({ id, at, cause, error, blocked, actions, ...handBack }: HandBackView): string[] {
  const done = actions.flatMap((action) =>
    callLines(`${action.state}${action.undo ? `, undo ${action.undo}` : ""}`, action),
  );
  return [
    `${id}  ${handBack.case}  ${at}  ${cause}${error ? `: ${error}` : ""}`,
    ...indented(blocked ? [blockText(blocked), ...indented(callLines("call", blocked))] : []),
    ...indented(done.length > 0 ? done : ["the agent had done nothing"]),
  ];
}

function callLines(lead: string, action: ActionView): string[] {
  return [`${lead}: ${callText(action)}`, ...indented(groundLines(action, FACTS_LENGTH))];
}

function blockText({ tool, code, rule, reason }: ActionView): string {
  return `${tool} was blocked (${rule ?? code})${reason ? `: ${reason}` : ""}`;
}
