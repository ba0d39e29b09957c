import { renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { runsOf } from "../support/gate.ts";
import { hasPostgres, usePostgres } from "../support/postgres.ts";
import { scratch } from "../support/scratch.ts";
import { goLive, tickets, useWorkers, work } from "./support.ts";

const BEFORE_THE_CLAIM = "before transaction 3";

const workers = useWorkers(3);

async function expectNothingToAct(url: string, { stop, start }: { stop: () => void; start: () => void }) {
  const { enlist, paid, endState } = await goLive(url);
  const worker = await enlist(workers[0]);
  await worker.handle({ id: "open", pauseAt: BEFORE_THE_CLAIM });

  stop();
  const told = [await worker.goOn("open"), await worker.handle({ id: "new" })];
  start();
  expect(told).toMatchObject([{ error: "ledger_unavailable" }, { error: "ledger_unavailable" }]);
  expect(paid()).toEqual([]);

  expect(await worker.handle({ id: "new" })).toMatchObject({ status: "completed", handledBy: "agent" });
  expect([...(await endState()).handedBack]).toEqual(["open"]);
}

test("with the SQLite file gone, nothing acts", async () => {
  const file = join(scratch(), "ledger.db");
  await expectNothingToAct(file, {
    stop: () => renameSync(file, `${file}.moved`),
    start: () => renameSync(`${file}.moved`, file),
  });
});

describe.skipIf(!hasPostgres)("PostgreSQL", () => {
  // The log is written as seldom as it can be, so that a crash really loses the commits that did not wait for it.
  const postgres = usePostgres({ wal_writer_delay: "10s" });
  const restart = () => {
    postgres.stop();
    postgres.start();
  };

  test("while it is down, nothing acts", async () => expectNothingToAct(await postgres.database(), postgres));

  test("crashing under load loses no claim, repeats no payment and leaves no case without a handler", async () => {
    const { enlist, paid, endState } = await goLive(await postgres.database());
    await Promise.all(workers.map(enlist));
    const told: any[] = [];
    let next = 0;
    let isLoaded = true;
    // Each case goes to two lanes, and the lanes keep every process busy while this one waits for the server.
    const lanes = [...workers, ...workers, ...workers].map(async (worker) => {
      while (isLoaded) told.push(...(await work(worker, [{ id: `T-${next++ >> 1}` }])));
    });
    const morePayments = async () => {
      const target = paid().length + 15;
      await vi.waitUntil(() => paid().length >= target, { timeout: 100_000 });
    };
    for (let crashes = 0; crashes < 3; crashes += 1) await morePayments().then(restart);
    await morePayments();
    isLoaded = false;
    await Promise.all(lanes);

    const cutOff = told.filter(({ error }) => error === "ledger_unavailable").map((answer) => ({ id: answer.case }));
    told.push(...(await work(workers[0], cutOff)));
    expect(cutOff).not.toEqual([]);
    expect(
      told.filter(({ error, died }) => died || !/^(undefined|in_progress|ledger_unavailable)$/.test(error)),
    ).toEqual([]);
    await endState(told);
  });

  test("crashing while a payment is made leaves it unknown, and it is not sent again", async () => {
    const { enlist, paid, endState } = await goLive(await postgres.database());
    const worker = await enlist(workers[0]);
    await worker.handle({ id: "T-1", pauseAt: "after paying" });
    postgres.stop();
    const answer = await worker.goOn("T-1");
    postgres.start();
    const told = await work(worker, tickets(1));

    expect([answer, ...told]).toMatchObject([{ error: "ledger_unavailable" }, { error: "in_progress" }]);
    expect(paid()).toEqual(["T-1"]);
    const { unknown, handedBack } = await endState(told);
    expect([unknown.size, handedBack.size]).toEqual([1, 1]);
  });

  test("crashing during a read does not let that read's ending be taken for a payment's", async () => {
    const { agent, ledger } = await goLive(await postgres.database());
    let payments = 0;
    let endRead = () => {};
    let read: Promise<unknown> | undefined;
    const refund = agent.tool("issue_refund", async () => {
      payments += 1;
      endRead();
      await read;
      return "paid";
    });

    await agent.runCase({ id: "T-1" }, async () => {
      await new Promise<void>((begun) => {
        read = agent.tool("lookup_order", () => {
          begun();
          return new Promise((resolve) => (endRead = () => resolve("found")));
        })();
      });
      restart();
      // The first try may meet a connection that the crash has closed.
      await vi.waitFor(() => refund({ order_id: "A17", amount: 40 }), { timeout: 100_000, interval: 1 });
    });

    const [, { actions }] = await vi.waitFor(() => runsOf(ledger, agent), { timeout: 100_000 });
    expect(payments).toBe(1);
    expect(actions.filter(({ claim }) => claim)).toMatchObject([{ state: "succeeded", result: "paid" }]);
  });
});
