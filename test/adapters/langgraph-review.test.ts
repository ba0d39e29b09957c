import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { Command, interrupt, MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { createAgent, humanInTheLoopMiddleware } from "langchain";
import { expect, it } from "vitest";
import { gateMiddleware, gateTools } from "../../src/adapters/langgraph/index.ts";
import { openDesk, refund } from "./desk.ts";
import { type Build, frameworkConformance } from "./framework-conformance.ts";
import { ScriptedModel } from "./langchain-model.mjs";
import { ASK, LOOPS, refundTool, THREAD } from "./langgraph.ts";

interface Way {
  graph: (parts: { agent: any; model: any; tools: any[]; checkpointer: any; isReviewed: boolean }) => any;
  /** Gives a reviewer's answer, and the input that resumes the graph. */
  answer: (review: any, graph: any) => unknown;
}

function built({ graph: graphOf, answer }: Way, isStreamed: boolean): Build {
  return (agent, parts, { isReviewed, options }) => {
    const tools = gateTools(
      agent,
      parts.map(({ body, ...fields }) => tool(body, fields)),
      options,
    );
    return async ({ script, before, signal, steps, saved, review, next }) => {
      const checkpointer = saved ?? new MemorySaver();
      const graph = graphOf({ agent, model: new ScriptedModel(script, before), tools, checkpointer, isReviewed });
      const resume = () => (isReviewed ? answer(review, graph) : new Command({ resume: true }));
      const input = next ? { messages: [next] } : saved ? await resume() : ASK;
      const settings = { ...THREAD, signal, recursionLimit: steps ? steps * 2 : 50 };
      if (isStreamed) for await (const _ of await graph.stream(input, settings));
      else await graph.invoke(input, settings);
      return checkpointer;
    };
  };
}

function decision(review: any, key: string) {
  return review.edit ? { type: "edit", [key]: { name: "issue_refund", args: review.edit } } : { type: review };
}

function withMiddleware(order: (review: any[], agent: any) => any[], interruptMode = "batched"): Way {
  const review = humanInTheLoopMiddleware({ interruptOn: { issue_refund: true }, interruptMode } as any);
  return {
    graph: ({ agent, isReviewed, ...parts }) =>
      createAgent({ ...parts, middleware: order(isReviewed ? [review] : [], agent) }),
    answer: (given) =>
      new Command({
        resume:
          interruptMode === "batched"
            ? { decisions: [decision(given, "editedAction")] }
            : decision(given, "edited_action"),
      }),
  };
}

/** The state update by which a review of one's own edits or rejects the model's call. */
function revised({ messages }: any, review: any) {
  const { id, tool_calls } = messages.at(-1);
  const [call] = tool_calls;
  if (review === "reject") return { messages: [new ToolMessage({ content: "No.", tool_call_id: call.id })] };
  return { messages: [new AIMessage({ id, content: "", tool_calls: [{ ...call, args: review.edit ?? call.args }] })] };
}

function ownGraph({ model, tools }: any, review: (state: any) => unknown): any {
  return new StateGraph(MessagesAnnotation)
    .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
    .addNode("review", review as any)
    .addNode("tools", new ToolNode(tools))
    .addEdge(START, "model")
    .addConditionalEdges("model", toolsCondition, { tools: "review", __end__: "__end__" })
    .addEdge("review", "tools")
    .addEdge("tools", "model");
}

const REVIEW_NODE: Way = {
  graph: ({ checkpointer, isReviewed, ...parts }) =>
    ownGraph(parts, (state) => (isReviewed ? revised(state, interrupt("May I?")) : {})).compile({ checkpointer }),
  answer: (resume) => new Command({ resume }),
};

const UPDATED_STATE: Way = {
  graph: ({ checkpointer, isReviewed, ...parts }) =>
    ownGraph(parts, () => ({})).compile({ checkpointer, interruptBefore: isReviewed ? ["tools"] : [] }),
  async answer(review, graph) {
    await graph.updateState(THREAD, revised((await graph.getState(THREAD)).values, review));
    return null;
  },
};

const GATE_FIRST = withMiddleware((review, agent) => [gateMiddleware(agent), ...review]);
const GATE_LAST = withMiddleware((review, agent) => [...review, gateMiddleware(agent)]);
const PER_CALL = withMiddleware((review) => review, "per_call");

frameworkConformance("createAgent, gate first", { canEdit: true, isOnBothLedgers: true }, built(GATE_FIRST, false));
frameworkConformance("createAgent, gate last", { canEdit: true, isRemote: true }, built(GATE_LAST, true));
frameworkConformance("createAgent, reviewed per call", { canEdit: true }, built(PER_CALL, true));
// `ToolNode` skips a call whose id has an answer anywhere in the history.
frameworkConformance("a review node", { canEdit: true, refusesReusedIds: true }, built(REVIEW_NODE, true));
frameworkConformance("updateState", { canEdit: true, refusesReusedIds: true }, built(UPDATED_STATE, false));

async function open(isLive: boolean, graphOf: (parts: any) => any) {
  const desk = await openDesk();
  const { agent } = desk;
  const tools = gateTools(agent, [refundTool(desk.pay)]);
  const model = new ScriptedModel([[refund("A17", 200)]]);
  const graph = graphOf({ agent, model, tools, checkpointer: new MemorySaver(), isReviewed: true });
  if (isLive) await desk.goLive();
  const run = (input: any = ASK) => agent.runCase({ id: "T-1" }, () => graph.invoke(input, THREAD));
  return { ...desk, graph, run };
}

it("pays what a reviewer edited when live, and records the model's own call as rejected", async () => {
  const { run, paid, recorded } = await open(true, GATE_FIRST.graph);
  await run();
  await run(GATE_FIRST.answer({ edit: refund("A17").args }, undefined));
  expect([paid, (await recorded()).actions]).toMatchObject([
    [{ amount: 40 }],
    [
      { args: { amount: 200 }, code: "rejected" },
      { args: { amount: 40 }, state: "succeeded" },
    ],
  ]);
});

it("sees an edit by a node that does not pause", async () => {
  const edit = (state) => revised(state, { edit: refund("A17").args });
  const { run, recorded } = await open(false, (parts) => ownGraph(parts, edit).compile());
  await run();
  expect((await recorded()).actions).toMatchObject([
    { args: { amount: 200 }, origin: "overruled" },
    { args: { amount: 40 }, origin: "edited" },
  ]);
});

it("does not take an argument that middleware adds for a reviewer's edit", async () => {
  const wrapToolCall = ({ toolCall, ...request }, handler) =>
    handler({ ...request, toolCall: { ...toolCall, args: { ...toolCall.args, user: "ana" } } });
  const middleware = [{ name: "user", wrapToolCall }];
  const { run, recorded } = await open(false, (parts) => LOOPS.createAgent({ ...parts, middleware }));
  await run();
  expect((await recorded()).actions.map(({ origin }) => origin)).toEqual([undefined]);
});

it("counts once a call that a node of one's own makes with the arguments alone", async () => {
  const { run, recorded } = await open(false, ({ model, tools }) =>
    new StateGraph(MessagesAnnotation)
      .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
      .addNode("act", async ({ messages }: any) => tools[0].invoke(messages.at(-1).tool_calls[0].args).then(() => ({})))
      .addEdge(START, "model")
      .addEdge("model", "act")
      .compile(),
  );
  await run();
  expect((await recorded()).actions).toHaveLength(1);
});

it.each([
  ["at the pause", (update) => "__interrupt__" in update, "awaiting_approval"],
  ["at once", () => true, "handed_back"],
])("does not complete a case whose stream is dropped %s", async (_, isLast, status) => {
  const { agent, graph } = await open(true, REVIEW_NODE.graph);
  const run = await agent.runCase({ id: "T-1" }, async () => {
    for await (const update of await graph.stream(ASK, THREAD)) if (isLast(update)) break;
  });
  expect(run.status).toBe(status);
});

it("keeps apart the pauses of runs that go on at once", async () => {
  const { agent, graph } = await open(true, REVIEW_NODE.graph);
  const runs = await Promise.all([
    agent.runCase({ id: "T-1" }, () => graph.invoke(ASK, THREAD).then(() => {})),
    agent.runCase({ id: "T-2" }, () => {}),
  ]);
  expect(runs.map(({ status }) => status)).toEqual(["awaiting_approval", "completed"]);
});
