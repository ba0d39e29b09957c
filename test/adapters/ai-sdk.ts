import { describe, expect, it } from "vitest";
import { z } from "zod";
import { gateModel, gateTools } from "../../src/adapters/ai-sdk/index.ts";
import { conformance } from "./conformance.ts";
import {
  type Before,
  driverFor,
  LEFT_TO_ITS_LEASE,
  lookup,
  ORDER,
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

const ASK = [{ role: "user", content: "Refund me." }];
const usage = { inputTokens: { total: 10 }, outputTokens: { total: 3 } };

/** The history with a "yes" to each of its requests for approval, as a client would send it back. */
function answered({ history }: any, approved = true) {
  const requests = history.at(-1).content.filter(({ type }) => type === "tool-approval-request");
  const content = requests.map(({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved }));
  return JSON.parse(JSON.stringify([...history, { role: "tool", content }]));
}

/** The tests of one major version. The adapter must have been loaded with that version as `ai`. */
export function aiSdkSuite(version: 6 | 7, ai: any, MockModel: any) {
  /** A scripted model, which keeps what it was last told of its calls. */
  function scripted(script: Script, before?: Before) {
    const seen = { steps: [] as number[], told: [] as string[] };
    async function respond({ prompt }) {
      const step = prompt.filter(({ role }) => role === "assistant").length;
      const results = prompt.flatMap(({ role, content }) => (role === "tool" ? content : []));
      seen.told = results.map(({ output }) =>
        typeof output.value === "string" ? output.value : JSON.stringify(output.value),
      );
      seen.steps.push(step);
      await before?.(step);
      const calls = (script[step] ?? []).map(({ tool, args, id }, index) => ({
        type: "tool-call",
        toolCallId: id ?? `call-${step}-${index}`,
        toolName: tool,
        input: JSON.stringify(args),
      }));
      const text = calls.length > 0 ? script[step][0].says : "done";
      return { calls, text, finishReason: { unified: calls.length > 0 ? "tool-calls" : "stop" } };
    }
    const model = new MockModel({
      doGenerate: async (request) => {
        const { calls, text, finishReason } = await respond(request);
        return { content: text ? [{ type: "text", text }, ...calls] : calls, finishReason, usage, warnings: [] };
      },
      doStream: async (request) => {
        const { calls, text, finishReason } = await respond(request);
        const deltas = [text?.slice(0, 2), text?.slice(2)].map((delta) => ({ type: "text-delta", id: "t", delta }));
        const said = text ? [{ type: "text-start", id: "t" }, ...deltas, { type: "text-end", id: "t" }] : [];
        return {
          stream: ai.simulateReadableStream({ chunks: [...said, ...calls, { type: "finish", finishReason, usage }] }),
        };
      },
    });
    return { model, seen };
  }

  const refundTool = (execute: any, fields = {}) =>
    ai.tool({ description: "Refunds.", inputSchema: REFUND, execute, ...fields });

  async function generate(method: string, settings: any) {
    const result = await ai[method]({ messages: ASK, stopWhen: ai.stepCountIs(9), onError: () => {}, ...settings });
    const parts = [];
    if (method === "streamText") for await (const part of result.fullStream) parts.push(part);
    await result.text;
    const added = version === 7 ? await result.responseMessages : (await result.response).messages;
    return { parts, history: [...(settings.messages ?? ASK), ...added] };
  }

  describe.each(["generateText", "streamText"])(`AI SDK ${version} %s`, (method) => {
    conformance(
      method,
      driverFor((agent, parts) => {
        const made = parts.map(({ name, schema, body }) => [name, ai.tool({ inputSchema: schema, execute: body })]);
        const tools = gateTools(agent, Object.fromEntries(made));
        return async (script, before) => {
          const { model, seen } = scripted(script, before);
          await generate(method, { model: gateModel(agent, model), tools });
          return seen.told;
        };
      }),
    );

    const isOnBothLedgers = version === 7 && method === "streamText";
    const isRemote = version === 7 && method === "generateText";
    frameworkConformance(
      method,
      { canEdit: true, isOnBothLedgers, isRemote },
      (agent, parts, { isReviewed, options }) => {
        const made = parts.map(({ name, schema, body }) => [
          name,
          ai.tool({ inputSchema: schema, execute: body, needsApproval: isReviewed }),
        ]);
        const tools = gateTools(agent, Object.fromEntries(made), options);
        return ({ script, before, signal, steps = 9, saved, review, next }) => {
          const messages = next
            ? [...saved.history, { role: "user", content: next }]
            : saved
              ? answered(saved, review !== "reject")
              : ASK;
          if (review?.edit) messages.at(-2).content[0].input = review.edit;
          const { model } = scripted(script, before);
          return generate(method, { model, tools, messages, abortSignal: signal, stopWhen: ai.stepCountIs(steps) });
        };
      },
    );

    async function open(
      script,
      { config = SUPPORT, tool = (desk) => refundTool(desk.pay), options, before, isLive = true }: any = {},
    ) {
      const desk = await openDesk(config);
      const { agent } = desk;
      const { model, seen } = scripted(script, () => before?.(desk));
      const tools = gateTools(agent, { issue_refund: tool(desk) }, options);
      if (isLive) await desk.goLive();
      const run = (settings = {}): Promise<any> =>
        agent.runCase({ id: "T-1" }, () => generate(method, { model: gateModel(agent, model), tools, ...settings }));
      return { ...desk, model, tools, seen, run };
    }

    it("leaves a sub-agent's words out of the conversation", async () => {
      const { agent, recorded, pay } = await openDesk();
      const inner = gateTools(agent, { issue_refund: refundTool(pay) });
      const messages = [{ role: "user", content: "Pay A17." }];
      const execute = async () => {
        await generate(method, {
          model: scripted([[{ ...refund("A17"), id: "inner", says: "Paying." }]]).model,
          tools: inner,
          messages,
        });
        return "paid";
      };
      const tools = gateTools(agent, { lookup_order: ai.tool({ inputSchema: ORDER, execute }) });
      const { model } = scripted([[{ ...lookup(), says: "Asking billing." }]]);
      await agent.runCase({ id: "T-1" }, () => generate(method, { model, tools }));
      expect(saidIn(await recorded())).toEqual([
        "0 user: Refund me.",
        "0 assistant: Asking billing.",
        "2 assistant: done",
      ]);
    });

    it("pays three parallel refunds once each, however often their history is replayed", async () => {
      const { run, answer, paid, waiting, seen } = await open([THREE_REFUNDS]);
      const paused = await run();
      expect([paused.status, (await waiting()).length]).toEqual(["awaiting_approval", 3]);
      const messages = answered(paused.value);
      expect((await run({ messages })).status).toBe("awaiting_approval");
      expect(paid).toEqual([]);

      const statuses = [];
      for (const [index, order] of ["A2", "A3", "A1"].entries()) {
        await answer(order);
        statuses.push((await run({ messages })).status);
        expect(paid.slice(index)).toMatchObject([{ order_id: order }]);
      }
      expect(statuses).toEqual(["awaiting_approval", "awaiting_approval", "completed"]);
      await Promise.all([run({ messages }), run({ messages })]);
      expect(paid).toHaveLength(3);
      expect(seen.told).toEqual(["A1", "A2", "A3"].map((order) => `{"id":"re_${order}"}`));
    });

    it("pays once on two replays at a time", async () => {
      const { run, answer, paid, recorded } = await open([[refund("A17", 400)]]);
      const messages = answered((await run()).value);
      await answer("A17");
      await Promise.allSettled([run({ messages }), run({ messages })]);
      expect([paid.length, (await recorded()).status]).toEqual([1, "completed"]);
    });

    it("does not pay an amount that was edited in the history after its approval", async () => {
      const { run, answer, paid, waiting } = await open([[refund("A17", 400)]]);
      const messages = answered((await run()).value);
      await answer("A17");
      await run({ messages: JSON.parse(JSON.stringify(messages).replaceAll('"amount":400', '"amount":4000')) });
      expect(paid).toEqual([]);
      expect(await waiting()).toMatchObject([{ args: { amount: 4000 } }]);
    });

    it("pays nothing after a kill during the pause", async () => {
      const { run, answer, paid, kill, recorded } = await open([[refund("A17", 400)]]);
      const messages = answered((await run()).value);
      await answer("A17");
      await kill();
      expect((await run({ messages })).status).toBe("handed_back");
      expect([paid, (await recorded()).error]).toEqual([[], undefined]);
    });

    it("ends the loop on a kill: at once with gateModel, and at the next call without", async () => {
      const script = [[refund("A1")], [refund("A2")], [refund("A3")]];
      const wrapped = await open(script, { before: (desk) => desk.kill() });
      expect([(await wrapped.run()).status, wrapped.seen.steps]).toEqual(["handed_back", [0]]);
      const bare = await open(script, { before: (desk) => desk.kill() });
      expect([(await bare.run({ model: bare.model })).status, bare.seen.steps]).toEqual(["handed_back", [0, 1]]);
    });

    it("keeps a tool's own `needsApproval`, and does not complete while it waits", async () => {
      const { run, paid, recorded } = await open([[refund("A17")]], {
        tool: (desk) => refundTool(desk.pay, { needsApproval: true }),
      });
      const messages = answered((await run()).value);
      expect([paid, await recorded()]).toMatchObject([[], LEFT_TO_ITS_LEASE]);
      expect([(await run({ messages })).status, paid.length]).toEqual(["completed", 1]);
    });

    it("hands back a case whose model fails, which a stream only logs", async () => {
      const { agent, model, tools, recorded } = await open([], {
        before: () => Promise.reject(new Error("overloaded")),
      });
      const work = async () => {
        const result = await ai[method]({ model: gateModel(agent, model), tools, messages: ASK, onError: () => {} });
        await result.consumeStream?.();
      };
      await agent.runCase({ id: "T-1" }, work).catch(() => {});
      expect(await recorded()).toMatchObject({ status: "handed_back", error: "overloaded" });
    });

    it("completes with `gateTools` alone when only the text is awaited, beside another loop that fails", async () => {
      const { agent, model, tools } = await open([[refund("A17")]]);
      const broken = scripted([], () => Promise.reject(new Error("overloaded"))).model;
      const work = async () => {
        await (await ai[method]({ model, tools, messages: ASK, stopWhen: ai.stepCountIs(9) })).text;
        await ai.generateText({ model: broken, prompt: "A title, please." }).catch(() => {});
      };
      expect((await agent.runCase({ id: "T-1" }, work)).status).toBe("completed");
    });

    it("completes a loop that is meant to end on a write", async () => {
      for (const stopWhen of [ai.stepCountIs(1), ai.hasToolCall("issue_refund")]) {
        const { run, model } = await open([[refund("A17")]]);
        expect((await run({ model, stopWhen })).status).toBe("completed");
      }
    });

    it.each([
      ["a count, after a write", [[lookup()], [refund("A17")]], ai.stepCountIs(2), "handed_back"],
      ["a count beside a call", [[lookup()], [refund("A17")]], [ai.stepCountIs(2), ai.hasToolCall("x")], "handed_back"],
      ["a read", [[refund("A17")], [lookup()]], [ai.stepCountIs(9), ai.hasToolCall("lookup_order")], "completed"],
      ["a write", [[lookup()], [refund("A17")]], [ai.stepCountIs(2), ai.hasToolCall("issue_refund")], "completed"],
      ["a result", [[lookup()]], ({ steps }) => steps.at(-1).toolResults.some(({ output }) => output), "completed"],
    ])("tells whether a loop is done when it stops on %s", async (_, script, stopWhen, status) => {
      const { agent, pay, goLive } = await openDesk();
      const lookup_order = ai.tool({ inputSchema: ORDER, execute: () => "shipped" });
      const tools = gateTools(agent, { lookup_order, issue_refund: refundTool(pay) });
      await goLive();
      const work = () => generate(method, { model: scripted(script).model, tools, stopWhen });
      expect((await agent.runCase({ id: "T-1" }, work)).status).toBe(status);
    });

    it.each([
      ["another question", [{ role: "user", content: "And my brother." }], "handed_back"],
      ["the same one and a nudge", [...ASK, { role: "user", content: "Try again." }], "completed"],
    ])("after a loop that failed, takes one with %s for what it is", async (_, messages, status) => {
      const { agent, model, tools } = await open([[refund("A17")]]);
      const broken = scripted([], () => Promise.reject(new Error("overloaded"))).model;
      const work = async () => {
        await generate(method, { model: broken, tools }).catch(() => {});
        await generate(method, { model, tools, messages });
      };
      expect((await agent.runCase({ id: "T-1" }, work)).status).toBe(status);
    });

    it("does not take a computed value from an edited history", async () => {
      const inputSchema = REFUND.extend({ key: z.uuid().default(() => crypto.randomUUID()) });
      const tool = (desk) => refundTool(desk.pay, { inputSchema, needsApproval: true });
      for (const edit of [{ amount: 41 }, { key: "not a uuid" }]) {
        const { run, paid } = await open([[refund("A17")]], { tool });
        const messages = answered((await run()).value);
        Object.assign(messages.at(-2).content[0].input, edit);
        await run({ messages });
        expect(paid).toEqual([]);
      }
    });

    if (version === 7) {
      it("refuses in shadow to work with its telemetry off, unless the model is gated", async () => {
        const telemetry = { isEnabled: false };
        const bare = await open([[refund("A17")]], { isLive: false });
        await expect(bare.run({ model: bare.model, telemetry })).rejects.toThrow("hides the model's errors");
        const gated = await open([[refund("A17")]]);
        expect([(await gated.run({ telemetry })).status, gated.paid.length]).toEqual(["completed", 1]);
      });

      it("judges the agent on a call that `toolApproval` denies, and does not wait for it", async () => {
        const { run, model, recorded } = await open([[refund("A17")]], { isLive: false });
        await run({ model, toolApproval: () => "denied" });
        expect(await recorded()).toMatchObject({ status: "completed", actions: [refund("A17")] });
      });
    }

    if (version === 7)
      it("still waits for a person when a global `toolApproval` overrides the tool's", async () => {
        const { run, paid, seen } = await open([[refund("A17", 400)]]);
        expect((await run({ toolApproval: () => undefined })).status).toBe("awaiting_approval");
        expect([paid, seen.steps]).toEqual([[], [0]]);
      });

    it("passes the context and the action's id to the tool, and records tokens", async () => {
      const echo = (_, { context, experimental_context, idempotencyKey }) =>
        `${(context ?? experimental_context).user} ${idempotencyKey}`;
      const { run, seen, recorded } = await open([[refund("A17")]], { tool: () => refundTool(echo) });
      await run(
        version === 6 ? { experimental_context: { user: "ana" } } : { toolsContext: { issue_refund: { user: "ana" } } },
      );
      const { actions, tokens } = await recorded();
      expect([seen.told, tokens]).toEqual([[`ana ${actions[0].id}`], { input: 20, output: 6 }]);
    });

    it("runs a generator tool live and simulates it in shadow", async () => {
      const tool = (desk) =>
        refundTool(async function* (args) {
          yield "paying";
          yield await desk.pay(args);
        });
      const live = await open([[refund("A17")]], { tool });
      const { parts } = (await live.run()).value;
      const previews = parts.filter(({ preliminary }) => preliminary).map(({ output }) => output);
      expect(previews).toEqual(method === "streamText" ? ["paying", { id: "re_A17" }] : []);
      expect(live.seen.told).toEqual(['{"id":"re_A17"}']);
      expect((await live.recorded()).actions).toMatchObject([{ state: "succeeded", result: { id: "re_A17" } }]);

      const shadow = await open([[refund("A17"), refund("A18", 9000)]], { tool, isLive: false });
      await shadow.run();
      expect([shadow.paid, shadow.seen.told]).toEqual([[], ['{"ok":true}', expect.stringContaining("refused")]]);
    });

    it("runs to its end a generator that a plain function returns", async () => {
      async function* paying(desk, args) {
        yield await desk.pay(args);
      }
      const { run, seen } = await open([[refund("A17")]], { tool: (desk) => refundTool((args) => paying(desk, args)) });
      await run();
      expect(seen.told).toEqual(['{"id":"re_A17"}']);
    });

    it.each([
      [
        "from its output schema",
        { outputSchema: z.object({ receipt: z.object({ id: z.string() }) }) },
        undefined,
        "simulated",
      ],
      ["from `simulate`", {}, { issue_refund: { simulate: { receipt: { id: "re_1" } } } }, "re_1"],
      ["with neither", {}, undefined, '{"ok":true}'],
    ])("simulates a tool that has `toModelOutput`: %s", async (_, fields, options, expected) => {
      const toModelOutput = ({ output }) => ({ type: "text", value: output.receipt.id });
      const tool = (desk) => refundTool(desk.pay, { ...fields, toModelOutput });
      const { run, seen } = await open([[refund("A17")]], { tool, options, isLive: false });
      await run();
      expect(seen.told).toEqual([expected]);
    });
  });

  describe(`AI SDK ${version} set-up`, () => {
    const search = {
      type: "provider",
      id: "acme.search",
      args: { region: "eu" },
      inputSchema: ORDER,
      isProviderExecuted: true,
    };

    it("refuses a provider's tool and a tool with no `execute`, unless it is declared a read", async () => {
      const { agent } = await openDesk(supportWith({}, { search: { effect: "read" } }));
      expect(() => gateTools(agent, { browse: search as any })).toThrow("`browse` runs where the gate cannot see it");
      expect(() => gateTools(agent, { issue_refund: refundTool(undefined) })).toThrow("cannot see it");
      const tools = gateTools(agent, { search: search as any });
      const { model, seen } = scripted([]);
      await agent.runCase({ id: "T-1" }, () => generate("generateText", { model: gateModel(agent, model), tools }));
      expect(seen.steps).toEqual([0]);
    });

    it("fails the run when the model is given a tool that is not gated, or no run", async () => {
      const { agent, pay, paid } = await openDesk();
      const originals = { issue_refund: refundTool(pay) };
      const gated = gateTools(agent, originals);
      const model = gateModel(agent, scripted([[refund("A17"), lookup()]]).model);
      for (const tools of [originals, { ...gated, search }]) {
        await expect(agent.runCase({ id: "T-1" }, () => generate("generateText", { model, tools }))).rejects.toThrow(
          "is not behind the gate",
        );
      }
      await expect(generate("generateText", { model, tools: gated })).rejects.toThrow("outside runCase");
      expect(paid).toEqual([]);
    });

    it("refuses a computed default that `zodSchema` hides, and takes a constant one", async () => {
      async function runWith(note) {
        const { agent, pay } = await openDesk();
        gateTools(agent, { issue_refund: refundTool(pay, { inputSchema: ai.zodSchema(REFUND.extend({ note })) }) });
        return agent.runCase({ id: "T-1" }, () => "done");
      }
      for (const computed of [() => crypto.randomUUID(), () => new Date().toDateString()])
        await expect(runWith(z.string().default(computed))).rejects.toThrow("has a computed default");
      await expect(runWith(z.string().default("none"))).resolves.toMatchObject({ status: "completed" });
    });

    it("asks for a `simulate` that fits the output schema", async () => {
      const tools = {
        issue_refund: refundTool(() => {}, { outputSchema: z.object({ id: z.string().regex(/^re_\d+$/) }) }),
      };
      const gateWith = async (settings) => gateTools((await openDesk(supportWith(settings))).agent, tools);
      await expect(gateWith({})).rejects.toThrow("give the tool a `simulate` value");
      await expect(gateWith({ simulate: { id: 1 } })).rejects.toThrow("does not fit its output schema");
      await expect(gateWith({ simulate: { id: "re_1" } })).resolves.toHaveProperty("issue_refund");
    });
  });
}
