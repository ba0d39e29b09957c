import { parentPort, workerData } from "node:worker_threads";
import { ShadowgateError } from "../base/errors.ts";
import { unpackConfig } from "../config/load.ts";
import { Ledger } from "../ledger/ledger.ts";
import { answerRequest, type Incoming } from "./answer.ts";
import { type QueueOrder, queueOf } from "./reading/review.ts";
import { type Search, search } from "./reading/search.ts";
import { takeSnapshot } from "./reading/snapshot.ts";
import { servedAs, servicesOf } from "./services.ts";
import type { Order, Setting, ThreadReply } from "./thread.ts";

const setting = workerData as Setting;
const ledger = await Ledger.open(setting.ledger);
const services = servicesOf(setting.config ? unpackConfig(setting.config).agents : new Map(), ledger);

const JOBS = {
  answer: (request: Incoming) => answerRequest(services, request),
  queue: (order: QueueOrder) => queueOf(ledger, servedAs(services, order.agent).spec, order),
  search: (order: Search) => search(ledger, order),
  snapshot: ({ agent, release }: { readonly agent: string; readonly release: string }) =>
    takeSnapshot(ledger, servedAs(services, agent).spec, release),
};

export type Jobs = typeof JOBS;

async function reply({ id, job, input }: Order): Promise<ThreadReply> {
  try {
    return { id, value: await JOBS[job](input as never) };
  } catch (error) {
    const { code, verdict } = error instanceof ShadowgateError ? error : {};
    return { id, failure: { error: error as Error, code, verdict } };
  }
}

parentPort?.on("message", (order: Order) => void reply(order).then((answer) => parentPort?.postMessage(answer)));
