import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseExact } from "../../src/base/exact-json.ts";
import { spanLine } from "./convert.ts";
import { callsOf, jsonLines, runsIn } from "./read.ts";

const refund = { tool: "issue_refund", args: { order_id: "A17", amount: 40 } };
const RUNS = [
  { case: "T-1", actions: [refund] },
  { case: "T-2", actions: [] },
];
const asks = (...calls: [string, string, string][]) => ({
  role: "assistant",
  tool_calls: calls.map(([id, name, args]) => ({ id, function: { name, arguments: args } })),
});
const tells = (id: string, content: string) => ({ role: "tool", tool_call_id: id, content });

describe("a file of runs", () => {
  test.each([
    ["JSON Lines", jsonLines(RUNS)],
    ["a byte-order mark, CRLF and blank lines", `\uFEFF${jsonLines(RUNS).replaceAll("\n", "\r\n\r\n")}`],
    ["an array on one line", JSON.stringify(RUNS)],
    ["an indented array", JSON.stringify(RUNS, null, 2)],
    ["indented objects, as jq prints them", RUNS.map((run) => JSON.stringify(run, null, 2)).join("\n")],
  ])("may be %s", async (_, text) => {
    expect(await runsIn(text)).toMatchObject([
      { case: "T-1", calls: [refund] },
      { case: "T-2", calls: [] },
    ]);
  });

  test("gives back any text, wherever the file's chunks end", async () => {
    const awkward = fc.string({ unit: fc.constantFrom('"', "\\", "{", "}", "[", "]", "\n", ",", "é", "😀") });
    const notes = fc.sample(awkward, 6_000);
    const runs = await runsIn(
      JSON.stringify(notes.map((note) => ({ case: "T", actions: [{ tool: "t", args: { note } }] }))),
    );
    expect(runs.map((run) => run.calls[0].args.note)).toEqual(notes);
  });

  test.each([
    ['{"case": "T-3", "actions": [}', "is not valid JSON"],
    ['{"case": "T-3", "acti', "ends inside a string"],
    ['{"case": "T-3", "actions": []', "is never closed"],
    ["T-3,issue_refund", "expected a JSON object, but found `T-3,issue_refund`"],
    ['{"actions": []}', "`case` must be text, but is missing"],
    ['{"case": "T-3", "transcript": []}', "has no `messages` or `actions`"],
    ['{"case": "T-3", "messages": []}', "`messages` is empty"],
    ['{"case": "T-3", "messages": [], "actions": []}', "has both"],
    ['{"case": "T-3", "actions": [{"tool": "t", "input": {}}]}', "has `input` but no `args`"],
    ['{"case": "T-3", "actions": [], "cost": "0.2"}', "`cost` must be a number"],
    ['{"case": "T-3", "actions": [], "at": "2030-01-31T09:00"}', "not a time with its zone"],
    ['{"case": "T-3", "actions": [], "at": "2030-02-30"}', "not a time with its zone"],
  ])("names the line of %s", async (line, problem) => {
    const reading = runsIn(`${jsonLines(RUNS)}${line}\n${jsonLines(RUNS)}`);
    await expect(reading).rejects.toMatchObject({
      place: expect.stringMatching(/runs\.jsonl:3$/),
      problem: expect.stringContaining(problem),
    });
  });

  test("names the item of an array that is all on one line", async () => {
    await expect(runsIn(JSON.stringify([...RUNS, {}]))).rejects.toThrow("runs.jsonl:1 (item 3)");
  });

  test.each([
    [JSON.stringify(RUNS).slice(0, -1), "the array is never closed"],
    ["\n", "holds no records"],
    [Buffer.from('{"case": "é", "actions": []}', "latin1"), "--encoding"],
    [`{"case": "${"x".repeat(32_000_000)}"}`, "longer than 32000000 characters"],
  ])("is refused when cut short, empty, in another encoding or too large (%#)", async (content, problem) => {
    await expect(runsIn(content)).rejects.toThrow(problem);
  });

  test("gives a run's other fields, and warns once of a key that is not read", async () => {
    const warnings: string[] = [];
    const run = { case: 1001, release: "v2", cost: 0.02, duration_ms: 900, context: { tier: "gold" }, erorr: "x" };
    const times = ["2030-01-31T10:00:00+01:00", 1_896_080_400, 1_896_080_400_000];
    const runs = await runsIn(
      times.map((at) => ({ ...run, at, error: { message: "timed out" } })),
      { warn: (text) => warnings.push(text) },
    );
    for (const read of runs) {
      expect(read).toMatchObject({
        case: "1001",
        release: "v2",
        at: Date.UTC(2030, 0, 31, 9),
        cost: 0.02,
        durationMs: 900,
        context: { tier: "gold" },
        error: "timed out",
      });
    }
    expect(warnings).toEqual([expect.stringContaining("`erorr` is not read; did you mean `error`?")]);
  });
});

describe("a number beyond 2^53", () => {
  test("keeps its digits, in a record and in a call's argument text", async () => {
    const [run] = await runsIn(
      '{"case": 9007199254740993, "actions": [{"tool": "pay", "args": {"to": [-9007199254740993, 1e999, 7]}}]}',
    );
    expect(run).toMatchObject({
      case: "9007199254740993",
      calls: [{ args: { to: ["-9007199254740993", "1e999", 7] } }],
    });
    expect(await callsOf([asks(["a", "pay", '{"to": 9007199254740993}'])])).toEqual([
      { tool: "pay", args: { to: "9007199254740993" } },
    ]);
  });

  test("changes nothing around it", () => {
    const safe = fc.oneof(
      fc.string(),
      fc.maxSafeInteger(),
      fc.constant('\\": 9007199254740993'),
      fc.double({ min: -1, max: 1, noNaN: true }),
    );
    fc.assert(
      fc.property(fc.array(safe), (values) => {
        const text = JSON.stringify(values);
        expect(parseExact(`[${text}, 9007199254740993]`)).toEqual([JSON.parse(text), "9007199254740993"]);
      }),
    );
  });
});

describe("a transcript", () => {
  test("pairs a result with the latest open call of its id", async () => {
    const calls = await callsOf([
      asks(["a", "first", "{}"]),
      tells("a", "one"),
      asks(["a", "lost", "{}"]),
      asks(["a", "last", "{}"]),
      tells("a", "two"),
    ]);
    expect(calls.map(({ tool, result }) => [tool, result])).toEqual([
      ["first", "one"],
      ["lost", undefined],
      ["last", "two"],
    ]);
  });

  test("with no ids pairs results in order", async () => {
    const calls = await callsOf([
      asks(["", "first", ""], ["", "second", ""]),
      { role: "tool", content: "one" },
      { role: "tool", content: "two" },
    ]);
    expect(calls).toMatchObject([
      { tool: "first", args: {}, result: "one" },
      { tool: "second", result: "two" },
    ]);
  });

  test.each([
    ["OpenAI chat", asks(["a", "pay", '{"amount": 4'])],
    ["an older function call", { role: "assistant", function_call: { name: "pay", arguments: '{"amount": 4' } }],
    ["Responses", { type: "function_call", call_id: "a", name: "pay", arguments: '{"amount": 4' }],
    [
      "LangChain",
      { type: "ai", content: "", tool_calls: [], invalid_tool_calls: [{ id: "a", name: "pay", args: '{"amount": 4' }] },
    ],
  ])("keeps arguments that are not JSON as text: %s", async (_, message) => {
    expect(await callsOf([message])).toEqual([{ tool: "pay", args: '{"amount": 4' }]);
  });

  test("counts once a call that LangChain holds twice", async () => {
    const content = [{ type: "tool_use", id: "a", name: "pay", input: {} }];
    expect(await callsOf([{ type: "ai", content, tool_calls: [{ id: "a", name: "pay", args: {} }] }])).toHaveLength(1);
  });

  test("includes the calls that the provider ran itself", async () => {
    const calls = await callsOf([
      { type: "web_search_call", id: "w", action: { query: "refund law" } },
      { type: "mcp_call", id: "m", name: "pay", arguments: "{}", error: "no funds" },
    ]);
    expect(calls).toMatchObject([
      { tool: "web_search", args: { query: "refund law" } },
      { tool: "pay", result: "no funds", isError: true },
    ]);
  });

  test("counts a hosted call that needed approval once, approved or not", async () => {
    const request = (id: string) => ({ type: "mcp_approval_request", id, name: id, arguments: "{}" });
    const ran = { type: "mcp_call", id: "m", approval_request_id: "approved", name: "approved", output: "paid" };
    const calls = await callsOf([request("denied"), request("approved"), ran]);
    expect(calls).toMatchObject([{ tool: "denied" }, { tool: "approved", result: "paid" }]);
  });

  test("keeps a call that a person denied, since the agent proposed it", async () => {
    const calls = await callsOf([
      { role: "assistant", content: [{ type: "tool-call", toolCallId: "a", toolName: "pay", input: {} }] },
      { role: "tool", content: [{ type: "tool-result", toolCallId: "a", output: { type: "execution-denied" } }] },
    ]);
    expect(calls).toEqual([{ tool: "pay", args: {}, isError: false }]);
  });

  test.each([
    ["Gemini", { role: "model", parts: [{ functionCall: { name: "pay", args: {} } }] }],
    ["Bedrock", { role: "assistant", content: [{ toolUse: { name: "pay", input: {} } }] }],
    ["Mistral", { role: "assistant", content: "", toolCalls: [{ function: { name: "pay", arguments: "{}" } }] }],
    ["AI SDK 4 UI", { role: "assistant", content: "", parts: [{ type: "tool-invocation", toolInvocation: {} }] }],
    ["calls as text", { role: "assistant", content: "", tool_calls: '[{"name": "pay"}]' }],
    ["a new kind of block", { role: "assistant", content: [{ type: "payment", amount: 4 }] }],
    ["a new kind of item", { type: "payment_call", call_id: "a" }],
    ["LlamaIndex", { role: "assistant", content: "", additional_kwargs: { tool_calls: [{ id: "a" }] } }],
    ["a home-made log", { speaker: "bot", said: "paid" }],
  ])("of unknown shape is an error, never a run with no actions: %s", async (_, message) => {
    await expect(callsOf([{ role: "user", content: "Hello" }, message])).rejects.toThrow(
      "message 2: its shape is not known",
    );
  });

  test("that has lost a call is an error", async () => {
    await expect(callsOf([tells("a", "refunded")])).rejects.toThrow("the result `a` answers no call");
  });
});

describe("OpenTelemetry spans", () => {
  const conversation = (id: string) => ({ "gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": id });
  const tool = (name: string, args: unknown = "{}") => ({
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": name,
    "gen_ai.tool.call.arguments": args,
  });
  const tools = (runs) => runs.map((run) => [run.case, run.calls.map((call) => call.tool)]);

  test("take their case from the nearest ancestor, across lines and traces, and count once", async () => {
    const runs = await runsIn([
      spanLine({ id: "c", parent: "http", second: 2 }, tool("second")),
      spanLine({ id: "c", parent: "http", second: 2 }, tool("second")),
      spanLine({ id: "d", parent: "b" }, tool("other")),
      spanLine({ id: "http", parent: "a" }, { "http.route": "/" }),
      spanLine({ id: "a" }, conversation("T-1")),
      spanLine({ id: "b" }, conversation("T-2")),
      spanLine({ trace: "t2", id: "a", second: 1 }, { ...conversation("T-1"), ...tool("first") }),
    ]);
    expect(tools(runs)).toEqual([
      ["T-1", ["first", "second"]],
      ["T-2", ["other"]],
    ]);
    expect(runs[0]).toMatchObject({ at: 1_900_000_000_000, durationMs: 2_000 });
  });

  test("give structured arguments, and the agent's failure", async () => {
    const values = [
      { key: "amount", value: { intValue: "40" } },
      { key: "to", value: { intValue: "9007199254740993" } },
    ];
    const [run] = await runsIn([
      spanLine({ id: "b", parent: "a" }, tool("pay", { kvlistValue: { values } })),
      spanLine({ id: "a" }, conversation("T-1"), { status: { code: 2, message: "timed out" } }),
    ]);
    expect(run).toMatchObject({ error: "timed out", calls: [{ args: { amount: 40, to: "9007199254740993" } }] });
  });

  test.each([
    [
      "a tool span has no arguments",
      { ...conversation("T-1"), "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "pay" },
      "gen_ai.tool.call.arguments",
    ],
    [
      "the model called tools that no span shows",
      { ...conversation("T-1"), "gen_ai.response.finish_reasons": "tool_calls" },
      "CAPTURE_MESSAGE_CONTENT",
    ],
    ["a call has no case", tool("pay"), "--case-attribute"],
    ["none is about a model", { "http.route": "/" }, "holds no GenAI span"],
  ])("are refused when %s", async (_, attributes, help) => {
    await expect(runsIn([spanLine({ id: "a" }, attributes)])).rejects.toThrow(help);
  });
});

describe("a trace that may hide a call", () => {
  const chat = { "gen_ai.operation.name": "chat", "gen_ai.conversation.id": "T-1" };
  const replying = (...parts) => ({
    ...chat,
    "gen_ai.output.messages": JSON.stringify([{ role: "assistant", parts }]),
  });
  const pay = (id?: string) => ({ type: "tool_call", id, name: "pay", arguments: { amount: 4 } });
  const executed = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "pay" };
  const paid = { ...executed, "gen_ai.tool.call.arguments": '{"amount":4}' };
  const runOf = async (...spans) => {
    const lines = spans.map((span, second) => spanLine({ id: `s${second}`, second }, span));
    return (await runsIn(lines))[0];
  };
  const wanted = { ...chat, "gen_ai.response.finish_reasons": "tool_calls" };

  test.each([
    ["no reply is recorded", [chat]],
    ["one reply of two is recorded", [chat, replying({ type: "text", content: "Done" })]],
    ["the only reply is empty", [replying({ type: "text", content: "" })]],
    ["a reply was cut short", [{ ...chat, "gen_ai.output.messages": '[{"parts":[{"type":"tool_call","na' }]],
    ["there is no span of a model", [{ "gen_ai.conversation.id": "T-1" }]],
    ["the provider ran a tool", [replying({ type: "server_tool_call", name: "pay" }), paid]],
    ["it is OpenInference's", [replying({ type: "text", content: "Done" }), { "openinference.span.kind": "TOOL" }]],
    ["the reply is in numbered attributes", [{ ...chat, "gen_ai.completion.0.tool_calls.0.name": "pay" }]],
    ["two replies called tools, and one has a span", [wanted, paid, wanted]],
  ])("is refused when %s", async (_, spans) => {
    await expect(runOf(...spans)).rejects.toThrow(/no span s(ays|hows)|cannot be read/);
  });

  test("gives no call where the reply is only talk, or the model failed", async () => {
    expect(await runOf(replying({ type: "text", content: "No" }))).toMatchObject({ calls: [], error: undefined });
    const [failed] = await runsIn([spanLine({ id: "a" }, chat, { status: { code: 2, message: "overloaded" } })]);
    expect(failed).toMatchObject({ calls: [], error: "overloaded" });
  });

  test("pairs calls and spans one for one where either has no id", async () => {
    expect((await runOf(replying(pay("a"), pay("b")), paid)).calls).toHaveLength(2);
    expect((await runOf(replying(pay()), { ...paid, "gen_ai.tool.call.id": "a" })).calls).toHaveLength(1);
  });

  test.each([
    ["its arguments", paid, 1],
    ["no arguments", executed, 1],
    ["other arguments", { ...paid, "gen_ai.tool.call.arguments": '{"amount":9}' }, 2],
  ])("counts a span inside one of the same tool, with %s", async (_, inner, count) => {
    const [run] = await runsIn([
      spanLine({ id: "a" }, { ...paid, "gen_ai.conversation.id": "T-1" }),
      spanLine({ id: "http", parent: "a" }, { "http.route": "/" }),
      spanLine({ id: "b", parent: "http" }, inner),
    ]);
    expect(run.calls).toHaveLength(count);
  });
});

describe("no call is lost or mistaken", () => {
  const hosted = { type: "mcp_call", id: "m", name: "pay", arguments: "{}", output: "paid" };
  const close = { id: "c", name: "close", args: {} };

  test.each([
    { content: [hosted, { type: "function_call", call_id: "c", name: "close", arguments: "{}" }] },
    { content: "", additional_kwargs: { tool_outputs: [hosted] } },
    { content: [hosted], additional_kwargs: { tool_outputs: [hosted] } },
    { content: [{ type: "mcp_tool_use", id: "m", name: "pay", input: {} }] },
  ])("that a provider ran beside LangChain's own (%#)", async (fields) => {
    const calls = await callsOf([{ type: "ai", tool_calls: [close], ...fields }]);
    expect(calls.map(({ tool }) => tool)).toEqual(["pay", "close"]);
  });

  test("in a block of unknown kind beside LangChain's own", async () => {
    const message = { type: "ai", tool_calls: [close], content: [{ type: "payment" }] };
    await expect(callsOf([message])).rejects.toThrow("its shape is not known");
  });

  test("for one of the same name in another namespace", async () => {
    const update = (namespace) => ({ type: "function_call", call_id: "a", namespace, name: "update", arguments: "{}" });
    const calls = await callsOf(["crm", "billing", "update", undefined].map(update));
    expect(calls.map(({ tool }) => tool)).toEqual(["crm.update", "billing.update", "update", "update"]);
  });

  test("for another with the same id in one reply", async () => {
    const calls = await callsOf([asks(["a", "first", ""], ["a", "second", ""]), tells("a", "one"), tells("a", "two")]);
    expect(calls.map(({ result }) => result)).toEqual(["one", "two"]);
  });

  test.each([{ erorr: "x" }, { exception: { message: "x" } }, { status: "failed" }, { tool_calls: [{ name: "pay" }] }])(
    "nor a crash, under a key that is not read: %j",
    async (more) => {
      await expect(runsIn([{ case: "T-1", actions: [], ...more }])).rejects.toThrow("is not read, and may");
    },
  );
});
