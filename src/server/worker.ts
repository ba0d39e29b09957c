import { parentPort, workerData } from "node:worker_threads";
import { ShadowgateError } from "../base/errors.ts";
import { loadConfig } from "../config/load.ts";
import { Ledger } from "../ledger/ledger.ts";
import { answerRequest, type Incoming } from "./answer.ts";
import { type QueueOrder, queueOf } from "./reading/review.ts";
import { type Search, search } from "./reading/search.ts";
import { takeSnapshot } from "./reading/snapshot.ts";
import { type Services, servedAs, servicesOf } from "./services.ts";
import { fingerprintOf, type Order, type Reply, type Setting } from "./thread.ts";

const setting = workerData as Setting;
const config = setting.config && loadConfig(setting.config.file);
const ledger = await Ledger.open(setting.ledger);
const own = config && fingerprintOf(config) === setting.config?.fingerprint ? servicesOf(config, ledger) : undefined;

/** A thread that starts late may find the file edited, and must not judge by other rules than the server's. */
function services(): Services {
  if (own) return own;
  throw new ShadowgateError("invalid_config", "the config has changed since the server started: restart it");
}

const JOBS = {
  answer: (request: Incoming) => answerRequest(services(), request),
  queue: (order: QueueOrder) => queueOf(ledger, servedAs(services(), order.agent).spec, order),
  search: (order: Search) => search(ledger, order),
  snapshot: ({ agent, release }: { readonly agent: string; readonly release: string }) =>
    takeSnapshot(ledger, servedAs(services(), agent).spec, release),
};

export type Jobs = typeof JOBS;

async function reply({ id, job, input }: Order): Promise<Reply> {
  try {
    return { id, value: await JOBS[job](input as never) };
  } catch (error) {
    const { code, verdict } = error instanceof ShadowgateError ? error : {};
    return { id, failure: { error: error as Error, code, verdict } };
  }
}

parentPort?.on("message", (order: Order) => void reply(order).then((answer) => parentPort?.postMessage(answer)));
