import { expect, it } from "vitest";
import { answer, listApprovals } from "../../src/operations/approvals.ts";
import { listHandBacks } from "../../src/operations/hand-backs.ts";
import { kill } from "../../src/operations/kill.ts";
import { onBothLedgers } from "../support/ledgers.ts";
import { A17, ANN, BIG, failure, liveSupport } from "./live-support.ts";

const queue = (ledger) => listHandBacks(ledger, "support", 10);

onBothLedgers("the call that a hand-back gives as blocked", (newLedger) => {
  it("names its tripwire, and not the calls that were refused before or after", async () => {
    const tripwires = [{ name: "cap", tools: ["issue_refund"], total: 50, per: "1h" }];
    const { agent, ledger, refund, tool } = await liveSupport(await newLedger(), { tripwires });
    await agent.runCase({ id: "T-1" }, async () => {
      await failure(tool("unlisted")({}));
      for (const order_id of ["A1", "A2", "A3"]) await failure(refund({ order_id, amount: 40 }));
    });
    expect(await queue(ledger)).toMatchObject([
      {
        cause: "tripwire",
        blocked: { rule: "cap", args: { order_id: "A2" }, reason: expect.stringContaining("50") },
        actions: [{ args: { order_id: "A1" } }],
      },
    ]);
  });

  it("says who rejected it, where the agent let the refusal out", async () => {
    const { agent, ledger, refund } = await liveSupport(await newLedger());
    const deliver = () => agent.runCase({ id: "T-1" }, () => refund(BIG));
    await deliver();
    await answer(ledger, "support", (await listApprovals(ledger, "support", 1))[0].id, false, ANN);
    await expect(deliver()).rejects.toMatchObject({ code: "rejected" });
    expect(await queue(ledger)).toMatchObject([
      { cause: "errored", blocked: { code: "rejected", reason: "ann rejected it" }, actions: [] },
    ]);
  });

  it("is the one whose refusal was let out, wrapped or not, among several to one tool", async () => {
    const { agent, ledger, tool } = await liveSupport(await newLedger());
    const call = (n) => tool("unlisted")({ n });
    const wrapped = async () => {
      const [, cause] = await Promise.all([1, 2, 3].map((n) => failure(call(n))));
      throw new Error("the step failed", { cause });
    };
    await failure(agent.runCase({ id: "T-1" }, () => Promise.all([call(1), call(2)])));
    await failure(agent.runCase({ id: "T-2" }, wrapped));
    const given = (await queue(ledger)).map((handBack) => [handBack.case, handBack.blocked?.args]);
    expect(Object.fromEntries(given)).toEqual({ "T-1": { n: 1 }, "T-2": { n: 2 } });
  });

  it("is absent where the agent got past a refusal, and failed for a reason of its own", async () => {
    const { agent, ledger, tool } = await liveSupport(await newLedger());
    const work = () =>
      failure(tool("unlisted")({})).then(({ message }) => Promise.reject(new Error(`model down after: ${message}`)));
    await expect(agent.runCase({ id: "T-1" }, work)).rejects.toThrow("model down");
    expect(await queue(ledger)).toMatchObject([{ cause: "errored", blocked: undefined }]);
  });

  it("is absent where a refusal is only one of several failures that came out together", async () => {
    const { agent, ledger, tool } = await liveSupport(await newLedger());
    const work = () => Promise.any([tool("unlisted")({}), Promise.reject(new Error("model down"))]);
    await expect(agent.runCase({ id: "T-1" }, work)).rejects.toThrow(AggregateError);
    expect(await queue(ledger)).toMatchObject([{ cause: "errored", blocked: undefined }]);
  });

  it("says who killed the agent", async () => {
    const { agent, ledger, refund } = await liveSupport(await newLedger());
    await agent.runCase({ id: "T-1" }, () => kill(ledger, "support", ANN).then(() => refund(A17)));
    expect(await queue(ledger)).toMatchObject([{ blocked: { reason: "`support` was killed by ann" } }]);
  });
});
