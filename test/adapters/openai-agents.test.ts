import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import {
  Agent,
  getAllMcpTools,
  handoff,
  hostedMcpTool,
  MCPServerStdio,
  MemorySession,
  RunState,
  run,
  tool,
  Usage,
  webSearchTool,
} from "@openai/agents";
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { gateAgent } from "../../src/adapters/openai-agents/index.ts";
import { ToolRefusal } from "../../src/index.ts";
import { ROOT, scratch } from "../support/scratch.ts";
import { conformance } from "./conformance.ts";
import {
  type Before,
  driverFor,
  LEFT_TO_ITS_LEASE,
  openDesk,
  REFUND,
  refund,
  type Script,
  SUPPORT,
  saidIn,
  supportWith,
  THREE_REFUNDS,
} from "./desk.ts";
import { frameworkConformance } from "./framework-conformance.ts";

/** A scripted model, which finds its step from the history and keeps what it was last told of its calls. */
function scripted(script: Script, before?: Before) {
  const seen = { steps: [] as number[], told: [] as string[] };
  async function respond({ request }: any) {
    const results = [request.input].flat().filter(({ type }) => type === "function_call_result");
    const step = new Set(results.map(({ callId }) => callId.split("-")[1])).size;
    seen.told = results
      .toSorted((a, b) => a.callId.localeCompare(b.callId))
      .map(({ output }) => output.text ?? JSON.stringify(output));
    seen.steps.push(step);
    await before?.(step);
    const calls = (script[step] ?? []).map(({ tool, args, id }, index) =>
      functionCall(tool, args, { callId: id ?? `call-${step}-${index}` }),
    );
    const text = calls.length > 0 ? script[step][0].says : "done";
    return {
      output: text ? [assistantMessage(text), ...calls] : calls,
      usage: new Usage({ inputTokens: 10, outputTokens: 3 }),
    };
  }
  return { model: new ScriptedModel(Array.from({ length: 20 }, () => modelResponder(respond))), seen };
}

const refundTool = (execute: any, fields = {}) =>
  tool({ name: "issue_refund", description: "Refunds.", parameters: REFUND, execute, ...fields });

describe.each([false, true])("with stream: %s", (stream) => {
  conformance(
    "OpenAI Agents",
    driverFor((agent, parts) => {
      const tools = parts.map(({ name, schema, body }) =>
        tool({ name, description: name, parameters: schema, execute: body }),
      );
      const gated = gateAgent(agent, new Agent({ name: "Support", tools }));
      return async (script, before) => {
        const { model, seen } = scripted(script, before);
        gated.model = model;
        await ((await run(gated, "Refund me.", { stream } as any)) as any).completed;
        return seen.told;
      };
    }),
  );

  const traits = { refusesReusedIds: true, isOnBothLedgers: stream, isRemote: !stream };
  frameworkConformance("OpenAI Agents", traits, (agent, parts, { isReviewed, options }) => {
    const tools = parts.map(({ name, schema, body }) =>
      tool({ name, description: name, parameters: schema, execute: body, needsApproval: isReviewed }),
    );
    const gated = gateAgent(agent, new Agent({ name: "Support", tools }), options);
    return async ({ script, before, signal, steps, saved, review, next }) => {
      gated.model = scripted(script, before).model;
      const state = saved && (await RunState.fromString(gated, saved));
      for (const interruption of state?.getInterruptions() ?? []) state[review](interruption);
      const input = next ? [...state.history, { role: "user", content: next }] : (state ?? "Refund me.");
      const result: any = await run(gated, input, { stream, signal, maxTurns: steps } as any);
      await result.completed;
      return result.state.toString();
    };
  });
});

async function open(
  script,
  { config = SUPPORT, build, tools = (desk) => [refundTool(desk.pay)], options, before, isLive = true }: any = {},
) {
  const desk = await openDesk(config);
  const { model, seen } = scripted(script, () => before?.(desk));
  const original = build?.({ ...desk, model }) ?? new Agent({ name: "Support", model, tools: tools(desk) });
  const gated = gateAgent(desk.agent, original, options);
  if (isLive) await desk.goLive();
  const work = (input: any = "Refund me.", settings = {}): Promise<any> =>
    desk.agent.runCase({ id: "T-1" }, () => run(gated, input, settings));
  /** Restores a saved state, says "yes" to all that it asks, and runs on. */
  async function resume(saved: string) {
    const state = await RunState.fromString(gated, saved);
    for (const interruption of state.getInterruptions()) state.approve(interruption);
    return work(state);
  }
  return { ...desk, original, gated, seen, work, resume };
}

describe("the conversation", () => {
  it("has each turn once where a session keeps the history", async () => {
    const { agent, gated, recorded } = await open([]);
    const session = new MemorySession();
    for (const turn of ["Hello.", "Goodbye."])
      await agent.runCase({ id: "T-1", turn }, () => run(gated, turn, { session }));
    expect(saidIn(await recorded())).toEqual([
      "0 user: Hello.",
      "0 assistant: done",
      "0 user: Goodbye.",
      "0 assistant: done",
    ]);
  });

  it("goes on through a handoff, and leaves out what an agent is asked as a tool", async () => {
    const { agent, recorded, pay } = await openDesk();
    const modelOf = (...script: Script) => scripted(script).model;
    const billing = new Agent({
      name: "Billing",
      tools: [refundTool(pay)],
      model: modelOf([{ ...refund("A17"), says: "Paying." }]),
    });
    const tools = [gateAgent(agent, billing).asTool({ toolName: "ask_billing", toolDescription: "Asks." })];
    const asking = { tool: "ask_billing", args: { input: "Pay A17." }, says: "Asking billing." };
    const desk = new Agent({ name: "Desk", tools, model: modelOf([], [asking]) });
    const model = modelOf([{ tool: "transfer_to_Desk", args: {}, says: "One moment." }]);
    const gated = gateAgent(agent, new Agent({ name: "Triage", handoffs: [desk], model }));
    await agent.runCase({ id: "T-1" }, () => run(gated, "Refund me."));
    expect(saidIn(await recorded())).toEqual([
      "0 user: Refund me.",
      "0 assistant: One moment.",
      "0 assistant: Asking billing.",
      "1 assistant: done",
    ]);
  });
});

describe("approvals", () => {
  it("pays three parallel refunds once each, however often their state is approved", async () => {
    const { work, resume, answer, paid, waiting, recorded } = await open([THREE_REFUNDS]);
    const paused = await work();
    expect([paused.status, paused.value.interruptions.length, (await waiting()).length]).toEqual([
      "awaiting_approval",
      3,
      3,
    ]);
    const saved = paused.value.state.toString();
    expect([(await resume(saved)).status, paid]).toEqual(["awaiting_approval", []]);

    const statuses = [];
    for (const [index, order] of ["A2", "A3", "A1"].entries()) {
      await answer(order);
      statuses.push((await resume(saved)).status);
      expect(paid.slice(index)).toMatchObject([{ order_id: order }]);
    }
    expect(statuses).toEqual(["awaiting_approval", "awaiting_approval", "completed"]);
    expect((await recorded()).tokens).toEqual({ input: 20, output: 6 });
    expect((await resume(saved)).value.finalOutput).toBe("done");
    expect(paid).toHaveLength(3);
  });

  it("needs no `state.approve`: the ledger's answer is enough", async () => {
    const { work, gated, answer, paid, seen } = await open([[refund("A1", 400), refund("A2", 500)]]);
    const first = await work();
    await answer("A2");
    const second = await work(await RunState.fromString(gated, first.value.state.toString()));
    expect([second.status, second.value.interruptions.length, paid.length]).toEqual(["awaiting_approval", 1, 1]);
    await answer("A1", "dana", false);
    expect((await work(second.value.state)).status).toBe("completed");
    expect(seen.told).toEqual(["The call to issue_refund was refused.", '{"id":"re_A2"}']);
  });

  it("does not let a call that must still wait abort its approved sibling's payment", async () => {
    const tools = (desk) => [refundTool((args, _, { signal }) => sleep(200, args, { signal }).then(desk.pay))];
    const { work, resume, answer, recorded } = await open([[refund("A1", 400), refund("A2", 500)]], { tools });
    const saved = (await work()).value.state.toString();
    await answer("A1");
    expect((await resume(saved)).status).toBe("awaiting_approval");
    expect((await recorded()).actions.at(-1)).toMatchObject({ args: { order_id: "A1" }, state: "succeeded" });
  });

  it("pays once on two resumes at a time", async () => {
    const { work, resume, answer, paid, recorded } = await open([[refund("A17", 400)]]);
    const saved = (await work()).value.state.toString();
    await answer("A17");
    await Promise.allSettled([resume(saved), resume(saved)]);
    expect([paid.length, (await recorded()).status]).toEqual([1, "completed"]);
  });

  it("pays nothing after a kill during the pause", async () => {
    const { work, resume, answer, paid, kill } = await open([[refund("A17", 400)]]);
    const saved = (await work()).value.state.toString();
    await answer("A17");
    await kill();
    expect([(await resume(saved)).status, paid]).toEqual(["handed_back", []]);
  });

  it("keeps the run's context, which a saved state holds, out of the ledger", async () => {
    const { work, recorded } = await open([[refund("A17", 400)]]);
    const { value } = await work("Refund me.", { context: { apiKey: "invented-secret" } });
    expect(value.state.toString()).toContain("invented-secret");
    expect(JSON.stringify(await recorded())).not.toContain("invented-secret");
  });
});

describe("calls", () => {
  it("judges the parsed arguments, gives the tool those very ones, and records no call that fails validation", async () => {
    let parses = 0;
    const parameters = z.object({
      order_id: z.string().overwrite((id) => `${id}/${++parses}`),
      amount: z.number().refine((n) => n > 0),
    });
    const script = [[refund("A1", -5)], [refund("A2")]];
    const { work, paid, recorded } = await open(script, { tools: (desk) => [refundTool(desk.pay, { parameters })] });
    expect((await work()).value.finalOutput).toBe("done");
    expect(paid).toEqual([{ order_id: expect.stringMatching(/^A2\/\d+$/), amount: 40 }]);
    expect((await recorded()).actions.map(({ args }) => args)).toEqual(paid);
  });

  it("tells the model of malformed JSON in shadow, as the SDK does without the gate", async () => {
    const { work, recorded } = await open([[{ tool: "issue_refund", args: "{not json" }]], { isLive: false });
    expect([(await work()).value.finalOutput, (await recorded()).actions]).toEqual(["done", []]);
  });

  it("leaves the SDK's pause on malformed JSON for the caller to reject, where a live tool may need approval", async () => {
    const { work, waiting, paid, recorded } = await open([
      [{ tool: "issue_refund", args: "{not json" }],
      [refund("A17")],
    ]);
    const { status, value } = await work();
    expect([status, value.interruptions.length, await waiting()]).toEqual(["awaiting_approval", 1, []]);
    expect(await recorded()).toMatchObject(LEFT_TO_ITS_LEASE);
    value.state.reject(value.interruptions[0]);
    expect([(await work(value.state)).status, paid.length]).toEqual(["completed", 1]);
  });

  it("sees a pause of the SDK's own when the caller keeps only the output, and hands back on a kill during it", async () => {
    const tools = (desk) => [refundTool(desk.pay, { needsApproval: true })];
    const { agent, gated, resume, kill, recorded } = await open([[refund("A17")]], { tools });
    const paused = await agent.runCase({ id: "T-1" }, async () => (await run(gated, "Refund me.")).state.toString());
    expect([paused.status, await recorded()]).toMatchObject(["awaiting_approval", LEFT_TO_ITS_LEASE]);
    await kill();
    expect((await resume(paused.value)).status).toBe("handed_back");
  });

  it("hands back a case whose caller swallows an error that ended the loop", async () => {
    const tools = () => [refundTool(() => Promise.reject(new Error("down")), { errorFunction: null })];
    const { agent, gated } = await open([[refund("A17")]], { tools });
    const { status } = await agent.runCase({ id: "T-1" }, () => run(gated, "Refund me.").catch(() => "sorry"));
    expect(status).toBe("handed_back");
  });

  it("records as unknown an error that the SDK swallows, and does not send it again", async () => {
    const tools = (desk) => [refundTool((args) => desk.pay(args).then(() => Promise.reject(new Error("timed out"))))];
    const { work, paid, recorded, seen } = await open([[refund("A17")], [refund("A17")]], { tools });
    await work();
    expect([paid.length, seen.told[0]]).toEqual([1, expect.stringContaining("An error occurred")]);
    expect((await recorded()).actions).toMatchObject([{ state: "unknown" }, { code: "duplicate" }]);
  });

  it.each([
    ["unknown", {}],
    ["failed", { failed: 'result == "Sorry."' }],
  ])("records as %s an error that the tool's own `errorFunction` words", async (state, settings) => {
    const tools = () => [refundTool(() => Promise.reject(new Error("timed out")), { errorFunction: () => "Sorry." })];
    const { work, recorded, seen } = await open([[refund("A17")]], { tools, config: supportWith(settings) });
    await work();
    expect([seen.told, (await recorded()).actions[0].state]).toEqual([["Sorry."], state]);
  });

  it("tells the model of a stand-in's error as of a real one, so that a rehearsal sees it try again", async () => {
    const options = { issue_refund: { simulate: () => Promise.reject(new Error("timed out")) } };
    const { work, recorded } = await open([[refund("A17")], [refund("A17")]], { options, isLive: false });
    await work();
    expect((await recorded()).actions).toMatchObject([{ state: "unknown" }, { code: "duplicate" }]);
  });

  it("sees a ToolRefusal from a tool with `errorFunction: null`, and tells the model", async () => {
    const tools = () => [
      refundTool(() => Promise.reject(new ToolRefusal("already refunded")), { errorFunction: null }),
    ];
    const { work, recorded, seen } = await open([[refund("A17")]], { tools });
    await work();
    expect([seen.told, (await recorded()).actions[0].state]).toEqual([["already refunded"], "failed"]);
  });

  it("records the payment of a tool that outlives its timeout, and blocks the retry", async () => {
    let finish = () => {};
    const late = new Promise<void>((resolve) => (finish = resolve));
    const tools = (desk) => [refundTool((args) => late.then(() => desk.pay(args)), { timeoutMs: 10 })];
    let steps = 0;
    const { work, paid, recorded, seen } = await open([[refund("A17")], [refund("A17")]], {
      tools,
      before: () => ++steps === 3 && finish(),
    });
    await work();
    expect([paid.length, seen.told[0]]).toEqual([1, expect.stringContaining("timed out")]);
    expect((await recorded()).actions).toMatchObject([{ state: "succeeded" }, { code: "duplicate" }]);
  });

  it("simulates a result that fits the output schema, and refuses without failing on it", async () => {
    const outputSchema = z.object({ id: z.string(), status: z.enum(["paid", "failed"]) });
    const tools = (desk) => [refundTool(desk.pay, { outputSchema })];
    const { work, seen } = await open([[refund("A1"), refund("A2", 9000)]], { tools, isLive: false });
    await work();
    expect(outputSchema.parse(JSON.parse(seen.told[0]))).toEqual({ id: "simulated", status: "paid" });
    expect(seen.told[1]).toContain("refused");
  });

  it("passes the action's id to the tool, and keeps the agent's listeners", async () => {
    const { work, seen, recorded, original } = await open([[refund("A17")]], {
      tools: () => [refundTool((_a, _c, details) => details.idempotencyKey)],
    });
    const heard: string[] = [];
    original.on("agent_end", (_, output) => heard.push(output));
    await work();
    expect([seen.told, heard]).toEqual([[(await recorded()).actions[0].id], ["done"]]);
  });

  it("does not call the model again after a kill", async () => {
    const { work, seen } = await open([[refund("A1")], [refund("A2")]], { before: (desk) => desk.kill() });
    expect([(await work()).status, seen.steps]).toEqual(["handed_back", [0]]);
  });
});

describe("other agents and tools", () => {
  it.each([
    ["an agent", (target) => target],
    ["a handoff", (target) => handoff(target, { onHandoff: () => {} })],
  ])("gates the tools of a target given as %s, in a circle of handoffs", async (_, wrap) => {
    function build({ model, pay }) {
      const billing = new Agent({ name: "Billing", model, tools: [refundTool(pay)] });
      const triage = new Agent({ name: "Triage", model, handoffs: [wrap(billing)] });
      billing.handoffs.push(triage);
      return triage;
    }
    const options = { issue_refund: { simulate: "refunded" } };
    const script = [[{ tool: "transfer_to_Billing", args: {} }], [refund("A17")]];
    const { work, paid, recorded, seen } = await open(script, { build, options, isLive: false });
    await work();
    expect([paid, seen.told[1]]).toEqual([[], "refunded"]);
    expect(await recorded()).toMatchObject({ actions: [{ verdict: "simulated" }], tokens: { input: 30, output: 9 } });
  });

  it("takes an agent as a tool only if it is gated, and then resumes its approvals", async () => {
    const billingOf = (pay) =>
      new Agent({ name: "Billing", model: scripted([[refund("A17", 400)]]).model, tools: [refundTool(pay)] });
    const script = [[{ tool: "billing", args: { input: "Refund A17." } }]];
    await expect(
      open(script, { tools: ({ pay }) => [billingOf(pay).asTool({ toolName: "billing" })] }),
    ).rejects.toThrow("gate that agent first");

    const tools = ({ agent, pay }) => [gateAgent(agent, billingOf(pay)).asTool({ toolName: "billing" })];
    const { work, resume, answer, paid, recorded } = await open(script, { tools });
    const saved = (await work()).value.state.toString();
    await answer("A17");
    expect([(await resume(saved)).status, paid.length]).toEqual(["completed", 1]);
    expect((await recorded()).tokens).toEqual({ input: 40, output: 12 });
  });

  it("fails the run for a tool that is added after gating", async () => {
    const { work, gated, pay, paid } = await open([[refund("A17")]], { tools: () => [], isLive: false });
    gated.tools.push(refundTool(pay));
    await expect(work()).rejects.toThrow("`issue_refund` is not behind the gate");
    expect(paid).toEqual([]);
  });

  it("refuses hosted tools unless they are declared reads, and keeps their credentials out of the release", async () => {
    const hosted = (authorization) => [
      webSearchTool(),
      hostedMcpTool({ serverLabel: "wiki", serverUrl: "https://example.com/mcp", authorization }),
    ];
    const reads = { web_search: { effect: "read" }, wiki: { effect: "read" } };
    const release = async (listed, token = "first") =>
      (await open([], { config: supportWith({}, listed), tools: () => hosted(token), isLive: false })).agent.release;
    await expect(release({})).rejects.toThrow("`web_search` runs where the gate cannot see it");
    await expect(release({ ...reads, wiki: {} })).rejects.toThrow("`wiki` runs where");
    expect(await release(reads)).toBe(await release(reads, "second"));
  });

  it.each([
    ["And my brother.", "handed_back"],
    ["Refund me.", "completed"],
  ])("after a loop that failed, ends a run that goes on with %j as %s", async (question, status) => {
    const { agent, goLive } = await openDesk();
    const errors = [new Error("overloaded")];
    const { model } = scripted([], () => errors.length > 0 && Promise.reject(errors.pop()));
    const gated = gateAgent(agent, new Agent({ name: "Support", model }));
    await goLive();
    const work = () => run(gated, "Refund me.").catch(() => run(gated, question));
    expect((await agent.runCase({ id: "T-1" }, work)).status).toBe(status);
  });

  it("refuses `mcpServers`, gates a real server's tools once they are listed, and sees their errors", async () => {
    const program = join(ROOT, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
    const dir = scratch({ "note.txt": "before" });
    const server = new MCPServerStdio({
      command: process.execPath,
      args: [program, dir],
      clientSessionTimeoutSeconds: 100,
    });
    await server.connect();
    onTestFinished(() => server.close());
    await expect(open([], { build: () => new Agent({ name: "Files", mcpServers: [server] }) })).rejects.toThrow(
      "getAllMcpTools",
    );

    const tools = await getAllMcpTools([server]);
    const path = join(dir, "note.txt");
    const script = [
      [{ tool: "write_file", args: { path, content: "after" } }],
      [{ tool: "read_text_file", args: { path } }],
    ];
    const config = { tools: { write_file: {}, read_text_file: { effect: "read" } } };
    const { work, seen } = await open(script, { config, tools: () => tools, isLive: false });
    await work();
    expect(seen.told).toEqual(['{"ok":true}', expect.stringContaining("before")]);

    const writes = [path, join(dir, "missing", "note.txt")].map((path) => ({
      tool: "write_file",
      args: { path, content: "after" },
    }));
    const live = await open([writes], { config: { ...config, live_tools: ["write_file"] }, tools: () => tools });
    await live.work();
    expect((await live.recorded()).actions.map(({ state }) => state)).toEqual(["succeeded", "unknown"]);
  });
});
