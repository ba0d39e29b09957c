import { parentPort, workerData } from "node:worker_threads";
import { canonical } from "../../base/digest.ts";
import { ShadowgateError } from "../../base/errors.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { Ledger } from "../../ledger/ledger.ts";
import type { ActionPage } from "../schemas/records.ts";
import { type Search, search } from "./search.ts";
import { type Snapshot, takeSnapshot } from "./snapshot.ts";
import type { Order, Reply, Setting } from "./thread.ts";

const setting = workerData as Setting;
// A compiled config cannot cross between threads, so this one reads the file for itself.
const config = setting.file ? (await import("../../config/load.ts")).loadConfig(setting.file) : undefined;
const ledger = await Ledger.open(setting.ledger);

interface SnapshotOrder extends Pick<AgentSpec, "digests"> {
  readonly agent: string;
  readonly release: string;
}

const JOBS = {
  search: (input: Search): Promise<ActionPage> => search(ledger, input),
  async snapshot({ agent, release, digests }: SnapshotOrder): Promise<Snapshot> {
    const spec = config?.agents.get(agent);
    if (spec && canonical(spec.digests) === canonical(digests)) return takeSnapshot(ledger, spec, release);
    throw new ShadowgateError("invalid_config", "the config has changed since the server started: restart it");
  },
};

export type Jobs = typeof JOBS;

async function reply({ id, job, input }: Order): Promise<Reply> {
  try {
    return { id, value: await JOBS[job](input as never) };
  } catch (error) {
    return { id, failure: { error: error as Error, code: error instanceof ShadowgateError ? error.code : undefined } };
  }
}

parentPort?.on("message", (order: Order) => void reply(order).then((answer) => parentPort?.postMessage(answer)));
