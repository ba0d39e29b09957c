import { tool } from "@langchain/core/tools";
import { Command, interrupt, MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { describe, expect, it } from "vitest";
import { gateTools } from "../../src/adapters/langgraph/index.ts";
import { lookup, ORDER, openDesk, refund, saidIn } from "./desk.ts";
import { ScriptedModel } from "./langchain-model.mjs";
import { ASK, LOOPS, refundTool, THREAD } from "./langgraph.ts";

const graphOf = (node: any, checkpointer?: any): any =>
  new StateGraph(MessagesAnnotation).addNode("only", node).addEdge(START, "only").compile({ checkpointer });

describe("a graph's conversation", () => {
  async function open() {
    const desk = await openDesk();
    const { agent } = desk;
    const model = new ScriptedModel([[{ ...refund("A17"), says: "Paying." }]]);
    const billing = LOOPS.ToolNode({ model, tools: gateTools(agent, [refundTool(desk.pay)]) });
    const turn = (name: string, graph: any, input: unknown): Promise<any> =>
      agent.runCase({ id: "T-1", turn: name }, () => graph.invoke(input, THREAD));
    return { agent, billing, turn, said: async () => saidIn(await desk.recorded()) };
  }
  const PAID = ["0 user: Refund me.", "0 assistant: Paying.", "1 assistant: done"];

  it("has each turn once where the whole history is given again", async () => {
    const { billing, turn, said } = await open();
    const { value } = await turn("1", billing, ASK);
    const content = [
      { type: "text", text: "Look." },
      { type: "image_url", image_url: "data:," },
    ];
    await turn("2", billing, { messages: [...value.messages, { role: "user", content }] });
    expect(await said()).toEqual([...PAID, "1 user: Look.\n[image]", "1 assistant: done"]);
  });

  it("goes on in a subgraph that shares it", async () => {
    const { billing, turn, said } = await open();
    await turn("1", graphOf(billing), ASK);
    expect(await said()).toEqual(PAID);
  });

  it("has what a node says, and not what it asks of a sub-agent", async () => {
    const { billing, turn, said } = await open();
    const node = async () => {
      await billing.invoke({ messages: ["Pay A17."] });
      return { messages: [{ role: "assistant", content: "It is paid." }] };
    };
    await turn("1", graphOf(node), ASK);
    expect(await said()).toEqual(["0 user: Refund me.", "1 assistant: It is paid."]);
  });

  it("leaves out a sub-agent inside a tool", async () => {
    const { agent, billing, turn, said } = await open();
    const body = () => billing.invoke({ messages: ["Pay A17."] }).then(() => "paid");
    const tools = gateTools(agent, [tool(body, { name: "lookup_order", schema: ORDER })]);
    await turn("1", LOOPS.createAgent({ agent, tools, model: new ScriptedModel([[lookup()]]) }), ASK);
    expect(await said()).toEqual(["0 user: Refund me.", "2 assistant: done"]);
  });

  it("has the answer with which the user resumes it", async () => {
    const { turn, said } = await open();
    const graph = graphOf(() => ({ messages: [{ role: "user", content: interrupt("Sure?") }] }), new MemorySaver());
    await turn("1", graph, ASK);
    await turn("2", graph, new Command({ resume: "Yes." }));
    expect(await said()).toEqual(["0 user: Refund me.", "0 user: Yes."]);
  });
});
