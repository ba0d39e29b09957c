import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { destination, type Logger, pino, stdTimeFunctions } from "pino";
import { isLoopback, listenAt, parseAddress } from "../base/address.ts";
import { ShadowgateError } from "../base/errors.ts";
import { type Config, packConfig } from "../config/load.ts";
import { Upkeep } from "../gate/upkeep/upkeep.ts";
import { Ledger } from "../ledger/ledger.ts";
import { issueFirstToken } from "../operations/tokens.ts";
import { buildApp, type Main } from "./app.ts";
import { consolePages } from "./console.ts";
import { Metrics } from "./metrics.ts";
import { servicesOf } from "./services.ts";
import { Thread } from "./thread.ts";
import type { Jobs } from "./worker.ts";

/** How long requests get to finish once the server is told to stop. */
const GRACE_MS = 5_000;

export interface ServeOptions {
  readonly listen: string;
  readonly logLevel: string;
  /** Makes an operator's token on a ledger that has never had one. */
  readonly withFirstToken: boolean;
}

export interface Serving {
  readonly url: string;
  readonly isLoopback: boolean;
  /** The operator's token, on a ledger's first start. */
  readonly firstToken?: string;
  readonly close: () => Promise<void>;
}

/** Starts the API and the console. It holds no state that matters, so any number may share a ledger. */
export async function serve(config: Config, options: ServeOptions): Promise<Serving> {
  const address = parseAddress(options.listen);
  const log = pino(
    { level: options.logLevel, timestamp: stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    destination(2),
  );
  const ledger = await openLedger(config.ledger, log);
  const main = mainOf(config, ledger, log);
  const answer = getRequestListener(buildApp(main, log).get("/*", consolePages()).fetch);
  const server = createServer((request, response) => void answer(request, response));

  async function close(): Promise<void> {
    const impatience = setTimeout(() => server.closeAllConnections(), GRACE_MS);
    await new Promise((closed) => server.close(closed));
    clearTimeout(impatience);
    const upkeep = [...main.upkeep.values()].map((each) => each.stop());
    await Promise.all([...upkeep, main.worker.stop(), main.searches.stop()]);
    await ledger.close();
  }

  try {
    const url = await listenAt(server, address);
    // Only now: a start that fails must not use up the one link.
    const firstToken = options.withFirstToken && ledger.isMigrated ? await issueFirstToken(ledger) : undefined;
    return { url, isLoopback: isLoopback(new URL(url).hostname), firstToken, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** A ledger that awaits its migration is served all the same, so that a kill gets through. All else is refused. */
function openLedger(url: string, log: Logger): Promise<Ledger> {
  return Ledger.open(url, { create: true }).catch((error: unknown) => {
    if (!(error instanceof ShadowgateError) || error.code !== "ledger_too_old") throw error;
    log.warn(error.message);
    return Ledger.open(url, { asItIs: true });
  });
}

function mainOf(config: Config, ledger: Ledger, log: Logger): Main {
  const specs = [...config.agents.values()];
  const upkeep = specs.map((spec): [string, Upkeep] => [
    spec.name,
    new Upkeep(ledger, spec, (problem) => log.warn({ agent: spec.name }, problem)),
  ]);
  const searches = new Thread<Jobs>({ ledger: config.ledger });
  const worker = new Thread<Jobs>({ ledger: config.ledger, config: packConfig(config) });
  return {
    ...servicesOf(config.agents, ledger),
    worker,
    searches,
    search: (order) => searches.run("search", order),
    metrics: new Metrics(ledger, specs),
    upkeep: new Map(upkeep),
  };
}
