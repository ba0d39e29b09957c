import { parentPort, workerData } from "node:worker_threads";
import { ShadowgateError } from "../base/errors.ts";
import { unpackConfig } from "../config/load.ts";
import { Ledger } from "../ledger/ledger.ts";
import { answerRequest, type Incoming } from "./answer.ts";
import { type Search, search } from "./reading/search.ts";
import { servicesOf } from "./services.ts";
import type { Order, Setting, ThreadReply } from "./thread.ts";

const setting = workerData as Setting;
const ledger = await Ledger.open(setting.ledger);
const services = servicesOf(setting.config ? unpackConfig(setting.config).agents : new Map(), ledger);

const JOBS = {
  answer: (request: Incoming) => answerRequest(services, request),
  search: (order: Search) => search(ledger, order),
};

export type Jobs = typeof JOBS;

async function reply({ id, job, input }: Order<keyof Jobs>): Promise<ThreadReply> {
  try {
    return { id, value: await JOBS[job](input as never) };
  } catch (error) {
    const { code, verdict } = error instanceof ShadowgateError ? error : {};
    return { id, failure: { error: error as Error, code, verdict } };
  }
}

parentPort?.on(
  "message",
  (order: Order<keyof Jobs>) => void reply(order).then((answer) => parentPort?.postMessage(answer)),
);
