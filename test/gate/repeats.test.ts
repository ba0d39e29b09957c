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

  it("cannot be told where a call has no value for its target, so that call is blocked", async () => {
    const { agent, tool, done } = await liveWith(await newLedger(), { pay: { target: ["orderId"] } });
    const { value } = await agent.runCase({ id: "T-1" }, () => failure(tool("pay")({ order_id: "A17" })));
    expect(value.verdict).toMatchObject({ code: "invalid_args", reason: expect.stringContaining("`orderId`") });
    expect(done).toEqual([]);
  });
});

onBothLedgers("a call's id", (newLedger) => {
  const setUp = async () => {
    const { agent, tool, done } = await liveWith(await newLedger(), { set: { once_per: "call" } });
    const deliver = (turn, ...calls) =>
      agent.runCase({ id: "T-1", turn }, async () => {
        for (const [to, callId] of calls) await tool("set")({ to }, { callId });
      });
    return { agent, deliver, done, written: () => done.map(({ to }) => to) };
  };

  it("names only its latest call where a provider reuses it, and a redelivery repeats none", async () => {
    const { deliver, written } = await setUp();
    const calls = ["locked", "open", "locked", "locked"].map((to) => [to, "call_0"]);
    await deliver("1", ...calls);
    await deliver("1", ...calls);
    expect(written()).toEqual(["locked", "open", "locked"]);
  });

  it("is told apart by its step, and is a retry at the same step whatever came between", async () => {
    const { agent, done } = await setUp();
    await agent.runCase({ id: "T-1" }, async () => {
      for (const step of [undefined, "1", undefined, "1"])
        await agent.invoke({ tool: "set", args: {}, callId: "call_0", step, body: () => done.push(step) });
    });
    expect(done).toEqual([undefined, "1"]);
  });

  it("names a new call where a second loop reuses both it and its step", async () => {
    const { agent, done, written } = await setUp();
    await agent.runCase({ id: "T-1" }, async () => {
      for (const to of ["locked", "open", "locked"])
        await agent.invoke({ tool: "set", args: { to }, callId: "call_0", step: "0", body: (args) => done.push(args) });
    });
    expect(written()).toEqual(["locked", "open", "locked"]);
  });

  it("may be new when a named turn is delivered again, and is a new call in a new turn", async () => {
    const { deliver, written } = await setUp();
    await deliver("1", ["locked", "a"], ["locked", "b"]);
    await deliver("1", ["locked", "c"], ["locked"]);
    expect(written()).toHaveLength(2);
    await deliver("2", ["locked", "a"]);
    expect(written()).toHaveLength(3);
  });
});

onBothLedgers("a tool's body", (newLedger) => {
  it("gets what was judged, from a getter that changes its answer, with dates as dates", async () => {
    const { agent, tool, done } = await liveWith(await newLedger(), { pay: { allow: "args.line.amount <= 100" } });
    let reads = 0;
    const line = {
      on: [new Date(0)],
      get amount() {
        return reads++ === 0 ? 5 : 9999;
      },
    };
    await agent.runCase({ id: "T-1" }, () => tool("pay")({ line }));
    expect(done).toEqual([{ line: { on: [new Date(0)], amount: 5 } }]);
  });

  it("runs on text that was cut inside a character, wherever that text is", async () => {
    const { agent, tool, done } = await liveWith(await newLedger(), { pay: {} });
    const cut = { text: "sad \u{1F622}".slice(0, -1) };
    const run = await agent.runCase({ id: "T-1", input: cut, context: cut }, () => tool("pay")(cut));
    await agent.recordDecision("T-2", [{ tool: "pay", args: cut }]);
    expect([run.status, done]).toEqual(["completed", [{ text: "sad \uFFFD" }]]);
  });

  it("is not run again for a value that its schema computes afresh", async () => {
    const { agent, done } = await liveWith(await newLedger(), { pay: {} });
    const sent = { amount: 5 };
    const pay = (key, callId) =>
      agent.invoke({ tool: "pay", sent, args: { ...sent, key }, callId, body: (args) => done.push(args) });
    await agent.runCase({ id: "T-1" }, () => pay("k1", "a"));
    const { value } = await agent.runCase({ id: "T-1" }, async () => [
      await pay("k2", "a"),
      (await failure(pay("k3", "b"))).code,
    ]);
    expect([value, done]).toEqual([[1, "duplicate"], [{ amount: 5, key: "k1" }]]);
  });
});
