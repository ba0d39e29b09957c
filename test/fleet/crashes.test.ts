import { expect, test } from "vitest";
import { answer, listApprovals } from "../../src/operations/approvals.ts";
import { onEveryLedger } from "../support/ledgers.ts";
import { goLive, work } from "./support.ts";

/** A small refund, and a large one that a person has approved. Each is delivered again after the crash, or never. */
const KINDS = [40, 400].flatMap((amount) => [true, false].map((isRedelivered) => ({ amount, isRedelivered })));

onEveryLedger("a kill -9", (newLedger) => {
  test("at every step of an action loses no claim, repeats no payment and leaves no case without a handler", async () => {
    const { start, ledger, paid, endState } = await goLive(await newLedger());
    const [survivor, victim] = await Promise.all([start(), start()]);
    const { points } = await survivor.handle({ id: "unharmed" });
    const isInside = (point: string) => point.startsWith("inside");
    const crashes = points.flatMap((point) =>
      (isInside(point) ? KINDS.slice(0, 1) : KINDS).map((kind, index) => ({
        ...kind,
        point,
        id: `${point} #${index}`,
      })),
    );

    await work(
      survivor,
      crashes.filter(({ amount }) => amount === 400),
    );
    for (const { id } of await listApprovals(ledger, "support", 100))
      await answer(ledger, "support", id, true, { by: "dana" });

    // Between transactions no lock is held, so one process can stand at all those points when it is killed.
    for (const crash of crashes.filter(({ point }) => !isInside(point)))
      expect(await victim.handle({ ...crash, pauseAt: crash.point })).toEqual({ paused: crash.point });
    await victim.kill();
    await Promise.all(
      crashes
        .filter(({ point }) => isInside(point))
        .map(async (crash) => {
          expect(await (await start()).handle({ ...crash, dieAt: crash.point })).toEqual({ died: "SIGKILL" });
        }),
    );

    const redelivered = crashes.filter(({ isRedelivered }) => isRedelivered);
    const state = await endState(await work(survivor, [...redelivered, ...redelivered]));

    const paying = points.indexOf("after paying");
    const [claimed, settled] = [paying - 2, paying + 3];
    expect([points[claimed], points[settled]]).toEqual(["after transaction 3", "after transaction 4"]);
    for (const { id, point, amount, isRedelivered } of crashes) {
      const at = points.indexOf(point);
      const isInDoubt = at >= claimed && at < settled;
      const isFinished = at === points.length - 1 || (isRedelivered && !isInDoubt);
      const wasTaken = at >= points.indexOf("after transaction 1") || amount === 400;
      expect({
        id,
        paid: paid().includes(id),
        unknown: state.live.get(id)?.claims.some((claim) => state.unknown.has(claim.id)) ?? false,
        handedBack: state.handedBack.has(id),
      }).toEqual({ id, paid: at >= paying || isFinished, unknown: isInDoubt, handedBack: wasTaken && !isFinished });
    }
  });
});
