import { expect, test } from "vitest";
import { answer, listApprovals } from "../../src/operations/approvals.ts";
import { readControl } from "../../src/operations/control.ts";
import { kill, resume } from "../../src/operations/kill.ts";
import { shadowgate } from "../support/cli.ts";
import { OWNER } from "../support/gate.ts";
import { onEveryLedger } from "../support/ledgers.ts";
import { scratch } from "../support/scratch.ts";
import { goLive, tickets, useWorkers, type Worker, work } from "./support.ts";

const REFUND_RATE = { name: "refund-rate", tools: ["issue_refund"], window: 8, above: 0.8 };
/** A ticket's run is open and its order is looked up. Its next step is the claim. */
const BEFORE_THE_CLAIM = "before transaction 3";

const workers = useWorkers(8);

async function fleetOn(url: string, settings = {}) {
  const live = await goLive(url, settings);
  await Promise.all(workers.map(live.enlist));
  return live;
}

async function race(queueOf: (index: number) => any[]) {
  return (await Promise.all(workers.map((worker, index) => work(worker, queueOf(index))))).flat();
}

/** Brings every process to the brink of a claim. The result lets them all go at once. */
async function lineUp(ticketOf: (index: number) => { id: string }) {
  const paused = await race((index) => [{ ...ticketOf(index), pauseAt: BEFORE_THE_CLAIM }]);
  expect(paused).toMatchObject(workers.map(() => ({ paused: BEFORE_THE_CLAIM })));
  const goOn = async (worker: Worker, id: string) => ({ ...(await worker.goOn(id)), case: id });
  return () => Promise.all(workers.map((worker, index) => goOn(worker, ticketOf(index).id)));
}

onEveryLedger("an agent that only refunds", (newLedger) => {
  test("makes seven payments and trips on the eighth, across a restart", async () => {
    const { start, paid, ledger, endState } = await goLive(await newLedger(), { tripwires: [REFUND_RATE] });
    const queue = tickets(10);
    const [first, second] = await Promise.all([start(), start()]);
    const told = await work(first, queue.slice(0, 4));
    await first.kill();
    told.push(...(await work(second, queue.slice(4))));

    expect(paid()).toEqual(queue.slice(0, 7).map(({ id }) => id));
    expect(told.map(({ handledBy }) => handledBy)).toEqual([...Array(7).fill("agent"), ...Array(3).fill("people")]);
    expect((await readControl(ledger, "support")).kill).toMatchObject({ tripwire: "refund-rate" });
    expect([...(await endState(told)).handedBack]).toEqual(["T-8"]);
  });

  test("makes seven payments when eight processes claim at once", async () => {
    const { paid, ledger, endState } = await fleetOn(await newLedger(), { tripwires: [REFUND_RATE] });
    const go = await lineUp((index) => ({ id: `T-${index}` }));
    const told = [...(await go()), ...(await race((index) => tickets(2, `later-${index}`)))];

    expect(paid()).toHaveLength(7);
    expect((await readControl(ledger, "support")).kills).toMatchObject([{ tripwire: "refund-rate" }]);
    expect((await endState(told)).handedBack.size).toBe(1);
  });
});

onEveryLedger("eight processes", (newLedger) => {
  test("racing over the same cases pay each once, and hand none back", async () => {
    const { paid, endState } = await fleetOn(await newLedger());
    const queue = tickets(20);
    const go = await lineUp(() => ({ id: "all at once" }));
    const told = [...(await go()), ...(await race(() => queue))];

    expect(new Set(paid())).toEqual(new Set(["all at once", ...queue.map(({ id }) => id)]));
    expect(told.filter(({ error }) => error && error !== "in_progress")).toEqual([]);
    expect((await endState(told)).handedBack.size).toBe(0);
  });

  test("refund one order once, though each has it in another case", async () => {
    const { paid, endState } = await fleetOn(await newLedger());
    const told = await (await lineUp((index) => ({ id: `T-${index}`, order: "A17" })))();

    expect(paid()).toHaveLength(1);
    expect((await endState(told)).handedBack.size).toBe(7);
  });

  test("never exceed a total", async () => {
    const total = { name: "payout", tools: ["issue_refund"], total: 500, per: "24h" };
    const { paid, endState } = await fleetOn(await newLedger(), { tripwires: [total] });
    const told = await race(() => tickets(9));
    const go = await lineUp((index) => ({ id: `last-${index}` }));
    told.push(...(await go()), ...(await race(() => tickets(3, "later"))));

    expect(paid()).toHaveLength(Math.floor(500 / 40));
    expect((await endState(told)).handedBack.size).toBe(5);
  });

  test("use one approval once", async () => {
    const { paid, ledger, endState } = await fleetOn(await newLedger());
    const large = () => ({ id: "T-1", amount: 400 });
    await (await lineUp(large))();
    const requests = await listApprovals(ledger, "support", 10);
    expect(requests).toHaveLength(1);
    expect(paid()).toEqual([]);

    await answer(ledger, "support", requests[0].id, true, { by: "dana" });
    const told = await (await lineUp(large))();
    expect(paid()).toEqual(["T-1"]);
    expect((await endState(told)).handedBack.size).toBe(0);
  });

  test("make no claim once `shadowgate kill` has returned, though their runs were open", async () => {
    const url = await newLedger();
    const { paid, endState } = await fleetOn(url);
    const go = await lineUp((index) => ({ id: `T-${index}` }));
    expect(await shadowgate(["kill", "--ledger", url], { cwd: scratch() })).toMatchObject({ code: 0 });
    const told = await go();

    expect(paid()).toEqual([]);
    expect(told).toMatchObject(workers.map(() => ({ status: "handed_back", handledBy: "people" })));
    expect((await endState(told)).handedBack.size).toBe(8);
  });

  test("order no claim after a kill that races with them", async () => {
    const { ledger, endState } = await fleetOn(await newLedger());
    const told: object[] = [];
    for (let round = 0; round < 6; round += 1) {
      const go = await lineUp((index) => ({ id: `T-${round}-${index}` }));
      const [answers] = await Promise.all([go(), kill(ledger, "support", { by: "dana" })]);
      told.push(...answers);
      await resume(ledger, "support", { by: "dana", key: OWNER.privateKey });
    }

    const { kills } = await readControl(ledger, "support");
    const claims = [...(await endState(told)).live.values()].flatMap((run) => run.claims);
    const killOf = (claim) => kills[Number(claim.case.split("-")[1])];
    expect(told).toHaveLength(48);
    expect(claims.filter((claim) => claim.at > killOf(claim).at)).toEqual([]);
  });
});

onEveryLedger("a customer's limit", (newLedger) => {
  // An order's id is its customer's, a slash and a number.
  const limits = [{ name: "each", tools: ["issue_refund"], by: 'args.order_id.split("/")[0]', total: 200, per: "30d" }];
  const ordersOf = (customer: string, count: number, from = 0) =>
    Array.from({ length: count }, (_, index) => ({ id: `${customer}/${from + index}` }));
  const paidTo = (paid: string[], customer: string) => paid.filter((id) => id.startsWith(`${customer}/`)).length;

  test("holds when eight processes claim at once, round after round", async () => {
    const { paid, ledger } = await fleetOn(await newLedger(), { limits });
    for (const customer of ["A", "B", "C"]) {
      const told = await (await lineUp((index) => ordersOf(customer, 1, index)[0]))();
      expect(paidTo(paid(), customer)).toBe(5);
      expect(told.filter(({ error }) => error === "over_limit")).toHaveLength(3);
    }
    expect((await readControl(ledger, "support")).kill).toBeUndefined();
  });

  test("does not hold other customers up, even while its own payments are in flight", async () => {
    const { paid } = await fleetOn(await newLedger(), { limits });
    const open = ordersOf("A", 5);
    for (const [index, ticket] of open.entries()) await workers[index].handle({ ...ticket, pauseAt: "before paying" });
    await race((index) => [...ordersOf("A", 1, 10 + index), ...ordersOf(`other-${index}`, 3)]);
    expect([paid().length, paidTo(paid(), "A")]).toEqual([24, 0]);
    await Promise.all(open.map(({ id }, index) => workers[index].goOn(id)));
    expect(paidTo(paid(), "A")).toBe(5);
  });
});
