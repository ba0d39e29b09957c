import { Annotation, Command, END, interrupt, MemorySaver, START, StateGraph } from "@langchain/langgraph";
import { expect, it } from "vitest";
import { gateNode } from "../../src/adapters/langgraph/index.ts";
import { openDesk, SUPPORT, supportWith } from "./desk.ts";
import { THREAD } from "./langgraph.ts";

const State = Annotation.Root({
  order: Annotation<string>,
  cents: Annotation<number>,
  receipt: Annotation<string>,
  shadowgate: Annotation<unknown>,
});
const ROUTES = { live: "confirm", shadow: "compare", blocked: "people", off: "people" };
const args = ({ order, cents }) => ({ order_id: order, amount: cents / 100 });

async function open({ goto, config = SUPPORT, isLive = true, compile = {}, node, argsOf = args }: any) {
  const desk = await openDesk(config);
  const visited: string[] = [];
  const pay = node ?? (async (_, { args }) => ({ receipt: (await desk.pay(args)).id }));
  const ends = goto ? Object.values<string>(goto) : ["confirm", "compare", "people"];
  const builder: any = new StateGraph(State).addNode(
    "pay",
    gateNode(desk.agent, "issue_refund", pay, { args: argsOf, goto }),
    {
      ends,
    },
  );
  for (const name of ["confirm", "compare", "people"])
    builder.addNode(name, () => void visited.push(name)).addEdge(name, END);
  if (!goto) builder.addEdge("pay", "confirm");
  const graph = builder.addEdge(START, "pay").compile({ checkpointer: new MemorySaver(), ...compile });
  if (isLive) await desk.goLive();
  const run = (cents?: number): Promise<any> =>
    desk.agent.runCase({ id: "T-1" }, () => graph.invoke(cents ? { order: "A17", cents } : null, THREAD));
  return { ...desk, graph, visited, run };
}

it("puts the intended action in the state and the ledger in shadow, and does not run the node", async () => {
  const { run, paid, visited, recorded } = await open({ goto: ROUTES, isLive: false });
  const intended = { tool: "issue_refund", args: { order_id: "A17", amount: 40 } };
  expect((await run(4000)).value).toEqual({ order: "A17", cents: 4000, shadowgate: { ...intended, route: "shadow" } });
  expect((await recorded()).actions).toMatchObject([{ ...intended, verdict: "simulated" }]);
  expect([paid, visited]).toEqual([[], ["compare"]]);
});

it("runs the node live, keeps its update and takes one route", async () => {
  const { run, visited } = await open({ goto: ROUTES });
  expect((await run(4000)).value).toMatchObject({ receipt: "re_A17", shadowgate: { route: "live" } });
  expect(visited).toEqual(["confirm"]);
});

it("keeps a Command that the node returns", async () => {
  const node = () => new Command({ update: { receipt: "re_1" }, goto: "compare" });
  const { run, visited } = await open({ goto: { shadow: "confirm", blocked: "compare", off: "people" }, node });
  expect([(await run(4000)).value.receipt, visited]).toEqual(["re_1", ["compare"]]);
});

it.each([
  ["blocked", SUPPORT, 900_000],
  ["off", { ...SUPPORT, mode: "off" }, 4000],
])("takes the `%s` route", async (route, config, cents) => {
  const { run, paid, visited } = await open({ goto: ROUTES, config });
  expect((await run(cents)).value.shadowgate.route).toBe(route);
  expect([paid, visited]).toEqual([[], ["people"]]);
});

it("sees a kill made during a pause before the node", async () => {
  const { run, kill, paid, visited } = await open({ goto: ROUTES, compile: { interruptBefore: ["pay"] } });
  await run(4000);
  await kill();
  expect((await run()).status).toBe("handed_back");
  expect([paid, visited]).toEqual([[], ["people"]]);
});

it("waits for an approval, and then acts once", async () => {
  const { run, answer, paid, visited } = await open({ goto: ROUTES });
  expect((await run(40_000)).status).toBe("awaiting_approval");
  await answer("A17");
  await Promise.allSettled([run(), run()]);
  expect(paid).toEqual([{ order_id: "A17", amount: 400 }]);
  expect(new Set(visited)).toEqual(new Set(["confirm"]));
});

it("follows a static edge after acting, and never after a block or a kill", async () => {
  const acting = await open({});
  await acting.run(4000);
  expect(acting.visited).toEqual(["confirm"]);

  const blocked = await open({});
  await expect(blocked.run(900_000)).rejects.toMatchObject({ code: "denied" });
  const killed = await open({});
  await killed.kill();
  expect((await killed.run(4000)).handledBy).toBe("people");
  expect([blocked.visited, killed.visited]).toEqual([[], []]);
});

it.each([
  [4000, [undefined]],
  [400, ["overruled", "edited"]],
])(
  "judges in shadow the action that the state held at a pause, when a reviewer makes it %i",
  async (cents, origins) => {
    const { run, graph, recorded } = await open({ isLive: false, compile: { interruptBefore: ["pay"] } });
    await run(4000);
    await graph.updateState(THREAD, { cents }, START);
    await run();
    const { actions } = await recorded();
    expect([actions[0].args.amount, actions.map(({ origin }) => origin)]).toEqual([40, origins]);
  },
);

it("runs an approved action as approved, though its `args` has a computed value", async () => {
  const computed = (state) => ({ ...args(state), key: crypto.randomUUID() });
  const { run, waiting, answer, paid } = await open({ argsOf: computed });
  await run(40_000);
  const [request] = await waiting();
  await answer("A17");
  expect([(await run()).status, paid]).toEqual(["completed", [request.args]]);
});

it("does not take the next action of a loop for an edit of the one before the pause", async () => {
  const { agent, recorded } = await openDesk();
  const graph = new StateGraph(State)
    .addNode(
      "pay",
      gateNode(agent, "issue_refund", () => ({}), { args }),
    )
    .addNode("ask", () => ({ order: interrupt("Which order next?") }))
    .addEdge(START, "pay")
    .addEdge("pay", "ask")
    .addEdge("ask", "pay")
    .compile({ checkpointer: new MemorySaver() });
  for (const input of [{ order: "A1", cents: 100 }, new Command({ resume: "A2" })])
    await agent.runCase({ id: "T-1" }, () => graph.invoke(input, THREAD));
  const { actions } = await recorded();
  expect(actions.map(({ args, origin }) => [args.order_id, origin])).toEqual([
    ["A1", undefined],
    ["A2", undefined],
  ]);
});

it.each([
  ["a review node sends it past", 4000, false, ["overruled"]],
  ["a review node lets it through", 4000, true, [undefined]],
  ["it pauses with no action, and takes none", undefined, false, []],
])("judges in shadow what the agent meant to do when %s", async (_, cents, isApproved, origins) => {
  const { agent, recorded } = await openDesk();
  const review = () => new Command({ goto: interrupt<string, any>("Pay?").isApproved ? "pay" : END });
  const graph = new StateGraph(State)
    .addNode(
      "pay",
      gateNode(agent, "issue_refund", () => ({}), { args }),
    )
    .addNode("review", review, { ends: ["pay", END] })
    .addEdge(START, "review")
    .compile({ checkpointer: new MemorySaver() });
  for (const input of [{ order: "A1", cents }, new Command({ resume: { isApproved } })])
    await agent.runCase({ id: "T-1" }, () => graph.invoke(input, THREAD));
  const { status, actions } = await recorded();
  expect([status, actions.map(({ origin }) => origin)]).toEqual(["completed", origins]);
});

it("judges in shadow an action that a reviewer skips by writing the state in its name", async () => {
  const { run, graph, recorded } = await open({ isLive: false, compile: { interruptBefore: ["pay"] } });
  await run(4000);
  await graph.updateState(THREAD, { receipt: "none" }, "pay");
  await run();
  expect((await recorded()).actions).toMatchObject([{ args: { amount: 40 }, origin: "overruled" }]);
});

it("does not count an action again at a later pause, though it has a redacted and a computed value", async () => {
  const config = supportWith({ redact: ["card"] });
  const argsOf = (state) => ({ ...args(state), card: "4000-0000", key: crypto.randomUUID() });
  const { run, recorded } = await open({ config, argsOf, isLive: false, compile: { interruptBefore: ["confirm"] } });
  await run(4000);
  await run();
  expect((await recorded()).actions.map(({ origin }) => origin)).toEqual([undefined]);
});

it("hands back a batch of graphs of which one fails, and completes a retry", async () => {
  const { agent, goLive } = await openDesk();
  const failures = new Set(["A1", "B1"]);
  const graph = new StateGraph(State)
    .addNode("plan", ({ order }) => (failures.delete(order) ? Promise.reject(new Error("overloaded")) : {}))
    .addNode(
      "pay",
      gateNode(agent, "issue_refund", () => ({}), { args }),
    )
    .addEdge(START, "plan")
    .addEdge("plan", "pay")
    .compile();
  await goLive();
  const statusOf = async (id, orders) => {
    const work = async () => {
      for (const order of orders) await graph.invoke({ order, cents: 100 }).catch(() => {});
    };
    return (await agent.runCase({ id }, work)).status;
  };
  expect([await statusOf("T-1", ["A1", "A2"]), await statusOf("T-2", ["B1", "B1"])]).toEqual([
    "handed_back",
    "completed",
  ]);
});

it.each([
  ["is sent on by a reviewer", { cents: 4000 }, "review", ["deny_request", "issue_refund overruled"]],
  ["was the agent's choice", {}, "review", ["deny_request"]],
  ["was next at the pause", { cents: 4000 }, "deny", ["deny_request"]],
])("judges in shadow a graph that reaches another gated node, which %s", async (_, state, first, expected) => {
  const { agent, recorded } = await openDesk(supportWith({}, { deny_request: {} }));
  const graph = new StateGraph(State)
    .addNode(
      "pay",
      gateNode(agent, "issue_refund", () => ({}), { args }),
    )
    .addNode(
      "deny",
      gateNode(agent, "deny_request", () => ({}), { args: ({ order }: any) => ({ order }) }),
    )
    .addNode("review", () => new Command({ goto: "deny" }), { ends: ["pay", "deny"] })
    .addConditionalEdges(START, () => first)
    .compile({ checkpointer: new MemorySaver(), interruptBefore: [first as "deny"] });
  for (const input of [{ order: "A1", ...state }, null])
    await agent.runCase({ id: "T-1" }, () => graph.invoke(input, THREAD));
  expect((await recorded()).actions.map(({ tool, origin }) => [tool, origin].join(" ").trim())).toEqual(expected);
});
