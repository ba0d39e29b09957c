import { constants } from "node:os";
import type { Command } from "commander";
import { parseDuration } from "../../base/duration.ts";
import { messageOf, ShadowgateError } from "../../base/errors.ts";
import { withoutCredentials } from "../../base/redact.ts";
import type { Peek } from "../../config/peek.ts";
import { Ledger } from "../../ledger/ledger.ts";
import type { Access } from "../../ledger/stores/store.ts";
import { describeKill, migrateAfterKill, notKilled, writeKill } from "../../operations/kill.ts";
import { persist, persistFor } from "../../operations/persist.ts";
import type { Killed } from "../../operations/schemas.ts";
import { agentName, findLedger, knownAgents } from "../open.ts";
import { byOption, type CommonOptions, optionsOf, personOf } from "../options/common.ts";
import { fail, print, show, warn } from "../terminal/output.ts";
import { actionLines, indented } from "../terminal/records.ts";

const SLOW_MS = 2_000;
const REMIND_MS = 10_000;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

type Options = CommonOptions & { all?: boolean; reason?: string; by?: string; wait: string };

export function register(program: Command): void {
  program
    .command("kill")
    .description("stop every action of an agent, in every process; needs no key and no valid config")
    .option("--all", "every agent that the ledger has seen")
    .option("--reason <text>", "why, for the record")
    .option("--wait <duration>", "how long to keep trying while the ledger is busy or out of reach", "30m")
    .addOption(byOption())
    .action((_: unknown, command: Command) => killAgents(optionsOf<Options>(command)));
}

async function killAgents(options: Options): Promise<void> {
  const pending = new Pending(options);
  let opened: Ledger | undefined;
  try {
    const persistence = { ...persistFor(parseDuration(options.wait)), onOutage: pending.explain };
    const { url, peek } = await findLedger(options);
    const ledger = await persist(persistence, (access) => Ledger.open(url, { access, asItIs: true }));
    opened = ledger;
    const agents = await persist(persistence, (access) => chooseAgents(options, ledger, peek, access));
    pending.agents = new Set(agents);
    const request = { by: personOf(options), reason: options.reason };
    const results = await Promise.allSettled(
      agents.map(async (agent) => {
        await writeKill(ledger, agent, request, persistence);
        pending.agents.delete(agent);
        return agent;
      }),
    );
    pending.end();

    const stopped = results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
    if (stopped.length > 0 && !ledger.isMigrated) await migrate(ledger);
    const killed = await Promise.all(stopped.map((agent) => describeKill(ledger, agent)));
    const lines = killed.flatMap((each) => linesOf(each, ledger));
    const failure = results.find((result) => result.status === "rejected");
    if (failure) {
      show(options, lines);
      fail(notKilled(failure.reason, pending.who), options);
    } else print(options, { ledger: ledger.location, killed }, lines);
    for (const { agent } of killed) await notify(ledger, agent, peek);
  } catch (error) {
    throw pending.isOver ? error : notKilled(error, pending.who);
  } finally {
    pending.end();
    await opened?.close();
  }
}

/** Says, until it is ended, that the kill has not taken effect: while it is slow, and if it is interrupted. */
class Pending {
  /** Those that are yet to be killed, once they are known. */
  agents = new Set<string>();
  isOver = false;
  readonly #options: Options;
  #obstacle: string | undefined;
  #timer = setTimeout(() => this.#remind(), SLOW_MS);

  constructor(options: Options) {
    this.#options = options;
    for (const signal of SIGNALS) process.on(signal, this.#interrupt);
  }

  get who(): string {
    return [...this.agents].map((agent) => `\`${agent}\``).join(", ") || "the agent";
  }

  readonly explain = ({ problem }: ShadowgateError): void => {
    const isFirst = this.#obstacle === undefined;
    this.#obstacle = withoutCredentials(problem);
    if (isFirst) this.#remind();
  };

  end(): void {
    this.isOver = true;
    clearTimeout(this.#timer);
    for (const signal of SIGNALS) process.off(signal, this.#interrupt);
  }

  #remind(): void {
    const obstacle = this.#obstacle ?? "the ledger is held by another writer, or is slow to answer";
    warn(`NOT YET KILLED, so ${this.who} may still be acting. Still trying: ${obstacle}`);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#remind(), REMIND_MS);
  }

  readonly #interrupt = (signal: (typeof SIGNALS)[number]): void => {
    fail(notKilled(`the command was interrupted by ${signal}`, this.who), this.#options);
    process.exit(128 + constants.signals[signal]);
  };
}

async function chooseAgents(
  options: Options,
  ledger: Ledger,
  peek: Peek | undefined,
  access: Access,
): Promise<string[]> {
  if (!options.all) return [await agentName(options, ledger, peek, access)];
  const agents = await knownAgents(ledger, access);
  if (agents.length > 0) return agents;
  throw new ShadowgateError("refused", `the ledger ${ledger.location} has never seen an agent, so NOTHING WAS STOPPED`);
}

async function migrate(ledger: Ledger): Promise<void> {
  warn("the kill holds. The ledger has an older format, and is being migrated");
  await migrateAfterKill(ledger).then(
    () => warn("it is migrated, so no process of the older version can use it again, for any agent"),
    (error: unknown) => warn(`it was not migrated, so run \`shadowgate ledger migrate\`: ${messageOf(error)}`),
  );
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
  const { sendNotices } = await import("../../gate/upkeep/notify.ts");
  const [failure] = await sendNotices(ledger, agent, webhook).catch(() => ["the ledger did not answer"]);
  if (failure) warn(`the kill holds, but the webhook has not been told yet: ${failure}`);
}
