import { Readable } from "node:stream";
import { ToolMessage } from "@langchain/core/messages";
import { RunnableLambda } from "@langchain/core/runnables";
import { StructuredTool, tool } from "@langchain/core/tools";
import { Command, interrupt, MemorySaver } from "@langchain/langgraph";
import { createAgent, createMiddleware, toolRetryMiddleware, toolStrategy } from "langchain";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { gateMiddleware, gateTools, tokenCounter } from "../../src/adapters/langgraph/index.ts";
import { conformance } from "./conformance.ts";
import {
  driverFor,
  LEFT_TO_ITS_LEASE,
  lookup,
  ORDER,
  openDesk,
  REFUND,
  refund,
  SUPPORT,
  supportWith,
  THREE_REFUNDS,
} from "./desk.ts";
import { ScriptedModel } from "./langchain-model.mjs";
import { ASK, LOOPS, refundTool, THREAD, told, toolMessages } from "./langgraph.ts";

const WAKE = () => new Command({ resume: true });
const lookupTool = (body: any) => tool(body, { name: "lookup_order", description: "Looks up.", schema: ORDER });

describe.each(Object.entries(LOOPS))("%s", (name, loop) => {
  conformance(
    name,
    driverFor((agent, parts) => {
      const tools = gateTools(
        agent,
        parts.map(({ body, ...fields }) => tool(body, fields)),
      );
      return async (script, before) =>
        told(await loop({ agent, tools, model: new ScriptedModel(script, before) }).invoke(ASK));
    }),
  );

  async function open(
    script,
    { config = SUPPORT, tools = (desk) => [refundTool(desk.pay)], options, before, isLive = true }: any = {},
  ) {
    const desk = await openDesk(config);
    const { agent } = desk;
    const model = new ScriptedModel(script, (step) => before?.(step, desk));
    const graph = loop({
      agent,
      model,
      tools: gateTools(agent, tools(desk), options),
      checkpointer: new MemorySaver(),
    });
    if (isLive) await desk.goLive();
    const run = (input: any = ASK, thread = {}): Promise<any> =>
      agent.runCase({ id: "T-1" }, () => graph.invoke(input, { ...THREAD, ...thread }));
    return { ...desk, graph, run };
  }

  it("pays three parallel refunds once each, as each gets its own approval", async () => {
    const { run, answer, paid, waiting, recorded } = await open([THREE_REFUNDS]);
    const paused = await run();
    expect(paused.status).toBe("awaiting_approval");
    const requests = await waiting();
    expect(requests).toHaveLength(3);
    expect(paused.value.__interrupt__[0].value).toEqual({ approval: requests[0].id, ...THREE_REFUNDS[0] });

    const statuses = [];
    for (const [index, [order, by]] of Object.entries({ A2: "ana", A3: "ben", A1: "cy" }).entries()) {
      await answer(order, by);
      statuses.push((await run(WAKE())).status);
      expect(paid.slice(index)).toMatchObject([{ order_id: order }]);
    }
    expect(statuses).toEqual(["awaiting_approval", "awaiting_approval", "completed"]);
    const acted = (await recorded()).actions.filter(({ verdict }) => verdict === "allowed");
    expect(acted.map(({ args, approvedBy }) => `${args.amount} ${approvedBy}`)).toEqual([
      "500 ana",
      "600 ben",
      "400 cy",
    ]);
  });

  it("takes no resume value as an approval, and wakes on any kind of resume", async () => {
    const { run, answer, paid } = await open([[refund("A17", 400)]]);
    await run();
    const again = await run(new Command({ resume: { approved: true } }));
    expect((await run(new Command({ resume: { [again.value.__interrupt__[0].id]: "yes" } }))).status).toBe(
      "awaiting_approval",
    );
    expect(paid).toEqual([]);
    await answer("A17");
    expect(told((await run(null)).value)).toEqual(['{"id":"re_A17"}']);
  });

  it("pays once on two resumes at a time, and on a third", async () => {
    const { run, answer, paid, recorded } = await open([[refund("A17", 400)]]);
    await run();
    await answer("A17");
    await Promise.allSettled([run(WAKE()), run(WAKE())]);
    await run(WAKE());
    expect(paid).toHaveLength(1);
    expect((await recorded()).status).toBe("completed");
  });

  it("pays nothing after a kill during the pause, though the call was approved", async () => {
    const { run, answer, paid, kill } = await open([[refund("A17", 400)]]);
    await run();
    await answer("A17");
    await kill();
    expect(await run(WAKE())).toMatchObject({ status: "handed_back", handledBy: "people" });
    expect(paid).toEqual([]);
  });

  it("tells the model of a rejection, and goes on", async () => {
    const { run, answer } = await open([[refund("A17", 400)]]);
    await run();
    await answer("A17", "dana", false);
    const { status, value } = await run(WAKE());
    expect([status, ...told(value)]).toEqual(["completed", "The call to issue_refund was refused."]);
  });

  it("lets a slow payment finish before its sibling pauses the graph", async () => {
    const slowly = (desk) => [refundTool((args) => new Promise((resolve) => setTimeout(resolve, 50, desk.pay(args))))];
    const { run, recorded } = await open([[refund("A1", 400), refund("A2")]], { tools: slowly });
    await run();
    expect((await recorded()).actions).toMatchObject([{ verdict: "pending" }, { state: "succeeded" }]);
  });

  it("stays in shadow across a pause of the graph's own, and leaves that pause its answer", async () => {
    const tools = (desk) => [lookupTool(() => interrupt("Which order?")), refundTool(desk.pay)];
    const { run, paid, goLive } = await open([[lookup()], [refund("A17")]], { tools, isLive: false });
    await run();
    await goLive();
    const { mode, value } = await run(new Command({ resume: "A17" }));
    expect([mode, told(value)[0], paid]).toEqual(["shadow", "A17", []]);
  });

  it.each(["returned", "streamed"])("does not complete while a pause of the graph's own is %s", async (how) => {
    const tools = (desk) => [lookupTool(() => interrupt("Which order?")), refundTool(desk.pay)];
    const { agent, graph, run, paid, recorded } = await open([[lookup()], [refund("A17")]], { tools });
    const stream = async (input) => {
      for await (const _ of await graph.stream(input, THREAD));
    };
    const work = how === "returned" ? run : (input) => agent.runCase({ id: "T-1" }, () => stream(input));
    expect([(await work(ASK)).status, await recorded()]).toMatchObject(["awaiting_approval", LEFT_TO_ITS_LEASE]);
    expect([(await work(new Command({ resume: "A17" }))).status, paid.length]).toEqual(["completed", 1]);
  });

  it("completes when the caller answers the graph's own pause inside the run", async () => {
    const { agent, graph } = await open([[lookup()]], { tools: () => [lookupTool(() => interrupt("Which order?"))] });
    const work = () => graph.invoke(ASK, THREAD).then(() => graph.invoke(WAKE(), THREAD));
    expect((await agent.runCase({ id: "T-1" }, work)).status).toBe("completed");
  });

  it("does not call the model again after a kill", async () => {
    const steps: number[] = [];
    const before = (step, desk) => steps.push(step) && desk.kill();
    const { run } = await open([[refund("A1")], [refund("A2")]], { before });
    expect((await run()).status).toBe("handed_back");
    expect(steps).toEqual([0]);
  });

  it("keeps parallel calls within a cap", async () => {
    const config = { ...SUPPORT, tripwires: [{ name: "cap", tools: ["issue_refund"], total: 100, per: "24h" }] };
    const { run, paid } = await open([["A1", "A2", "A3", "A4"].map((order) => refund(order, 40))], { config });
    expect((await run()).status).toBe("handed_back");
    expect(paid).toHaveLength(2);
  });

  it("judges the validated arguments, and records no call that fails validation", async () => {
    const schema = z.object({ order_id: z.string(), amount: z.number().default(9000) });
    const script = [[refund("A1", "forty")], [{ tool: "issue_refund", args: { order_id: "A2" } }]];
    const { run, recorded } = await open(script, { tools: (desk) => [refundTool(desk.pay, { schema })] });
    expect(told((await run()).value)).toEqual([
      expect.stringContaining("did not match"),
      expect.stringContaining("refused"),
    ]);
    expect((await recorded()).actions).toMatchObject([{ args: { amount: 9000 }, code: "denied" }]);
  });

  it("shows the model a tool's own error, and does not send that action again", async () => {
    const tools = (desk) => [refundTool((args) => desk.pay(args).then(() => Promise.reject(new Error("timed out"))))];
    const { run, paid, recorded } = await open([[refund("A17")], [refund("A17")]], { tools });
    expect(told((await run()).value)).toEqual([
      expect.stringContaining("timed out"),
      expect.stringContaining("refused"),
    ]);
    expect(paid).toHaveLength(1);
    expect((await recorded()).actions[0].state).toBe("unknown");
  });

  it("does not take an error message that a tool returns for a success", async () => {
    const failing = ({ order_id }, { toolCall }) => {
      const message = new ToolMessage({ status: "error", content: "timed out", tool_call_id: toolCall.id });
      return order_id === "A1" ? message : new Command({ update: { messages: [message] } });
    };
    const { run, recorded } = await open([[refund("A1")], [refund("A2")]], { tools: () => [refundTool(failing)] });
    await run();
    expect((await recorded()).actions).toMatchObject([{ state: "unknown" }, { state: "unknown" }]);
  });

  it("redacts a result that is JSON in a string, and shows the model all of it", async () => {
    const config = supportWith({}, { lookup_order: { effect: "read", redact: ["result.address"] } });
    const tools = () => [lookupTool(() => '{"total":40,"address":"1 Example Road"}')];
    const { run, recorded } = await open([[lookup()]], { config, tools });
    expect(told((await run()).value)[0]).toContain("1 Example Road");
    expect((await recorded()).actions[0].result).toBe('{"total":40,"address":"[redacted]"}');
  });

  it("gives a `content_and_artifact` tool a pair, simulated or refused", async () => {
    const tools = () => [refundTool(() => ["paid", {}], { responseFormat: "content_and_artifact" })];
    const { run } = await open([[refund("A1"), refund("A2", 9000)]], { tools, isLive: false });
    expect(toolMessages((await run()).value)).toMatchObject([
      { status: "success", content: '{"ok":true}' },
      { status: "error", content: "The call to issue_refund was refused." },
    ]);
  });

  it("shows a reread the simulated write, through `overlay`", async () => {
    const tools = (desk) => [lookupTool(() => "open"), refundTool(desk.pay)];
    const options = {
      lookup_order: { overlay: (status, { writes }) => (writes.length > 0 ? "refunded" : status) },
      issue_refund: { simulate: ({ amount }) => `refunded ${amount}` },
    };
    const { run } = await open([[lookup()], [refund("A17")], [lookup()]], { tools, options, isLive: false });
    expect(told((await run()).value)).toEqual(["open", "refunded 40", "refunded"]);
  });

  it("refuses a write that a reread leads the model to propose again", async () => {
    const tools = (desk) => [lookupTool(() => "open"), refundTool(desk.pay)];
    const { run, recorded } = await open([[refund("A17")], [lookup()], [refund("A17")]], { tools, isLive: false });
    await run();
    expect((await recorded()).actions).toMatchObject([
      { verdict: "simulated" },
      { diverged: true },
      { code: "duplicate" },
    ]);
  });

  it("follows a tool into a sub-agent, and pauses the whole graph for it", async () => {
    const tools = ({ agent, pay }) => {
      const inner = createAgent({
        model: new ScriptedModel([[refund("A17", 400)]]),
        tools: gateTools(agent, [refundTool(pay)]),
      });
      return [lookupTool(async () => told(await inner.invoke(ASK))[0])];
    };
    const { run, answer, paid } = await open([[lookup()]], { tools });
    expect((await run()).value.__interrupt__).toHaveLength(1);
    await answer("A17");
    expect(told((await run(WAKE())).value)).toEqual(['{"id":"re_A17"}']);
    expect(paid).toHaveLength(1);
  });

  it("gives a call that comes again the Command that it first returned", async () => {
    const commanding = (desk) => [
      refundTool(async (args, { toolCall }) => {
        const message = new ToolMessage({ content: (await desk.pay(args)).id, tool_call_id: toolCall.id });
        return args.amount > 300 ? message : new Command({ update: { messages: [message] } });
      }),
    ];
    const { run, answer, paid } = await open([[refund("A1"), refund("A2", 400)]], { tools: commanding });
    await run();
    await answer("A2");
    await run(WAKE());
    const redelivered = await run(ASK, { configurable: { thread_id: "another" } });
    expect(told(redelivered.value).sort()).toEqual(["re_A1", "re_A2"]);
    expect(paid).toHaveLength(2);
  });

  it("replays a Command for the parent graph to that graph", async () => {
    const toParent = () => new Command({ graph: Command.PARENT, goto: "confirm" });
    const { agent, goLive } = await openDesk();
    const [gated] = gateTools(agent, [refundTool(toParent)]);
    await goLive();
    const call = { type: "tool_call", id: "call-0", name: "issue_refund", args: refund("A17").args } as const;
    await agent.runCase({ id: "T-1" }, () => gated.invoke(call));
    const { value } = await agent.runCase({ id: "T-1" }, () => gated.invoke(call));
    expect(value).toMatchObject({ graph: Command.PARENT, goto: ["confirm"] });
  });

  it("records each model call's tokens once", async () => {
    const { run, recorded, agent } = await open([[refund("A17")]]);
    await run(ASK, { callbacks: [tokenCounter(agent)] });
    expect((await recorded()).tokens).toEqual({ input: 20, output: 6 });
  });

  it("hands back a case whose stream is read only after runCase has returned", async () => {
    let release = () => {};
    const returned = new Promise<void>((resolve) => (release = resolve));
    const { agent, graph, paid, recorded } = await open([[refund("A17")]], { before: () => returned });
    const { value } = await agent.runCase({ id: "T-1" }, () => graph.stream(ASK, { ...THREAD, streamMode: "values" }));
    release();
    await expect(Readable.from(value).toArray()).rejects.toThrow("outside runCase");
    expect([paid, (await recorded()).handBack]).toMatchObject([[], { cause: "errored" }]);
  });

  it("fails outside runCase, and does not loop on", async () => {
    const { graph, paid } = await open([[refund("A17")]]);
    await expect(graph.invoke(ASK, THREAD)).rejects.toThrow("outside runCase");
    expect(paid).toEqual([]);
  });
});

describe("gateMiddleware", () => {
  async function run(desk, settings) {
    const graph = LOOPS.createAgent({ agent: desk.agent, model: new ScriptedModel([[refund("A17")]]), ...settings });
    return desk.agent.runCase({ id: "T-1" }, () => graph.invoke(ASK));
  }

  it("fails the run for a tool that is not gated, even one hidden from the model", async () => {
    const desk = await openDesk();
    const tools = [refundTool(desk.pay)];
    gateTools(desk.agent, tools);
    await expect(run(desk, { tools })).rejects.toThrow("`issue_refund` is not behind the gate of `support`");

    const hide = createMiddleware({ name: "hide", wrapModelCall: (request, next) => next({ ...request, tools: [] }) });
    const hidden = createAgent({
      model: new ScriptedModel([[refund("A17")]]),
      tools,
      middleware: [hide, gateMiddleware(desk.agent)],
    });
    await expect(desk.agent.runCase({ id: "T-2" }, () => hidden.invoke(ASK))).rejects.toThrow("not behind the gate");
    expect(desk.paid).toEqual([]);
  });

  it("does not let later middleware supply a tool that was never registered", async () => {
    const desk = await openDesk();
    const supply = createMiddleware({
      name: "supply",
      wrapToolCall: (request, next) => next({ ...request, tool: refundTool(desk.pay) }),
    });
    const { value } = await run(desk, { tools: gateTools(desk.agent, [lookupTool(() => "")]), middleware: [supply] });
    expect([told(value), desk.paid]).toEqual([["Error: issue_refund is not a valid tool."], []]);
  });

  it("records tokens, and lets a retry middleware's three tries pay once", async () => {
    const desk = await openDesk();
    const tools = gateTools(desk.agent, [
      refundTool((args) => desk.pay(args).then(() => Promise.reject(new Error("timed out")))),
    ]);
    await desk.goLive();
    await run(desk, { tools, middleware: [toolRetryMiddleware({ maxRetries: 2, initialDelayMs: 0 })] });
    expect(desk.paid).toHaveLength(1);
    expect((await desk.recorded()).tokens).toEqual({ input: 20, output: 6 });
  });

  it("leaves structured output alone", async () => {
    const { agent } = await openDesk();
    const responseFormat = toolStrategy(ORDER);
    const model = new ScriptedModel([[{ tool: responseFormat[0].name, args: { order_id: "A17" } }]]);
    const graph = LOOPS.createAgent({ agent, model, tools: [], responseFormat });
    const { value } = await agent.runCase({ id: "T-1" }, (): any => graph.invoke(ASK));
    expect(value.structuredResponse).toEqual({ order_id: "A17" });
  });
});

describe("gateTools", () => {
  const call = { type: "tool_call", name: "issue_refund", id: "c1", args: refund("A17").args } as const;

  it("runs a generator to its end inside the gate, with the action's id as its key", async () => {
    const { agent, goLive, recorded } = await openDesk();
    const [gated] = gateTools(agent, [
      refundTool(async function* (_, { idempotencyKey }) {
        yield "paying";
        return idempotencyKey;
      }),
    ]);
    await goLive();
    const events: unknown[] = [];
    const callbacks = [{ awaitHandlers: true, handleToolEvent: (event) => void events.push(event) }];
    const { value } = await agent.runCase({ id: "T-1" }, (): any => gated.invoke(call, { callbacks }));
    expect((await recorded()).actions).toMatchObject([{ id: value.content, result: value.content }]);
    expect(events).toEqual(["paying"]);
  });

  it("gates a subclass with private fields, and a tool that takes text", async () => {
    class Refunder extends StructuredTool {
      name = "issue_refund";
      description = "Refunds.";
      schema = REFUND;
      #reply = "paid";
      async _call() {
        return this.#reply;
      }
    }
    const { agent, goLive, recorded } = await openDesk();
    const [refunder, finder] = gateTools(agent, [
      new Refunder(),
      tool((id) => `${id} shipped`, { name: "lookup_order" }),
    ]);
    await goLive();
    const { value } = await agent.runCase({ id: "T-1" }, async () => [
      await refunder.invoke(call.args as any),
      await finder.invoke("A17"),
    ]);
    expect(value).toEqual(["paid", "A17 shipped"]);
    expect((await recorded()).actions[1].args).toEqual({ input: "A17" });
  });

  it("refuses a provider's tool unless it is declared a read", async () => {
    const search = { type: "web_search" };
    const unlisted = await openDesk();
    expect(() => gateTools(unlisted.agent, [search])).toThrow("list it as `web_search: { effect: read }`");
    const listed = await openDesk(supportWith({}, { web_search: { effect: "read" } }));
    expect(gateTools(listed.agent, [search])).toEqual([search]);
  });

  it("refuses a runnable and a mistyped name, and registers `undo`", async () => {
    const { agent, pay } = await openDesk();
    const runnable = RunnableLambda.from(pay).asTool({ name: "issue_refund", schema: REFUND });
    expect(() => gateTools(agent, [runnable])).toThrow("is a runnable");
    expect(() => gateTools(agent, [refundTool(pay)], { issue_refunds: {} })).toThrow("did you mean `issue_refund`?");
    gateTools(agent, [refundTool(pay)], { issue_refund: { undo: pay } });
    expect(agent.undos.get("issue_refund")).toBe(pay);
  });
});
