import { expect, it } from "vitest";
import { onBothLedgers } from "../support/ledgers.ts";
import { failure, liveWith } from "./live-support.ts";

const COMPARE = { ignore: ["memo"], unordered: ["items"], tolerance: { amount: 0.01 } };
const FIRST = { name: "Zo\u00eb", order: 17, amount: 40, items: ["x", "y"], memo: "a", at: "2030-01-31T12:00:00Z" };
const RESPELLINGS = [
  { note: null },
  { name: "Zoe\u0308" },
  { order: "17" },
  { amount: 40.01 },
  { items: ["y", "x"] },
  { memo: "in other words" },
  { at: "2030-01-31T13:00:00+01:00" },
];

onBothLedgers("a repeat", (newLedger) => {
  it("is not sent after a timeout, however it is spelled, while another call is", async () => {
    const { agent } = await liveWith(await newLedger(), { pay: { compare: COMPARE } });
    const sent: unknown[] = [];
    const pay = agent.tool("pay", (args) => Promise.reject(new Error(`timeout ${sent.push(args)}`)));
    const other = { ...FIRST, amount: 41 };
    const { value } = await agent.runCase({ id: "T-1" }, async () => {
      const codes: unknown[] = [];
      for (const change of [{}, ...RESPELLINGS, other]) codes.push((await failure(pay({ ...FIRST, ...change }))).code);
      return codes;
    });
    expect(value).toEqual([undefined, ...RESPELLINGS.map(() => "duplicate"), undefined]);
    expect(sent).toEqual([FIRST, other]);
  });

  it.for([{}, { target: ["name", "order", "items", "at"] }])("is seen across cases with %j", async (config) => {
    const tools = { pay: { once_per: "target", compare: { ...COMPARE, tolerance: {} }, ...config } };
    const { agent, tool, done } = await liveWith(await newLedger(), tools);
    for (const [number, change] of [{}, ...RESPELLINGS.filter((each) => !each.amount)].entries())
      await agent.runCase({ id: `T-${number}` }, () => failure(tool("pay")({ ...FIRST, ...change })));
    expect(done).toEqual([FIRST]);
  });

  it.for(["case", "target"])("is seen beside a value that the schema computes, once per %s", async (once_per) => {
    const { agent, done } = await liveWith(await newLedger(), { pay: { compare: COMPARE, once_per } });
    const calls = [FIRST, { ...FIRST, memo: "again", items: ["y", "x"] }, { ...FIRST, amount: 41 }];
    for (const [key, sent] of calls.entries()) {
      const pay = () => agent.invoke({ tool: "pay", sent, args: { ...sent, key }, body: () => done.push(key) });
      await agent.runCase({ id: once_per === "case" ? "T-1" : `T-${key}`, turn: key }, () => failure(pay()));
    }
    expect(done).toEqual([0, 2]);
  });

  it("is not a message in other words, unless the first may not have been sent", async () => {
    const email = { effect: "contact", recipient: "args.to", recipients: ["*@example.com"] };
    const { agent } = await liveWith(await newLedger(), { email: { ...email, compare: { ignore: ["text"] } } });
    const sent: string[] = [];
    const send = agent.tool("email", ({ text }) => {
      if (sent.push(text) === 2) throw new Error("timeout");
    });
    await agent.runCase({ id: "T-1" }, async () => {
      for (const text of ["one", "one", "two", "two again"]) await failure(send({ to: "a@example.com", text }));
    });
    expect(sent).toEqual(["one", "two"]);
  });

  it("is a message that a second delivery of its turn words otherwise, and that is answered from the record", async () => {
    const email = { effect: "contact", recipient: "args.to", recipients: ["*@example.com"] };
    const { agent } = await liveWith(await newLedger(), { email: { ...email, compare: { prose: ["text"] } } });
    const sent: string[] = [];
    const send = agent.tool("email", ({ text }) => sent.push(text));
    const deliver = async (turn, ...texts) => {
      const receipts: unknown[] = [];
      await agent.runCase({ id: "T-1", turn }, async () => {
        for (const text of texts) receipts.push(await send({ to: "a@example.com", text }));
      });
      return receipts;
    };
    await deliver("1", "one", "two");
    expect(await deliver("1", "one, reworded", "two, reworded", "three")).toEqual([1, 2, 3]);
    await deliver("2", "four");
    expect(sent).toEqual(["one", "two", "three", "four"]);
  });

  it("cannot be told where a call has no value for its target, so that call is blocked", async () => {
    const { agent, tool, done } = await liveWith(await newLedger(), { pay: { target: ["orderId"] } });
    const { value } = await agent.runCase({ id: "T-1" }, () => failure(tool("pay")({ order_id: "A17" })));
    expect(value.verdict).toMatchObject({ code: "invalid_args", reason: expect.stringContaining("`orderId`") });
    expect(done).toEqual([]);
  });
});
