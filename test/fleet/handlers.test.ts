import { once } from "node:events";
import { expect, test } from "vitest";
import type { RunContext } from "../../src/index.ts";
import { answer, listApprovals } from "../../src/operations/approvals.ts";
import { listHandBacks } from "../../src/operations/hand-backs.ts";
import { kill } from "../../src/operations/kill.ts";
import { adjustableClock } from "../support/fleet/clock.js";
import { onEveryLedger } from "../support/ledgers.ts";
import { goLive } from "./support.ts";

const DANA = { by: "dana" };

async function liveCase(url: string) {
  const { agent, ledger } = await goLive(url);
  const advance = adjustableClock(ledger);
  const refund = agent.tool("issue_refund", (args: object) => args);
  const turn = (name: number, work: (run: RunContext) => unknown = () => undefined) =>
    agent.runCase({ id: "T-1", turn: name }, work);
  return {
    ledger,
    turn,
    refund: (amount: number) => () => refund({ order_id: "A17", amount }),
    /** Runs a turn as far as `work` goes, and never ends it. */
    crash: (name: number, work = (): unknown => undefined) =>
      new Promise<void>((crashed) => {
        void turn(name, async () => {
          await work();
          await new Promise(() => crashed());
        });
      }),
    handedBackAnHourLater: async () => {
      advance(3_600_000);
      return (await listHandBacks(ledger, "support", 10)).map(({ cause }) => cause);
    },
  };
}

onEveryLedger("a live case", (newLedger) => {
  test("is handed back if one turn crashes, though another completes", async () => {
    const { turn, crash, handedBackAnHourLater } = await liveCase(await newLedger());
    await turn(1, () => crash(2));
    expect(await handedBackAnHourLater()).toEqual(["lease_expired"]);
  });

  test("stays with the agent once the crashed turn has been delivered again", async () => {
    const { turn, crash, handedBackAnHourLater } = await liveCase(await newLedger());
    await crash(1);
    await turn(2);
    await turn(1);
    expect(await handedBackAnHourLater()).toEqual([]);
  });

  test("stays with the agent when a redelivery pays and crashes, and the next one completes", async () => {
    const { turn, crash, refund, handedBackAnHourLater } = await liveCase(await newLedger());
    await turn(1);
    await crash(1, refund(40));
    expect(await turn(1, refund(40))).toMatchObject({ status: "completed", handledBy: "agent" });
    expect(await handedBackAnHourLater()).toEqual([]);
  });

  test("is not handed back by a kill for a turn that ended while another waited for approval", async () => {
    const { ledger, turn, refund, handedBackAnHourLater } = await liveCase(await newLedger());
    await turn(1, refund(400));
    await turn(2);
    const [request] = await listApprovals(ledger, "support", 1);
    await answer(ledger, "support", request.id, true, DANA);
    await turn(1, refund(400));
    await kill(ledger, "support", DANA);

    expect(await turn(2)).toMatchObject({ status: "completed", handledBy: "agent" });
    expect(await handedBackAnHourLater()).toEqual([]);
  });

  test("is handed back when the agent heeds the kill's signal by returning early", async () => {
    const { ledger, turn, handedBackAnHourLater } = await liveCase(await newLedger());
    const run = await turn(1, ({ signal }) => Promise.all([once(signal, "abort"), kill(ledger, "support", DANA)]));

    expect(run).toMatchObject({ status: "handed_back", handledBy: "people" });
    expect(await handedBackAnHourLater()).toEqual(["killed"]);
  });
});
