import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { audit } from "../support/fleet/audit.js";
import { readPayments, supportConfig } from "../support/fleet/desk.js";
import { startWorker } from "../support/fleet/process.js";
import { openSupport, signOff } from "../support/gate.ts";
import { scratch } from "../support/scratch.ts";

export type Worker = ReturnType<typeof startWorker>;

/** Processes that the tests of a file share, since starting one costs more than most tests. */
export function useWorkers(count: number) {
  const workers: Worker[] = [];
  beforeAll(() => {
    workers.push(...Array.from({ length: count }, startWorker));
  });
  afterAll(() => Promise.all(workers.map((worker) => worker.kill())));
  return workers;
}

/** The refund agent, signed off at 100% on an empty ledger. */
export async function goLive(url: string, settings = {}) {
  const support = supportConfig(settings);
  const payments = join(scratch(), "payments.jsonl");
  const { ledger, agent } = await openSupport(support, url);
  // The first run of a release also records it. After this one, every ticket takes the same steps.
  await agent.runCase({ id: "in shadow" }, () => undefined);
  await signOff(ledger, agent);

  async function enlist(worker: Worker) {
    expect(await worker.open({ url, support, payments })).toEqual({});
    return worker;
  }

  return {
    ledger,
    agent,
    enlist,
    /** A new process, which ends with the test. */
    start: () => {
      const worker = startWorker();
      onTestFinished(async () => {
        await worker.kill();
      });
      return enlist(worker);
    },
    paid: () => readPayments(payments).map((payment) => payment.case),
    /** The end state, once every lease has run out. It fails the test if a promise was broken. */
    endState: async (told: object[] = []) => {
      const state = await audit(url, payments, told);
      expect(Object.entries<string[]>(state.broken).filter(([, cases]) => cases.length > 0)).toEqual([]);
      return state;
    },
  };
}

export function tickets(count: number, prefix = "T") {
  return Array.from({ length: count }, (_, index) => ({ id: `${prefix}-${index + 1}` }));
}

/** Gives a worker tickets one after another, and its answers. */
export async function work(worker: Worker, queue: { id: string }[]) {
  const told: any[] = [];
  for (const ticket of queue) told.push({ ...(await worker.handle(ticket)), case: ticket.id });
  return told;
}
