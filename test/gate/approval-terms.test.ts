import { expect, it } from "vitest";
import { answer, listApprovals } from "../../src/operations/approvals.ts";
import { onBothLedgers } from "../support/ledgers.ts";
import { ANN, failure, liveWith } from "./live-support.ts";

onBothLedgers("what was approved", (newLedger) => {
  async function setUp(pay) {
    const { agent, ledger, tool, done } = await liveWith(await newLedger(), { pay });
    const waiting = () => listApprovals(ledger, "support", 10);
    const reply = async (approved = true) => answer(ledger, "support", (await waiting())[0].id, approved, ANN);
    const deliver = (context, args: object = { order: "A17" }) =>
      agent.runCase({ id: "T-1", context }, () => tool("pay")(args));
    return { agent, ledger, done, waiting, reply, deliver };
  }

  it.for([
    ["the exposure", { approve: "true", exposure: "context.total" }],
    ["what the rule reads", { approve: "context.total > 100" }],
    ["the recipient", { effect: "contact", recipient: "string(context.total)" }],
  ])("is asked again when %s has changed, and then runs once", async ([, pay]) => {
    const { done, waiting, reply, deliver } = await setUp(pay);
    await deliver({ total: 400, seen: 1 });
    await reply();
    expect(await deliver({ total: 9000, seen: 2 })).toMatchObject({ status: "awaiting_approval" });
    expect([done.length, (await waiting()).length]).toEqual([0, 1]);
    await reply();
    expect(await deliver({ total: 9000, seen: 3 })).toMatchObject({ status: "completed" });
    expect(done).toHaveLength(1);
  });

  it("cannot be a request that has been overtaken", async () => {
    const { ledger, waiting, deliver } = await setUp({ approve: "true", exposure: "context.total" });
    await deliver({ total: 400 });
    const [{ id }] = await waiting();
    await deliver({ total: 9000 });
    expect(await waiting()).toMatchObject([{ exposure: 9000 }]);
    await expect(answer(ledger, "support", id, true, ANN)).rejects.toThrow("has since changed");
  });

  it("leaves no request open once the call needs none", async () => {
    const { waiting, deliver } = await setUp({ approve: "context.total > 100" });
    await deliver({ total: 400 });
    expect([(await deliver({ total: 50 })).status, await waiting()]).toEqual(["completed", []]);
  });

  it("stays rejected in another spelling, and in a context that would not ask", async () => {
    const { done, reply, deliver } = await setUp({ approve: "context.total > 100" });
    await deliver({ total: 400 });
    await reply(false);
    expect((await failure(deliver({ total: 50 }, { order: "A17", note: null }))).code).toBe("rejected");
    expect(done).toEqual([]);
  });

  it("is not a call that differs where the comparison does not look", async () => {
    const { done, reply, deliver } = await setUp({ approve: "true", compare: { ignore: ["memo"] } });
    await deliver({}, { memo: "rent" });
    await reply();
    expect([(await deliver({}, { memo: "other" })).status, done]).toEqual(["awaiting_approval", []]);
  });

  it("is what the body gets, with its redacted values and dates, though the schema has computed others", async () => {
    const { agent, done, reply } = await setUp({ approve: "true", redact: ["card"] });
    const sent = { card: "4242-0001" };
    const body = (args) => done.push(args);
    const deliver = (at, more) =>
      agent.runCase({ id: "T-1" }, () => agent.invoke({ tool: "pay", sent, args: { ...sent, at, ...more }, body }));
    await deliver(new Date(1), {});
    await reply();
    await deliver(new Date(2), { note: null });
    expect(done).toEqual([{ card: "4242-0001", at: new Date(1) }]);
  });
});
