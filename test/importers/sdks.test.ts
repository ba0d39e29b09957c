import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import { mapChatMessagesToStoredMessages } from "@langchain/core/messages";
import * as agents from "@openai/agents";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import * as ai7 from "ai";
import * as ai6 from "ai-v6";
import { MockLanguageModelV3 } from "ai-v6/test";
import * as langchain from "langchain";
import OpenAI from "openai";
import { describe, expect, onTestFinished, test } from "vitest";
import * as z from "zod";
import { callsOf, runsIn } from "./read.ts";

agents.setTracingDisabled(true);

/** The scripted model's turns: a read, then two refunds at once, then a reply. All else is the real SDK. */
const SCRIPT = [
  [{ id: "c1", name: "lookup_order", args: { order_id: "A17" } }],
  [
    { id: "c2", name: "issue_refund", args: { order_id: "A17", amount: 40 } },
    { id: "c3", name: "issue_refund", args: { order_id: "B2", amount: 900 } },
  ],
  [],
];

const TOOLS = [
  { name: "lookup_order", schema: z.object({ order_id: z.string() }), run: () => ({ total: 40 }) },
  {
    name: "issue_refund",
    schema: z.object({ order_id: z.string(), amount: z.number() }),
    run: ({ amount }) => {
      if (amount > 500) throw new Error("over the limit");
      return "refunded";
    },
  },
];

/** `flagsErrors` says whether the format can mark a result as an error. */
const expected = (flagsErrors: boolean) => [
  { tool: "lookup_order", args: { order_id: "A17" }, result: { total: 40 }, isError: false },
  { tool: "issue_refund", args: { order_id: "A17", amount: 40 }, result: "refunded", isError: false },
  {
    tool: "issue_refund",
    args: { order_id: "B2", amount: 900 },
    result: expect.stringContaining("over the limit"),
    isError: flagsErrors,
  },
];

function resultText(name: string, args) {
  try {
    const result = TOOLS.find((tool) => tool.name === name).run(args);
    return typeof result === "string" ? result : JSON.stringify(result);
  } catch (error) {
    return String(error);
  }
}

const REPLIES = {
  "/chat/completions": (calls) => {
    const toolCalls = calls.map(({ id, name, args }) => ({
      id,
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    }));
    const message = {
      role: "assistant",
      refusal: null,
      ...(calls.length ? { content: null, tool_calls: toolCalls } : { content: "Done." }),
    };
    return {
      id: "r",
      object: "chat.completion",
      choices: [{ index: 0, message, finish_reason: calls.length ? "tool_calls" : "stop" }],
    };
  },
  "/responses": (calls) => {
    const made = calls.map(({ id, name, args }) => ({
      type: "function_call",
      id: `fc_${id}`,
      call_id: id,
      name,
      arguments: JSON.stringify(args),
      status: "completed",
    }));
    const reply = {
      type: "message",
      id: "m",
      role: "assistant",
      status: "completed",
      content: [{ type: "output_text", text: "Done.", annotations: [] }],
    };
    return {
      id: "r",
      object: "response",
      status: "completed",
      output: [{ type: "reasoning", id: `rs_${calls.length}`, summary: [] }, ...(calls.length ? made : [reply])],
    };
  },
  "/v1/messages": (calls) => ({
    id: "r",
    type: "message",
    role: "assistant",
    content: [
      { type: "text", text: "One moment." },
      ...calls.map(({ id, name, args }) => ({ type: "tool_use", id, name, input: args })),
    ],
    stop_reason: calls.length ? "tool_use" : "end_turn",
    usage: { input_tokens: 1, output_tokens: 1 },
  }),
};

async function scriptedServer() {
  let turn = 0;
  const server = createServer(async (request, response) => {
    await json(request);
    const reply = REPLIES[request.url.split("?")[0]](SCRIPT[turn++]);
    response.setHeader("content-type", "application/json").end(JSON.stringify(reply));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  return { baseURL: `http://127.0.0.1:${server.address().port}`, apiKey: "none", maxRetries: 0 };
}

const ASK = { role: "user", content: "Refund my orders." };

test("the messages of OpenAI's tool runner are read", async () => {
  const tools = TOOLS.map(({ name }) => ({
    type: "function",
    function: { name, parameters: {}, parse: JSON.parse, function: (args) => resultText(name, args) },
  }));
  const runner = new OpenAI(await scriptedServer()).chat.completions.runTools({
    model: "scripted",
    messages: [ASK],
    tools,
  });
  await runner.done();
  expect(await callsOf(runner.messages)).toEqual(expected(false));
});

test("the items of OpenAI's Responses API are read", async () => {
  const client = new OpenAI(await scriptedServer());
  const input = [ASK];
  for (const _ of SCRIPT) {
    const { output } = await client.responses.create({ model: "scripted", input });
    input.push(...output);
    for (const { call_id, name, arguments: args } of output.filter(({ type }) => type === "function_call")) {
      input.push({ type: "function_call_output", call_id, output: resultText(name, JSON.parse(args)) });
    }
  }
  expect(await callsOf(input)).toEqual(expected(false));
});

test.each([
  ["Responses", agents.OpenAIResponsesModel],
  ["chat completions", agents.OpenAIChatCompletionsModel],
])("an Agents SDK history on %s is read", async (_, Model) => {
  const model = new Model(new OpenAI(await scriptedServer()), "scripted");
  const tools = TOOLS.map(({ name, schema, run }) =>
    agents.tool({
      name,
      description: name,
      parameters: schema,
      execute: run,
      errorFunction: (_, error) => String(error),
    }),
  );
  const { history } = await agents.run(new agents.Agent({ name: "support", model, tools }), ASK.content);
  expect(await callsOf(history)).toEqual(expected(false));
});

test("the messages of Anthropic's tool runner are read", async () => {
  const tools = TOOLS.map(({ name, schema, run }) =>
    betaTool({
      name,
      description: name,
      inputSchema: z.toJSONSchema(schema),
      run: (args) => run(args) && resultText(name, args),
    }),
  );
  const client = new Anthropic(await scriptedServer());
  const runner = client.beta.messages.toolRunner({ model: "scripted", max_tokens: 100, messages: [ASK], tools });
  await runner.runUntilDone();
  expect(await callsOf(runner.params.messages)).toEqual(expected(true));
});

test("a LangChain agent's messages are read, serialised or stored", async () => {
  const tools = TOOLS.map(({ name, schema, run }) => langchain.tool(run, { name, schema }));
  const agent = langchain.createAgent({ model: new langchain.FakeToolCallingModel({ toolCalls: SCRIPT }), tools });
  const { messages } = await agent.invoke({ messages: [ASK] });
  expect(await callsOf(messages)).toEqual(expected(true));
  expect(await callsOf(mapChatMessagesToStoredMessages(messages))).toEqual(expected(true));
});

function aiSettings(ai, script = SCRIPT) {
  let turn = 0;
  const next = () => {
    const calls = script[turn++].map(({ id, name, args }) => ({
      type: "tool-call",
      toolCallId: id,
      toolName: name,
      input: typeof args === "string" ? args : JSON.stringify(args),
    }));
    const finishReason = { unified: calls.length ? "tool-calls" : "stop" };
    return { calls, finishReason, usage: { inputTokens: { total: 1 }, outputTokens: { total: 1 } } };
  };
  const model = new MockLanguageModelV3({
    doGenerate: async () => {
      const { calls, ...rest } = next();
      return { content: [{ type: "text", text: "One moment." }, ...calls], warnings: [], ...rest };
    },
    doStream: async () => {
      const { calls, ...rest } = next();
      return { stream: ai.simulateReadableStream({ chunks: [...calls, { type: "finish", ...rest }] }) };
    },
  });
  const tools = Object.fromEntries(
    TOOLS.map(({ name, schema, run }) => [name, ai.tool({ inputSchema: schema, execute: run })]),
  );
  return { model, tools, messages: [ASK], stopWhen: ai.stepCountIs(5) };
}

describe.each([
  [6, ai6],
  [7, ai7],
])("AI SDK %i", (_, ai) => {
  test("model messages are read", async () => {
    const result = await ai.generateText(aiSettings(ai));
    expect(await callsOf([ASK, ...(result.responseMessages ?? result.response.messages)])).toEqual(expected(true));
  });

  test("UI messages are read", async () => {
    const stream = ai.streamText(aiSettings(ai)).toUIMessageStream({ onError: String });
    let last;
    for await (const message of ai.readUIMessageStream({ stream })) last = message;
    expect(await callsOf([last])).toEqual(expected(true));
  });
});

describe("the AI SDK's spans, exported by the OpenTelemetry SDK", () => {
  async function traced(settings = {}, script = SCRIPT) {
    const exporter = new InMemorySpanExporter();
    const tracer = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer("test");
    const telemetry = { isEnabled: true, tracer, metadata: { ticket: "T-1" }, ...settings };
    await ai6.generateText({ ...aiSettings(ai6, script), experimental_telemetry: telemetry });
    const lines = exporter.getFinishedSpans().map((span) => Buffer.from(JsonTraceSerializer.serializeRequest([span])));
    return runsIn(lines.join("\n"), { caseAttribute: "ai.telemetry.metadata.ticket" });
  }

  test("are read", async () => {
    const [run, ...others] = await traced();
    expect([run.case, others]).toEqual(["T-1", []]);
    expect(run.calls).toHaveLength(3);
    expect(run.calls).toEqual(expect.arrayContaining(expected(true)));
    expect(run.messages).toEqual([
      { ...ASK, after: 0 },
      ...[0, 1, 3].map((after) => ({ role: "assistant", content: "One moment.", after })),
    ]);
  });

  test("give a call that never ran, because its arguments were broken", async () => {
    const [run] = await traced({}, [[{ id: "c1", name: "issue_refund", args: '{"amount": 4' }], []]);
    expect(run.calls).toEqual([{ tool: "issue_refund", args: '{"amount": 4' }]);
  });

  test("are refused when arguments were not recorded, naming the setting", async () => {
    await expect(traced({ recordOutputs: false })).rejects.toThrow(/has no arguments.*\nhelp: .*recordOutputs/);
  });
});
