import type { Command } from "commander";
import { ShadowgateError } from "../../base/errors.ts";
import type { Peek } from "../../config/peek.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { listAgents } from "../../ledger/streams/control.ts";
import { type Killed, kill } from "../../operations/kill.ts";
import { actionLines, indented } from "../lines.ts";
import { agentName, withLedger } from "../open.ts";
import { byOption, optionsOf, personOf } from "../options.ts";
import { print, warn } from "../output.ts";

const SLOW_MS = 2_000;

export function register(program: Command): void {
  program
    .command("kill")
    .description("stop every action of an agent, in every process; needs no key and no valid config")
    .option("--all", "every agent that the ledger has seen")
    .option("--reason <text>", "why, for the record")
    .addOption(byOption())
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf<{ all?: boolean; reason?: string; by?: string }>(command);
      await withLedger(options, async (ledger, peek) => {
        const agents = options.all ? await everyAgent(ledger) : [await agentName(options, ledger, peek)];
        const slow = setTimeout(
          () => warn("NOT YET KILLED: waiting for another writer to let go of the ledger"),
          SLOW_MS,
        );
        const killing = agents.map((agent) => kill(ledger, agent, { by: personOf(options), reason: options.reason }));
        await Promise.allSettled(killing).then(() => clearTimeout(slow));
        const killed = await Promise.all(killing);
        print(
          options,
          { ledger: ledger.location, killed },
          killed.flatMap((each) => linesOf(each, ledger)),
        );
        for (const agent of agents) await notify(ledger, agent, peek);
      });
    });
}

async function everyAgent(ledger: Ledger): Promise<string[]> {
  const agents = await ledger.read(listAgents);
  if (agents.length > 0) return agents;
  throw new ShadowgateError("refused", `the ledger ${ledger.location} has never seen an agent, so NOTHING WAS STOPPED`);
}

function linesOf({ agent, in_flight }: Killed, { location }: Ledger): string[] {
  const heading = `Killed ${agent} in ${location}.`;
  if (!in_flight) return [`${heading} What is in flight could not be read: try \`shadowgate resolve\`.`];
  if (in_flight.length === 0) return [`${heading} Nothing is in flight.`];
  return [`${heading} These were admitted before the kill, and may still finish:`, ...indented(actionLines(in_flight))];
}

async function notify(ledger: Ledger, agent: string, peek: Peek | undefined): Promise<void> {
  const webhook = peek?.notify(agent);
  if (!webhook) return;
  const { sendNotices } = await import("../../gate/notify.ts");
  const [failure] = await sendNotices(ledger, agent, webhook).catch(() => ["the ledger did not answer"]);
  if (failure) warn(`the kill holds, but the webhook has not been told yet: ${failure}`);
}
