import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { importDecisionsFile, importRunsFile } from "../../src/importers/import.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { readEvidence } from "../../src/ledger/queries/evidence.ts";
import { scratch } from "../support/scratch.ts";
import { CONVERSIONS, spanLine } from "./convert.ts";
import { all, jsonLines, runsIn } from "./read.ts";

const TOOLS = { lookup_order: { effect: "read" }, issue_refund: {} };

const user = (content: unknown) => ({ role: "user", content });
const assistant = (content: unknown) => ({ role: "assistant", content });
const calling = (content: string | null, name: string, args: object, result: unknown = "ok") => [
  {
    ...assistant(content),
    tool_calls: [{ id: name, type: "function", function: { name, arguments: JSON.stringify(args) } }],
  },
  { role: "tool", tool_call_id: name, name, content: JSON.stringify(result) },
];

const CHAT = [
  { role: "system", content: "Be kind." },
  user("My lamp broke."),
  ...calling("Let me look.", "lookup_order", { order_id: "A17" }, { total: 40 }),
  assistant("Shall I refund it?"),
  user("Yes."),
  user("Please."),
  ...calling(null, "issue_refund", { order_id: "A17", amount: 40 }),
  assistant("Done."),
];

async function openImports() {
  const dir = scratch({});
  const file = join(dir, "records.jsonl");
  const ledger = await Ledger.open(join(dir, "ledger.db"), { create: true });
  onTestFinished(() => ledger.close());
  const warnings: string[] = [];
  const warn = (text: string) => void warnings.push(text);
  return async function load(records: unknown[], settings = {}, decisions: unknown[] = []) {
    const spec = loadConfig({ agents: { support: { tools: TOOLS, ...settings } } }).agents.get("support");
    writeFileSync(file, jsonLines(records));
    const counts = await importRunsFile(ledger, spec, { file, warn });
    writeFileSync(file, jsonLines(decisions));
    if (decisions.length > 0) await importDecisionsFile(ledger, spec, { file, warn, source: "people" });
    const [evidence] = await all(readEvidence(ledger, { agent: "support", release: counts.releases[0] }));
    return { ...evidence, counts, warnings };
  };
}

const imported = async (record: object, settings = {}, decisions = []) =>
  (await openImports())([{ case: "T-1", ...record }], settings, decisions);
const script = ({ messages }: any) => messages.map(({ role, content, after }) => `${after} ${role}: ${content}`);

describe("an imported transcript", () => {
  const formats = Object.keys(CONVERSIONS).filter((name) => !["plain actions", "OpenTelemetry"].includes(name));

  test.each(formats)("keeps its words and turns as %s", async (format) => {
    const { run } = await imported(CONVERSIONS[format]([{ case: "T-1", messages: CHAT }])[0] as object);
    expect(script(run)).toEqual([
      "0 user: My lamp broke.",
      "0 assistant: Let me look.",
      "1 assistant: Shall I refund it?",
      "1 user: Yes.",
      "1 user: Please.",
      "2 assistant: Done.",
    ]);
    expect(run.conversation).toMatchObject([
      { name: "1", input: { message: "My lamp broke." } },
      { name: "2", input: { message: "Yes.\n\nPlease." } },
    ]);
    expect([...run.actions, ...run.messages].map(({ turn }) => turn).join("")).toBe("12111222");
  });

  test("joins the parts of a message, names attachments, and leaves out reasoning", async () => {
    const { run } = await imported({
      messages: [
        assistant("Hello."),
        user([
          { type: "text", text: "Look:" },
          { type: "image_url", image_url: { url: "data:…" } },
          { type: "input_file" },
        ]),
        assistant([
          { type: "thinking", thinking: "Hm." },
          { type: "text", text: "I see." },
        ]),
        { role: "assistant", refusal: "I cannot." },
      ],
    });
    expect(script(run)).toEqual([
      "0 assistant: Hello.",
      "0 user: Look:\n[image]\n[file]",
      "0 assistant: I see.",
      "0 assistant: I cannot.",
    ]);
    expect(run.conversation).toHaveLength(1);
  });

  test("takes the record's own `input` or `turns`, and reports those of another shape as not read", async () => {
    const one = await imported({ messages: CHAT, input: { ticket: 7 } });
    expect([one.run.conversation, one.run.messages.length]).toMatchObject([[{ name: "1", input: { ticket: 7 } }], 6]);
    const two = await imported({ messages: CHAT, turns: [{ text: "a" }, { text: "b" }] });
    expect(two.run.conversation.map(({ input }) => input.text)).toEqual(["a", "b"]);
    expect([two.run.actions.map(({ turn }) => turn), one.warnings, two.warnings]).toEqual([["1", "2"], [], []]);
    const counted = await imported({ messages: CHAT, turns: 2 });
    expect(counted.warnings).toEqual([expect.stringContaining("`turns` is not read")]);
  });

  test("keeps no words for an agent that redacts, and masks them if it is told to keep them", async () => {
    const tools = { lookup_order: { effect: "read", redact: ["email"] }, issue_refund: { redact: ["card"] } };
    const messages = [
      user("My card is XX40-1111, and my key sk-abcdefghijklmnopqrstu."),
      ...calling(null, "lookup_order", {}, { email: "ada@example.com" }),
      ...calling("I will write to ada@example.com.", "issue_refund", { card: "XX40-1111" }),
    ];
    const silent = await imported({ messages, input: { text: "My card" } }, { tools });
    expect(JSON.stringify(silent.run)).not.toMatch(/My card|I will/);
    for (const own of [{}, { input: { text: messages[0].content } }]) {
      const { run } = await imported({ messages, ...own }, { tools, messages: true });
      expect(run.messages[0].content).toBe("My card is [redacted], and my key sk-[redacted].");
      expect(JSON.stringify(run)).not.toMatch(/XX40|ada@|abcdef/);
    }
  });

  test("is the same run as one that was stored without words, and not as one with other words", async () => {
    const record = { case: "T-1", messages: CHAT };
    const wordless = CHAT.filter((message) => message.role === "tool" || "tool_calls" in message).map((message) =>
      message.role === "tool" ? message : { ...message, content: null },
    );
    const older = await openImports();
    await older([{ ...record, messages: wordless }]);
    expect((await older([record])).counts).toMatchObject({ unchanged: 1 });
    const load = await openImports();
    await load([record]);
    expect((await load([record])).counts).toMatchObject({ unchanged: 1 });
    await expect(load([{ ...record, messages: [...CHAT, user("Thanks.")] }])).rejects.toThrow("different run");
  });
});

describe("an imported call", () => {
  const issue_refund = {
    facts: { order: 'latest("lookup_order", {"order_id": args.order_id})' },
    allow: "args.amount <= facts.order.total",
    summary: '"Refund on " + args.order_id',
  };
  const tools = { ...TOOLS, issue_refund };
  const refund = (order_id: string, amount: number) => ({ tool: "issue_refund", args: { order_id, amount } });
  const lookup = (order_id: string) => ({ tool: "lookup_order", args: { order_id }, result: { total: 40 } });

  test("is judged on the calls before it, or on facts of its own", async () => {
    const own = { ...refund("C3", 90), facts: { order: { total: 90 } } };
    const actions = [
      refund("A1", 40),
      lookup("A1"),
      refund("A1", 40),
      refund("A1", 41),
      { ...lookup("B2"), refused: true },
      refund("B2", 1),
      own,
    ];
    const { run } = await imported({ actions }, { tools });
    expect(run.actions.filter(({ tool }) => tool === "issue_refund")).toMatchObject([
      { code: "expression_failed" },
      { verdict: "simulated", facts: { order: { total: 40 } }, summary: "Refund on A1" },
      { code: "denied", facts: { order: { total: 40 } } },
      { code: "expression_failed" },
      { verdict: "simulated", facts: own.facts, givenFacts: ["order"] },
    ]);
  });

  test("of a decision keeps its facts, less what is redacted", async () => {
    const decided = { ...refund("A1", 40), facts: { order: { total: 40, email: "ada@example.com" } } };
    const settings = { tools: { ...TOOLS, issue_refund: { redact: ["email"] } } };
    const { decisions } = await imported({ actions: [] }, settings, [{ case: "T-1", actions: [decided] }]);
    expect(decisions[0].actions[0].facts).toEqual({ order: { total: 40, email: "[redacted]" } });
  });
});

describe("a trace", () => {
  const said = (role: string, content: string) => ({ role, parts: [{ type: "text", content }] });
  const result = { role: "user", parts: [{ type: "tool_call_response", response: "ok" }] };
  const speaking = (operation: string, input: object[], output?: string) => ({
    "gen_ai.conversation.id": "T-1",
    "gen_ai.operation.name": operation,
    "gen_ai.input.messages": JSON.stringify(input),
    ...(output && { "gen_ai.output.messages": JSON.stringify([said("assistant", output)]) }),
  });
  const tool = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "lookup_order",
    "gen_ai.tool.call.arguments": "{}",
  };
  const asked = [said("system", "Be kind."), said("user", "Yes.")];

  test("gives each message once, despite retries and repeated history, and none of a sub-agent's", async () => {
    const history = [...asked, said("assistant", "Looking."), result];
    const [run] = await runsIn([
      spanLine({ id: "agent" }, speaking("invoke_agent", asked, "Sure?")),
      spanLine({ id: "failed", second: 1 }, speaking("chat", asked)),
      spanLine({ id: "retry", second: 2 }, speaking("chat", asked, "Looking.")),
      spanLine({ id: "tool", second: 3 }, tool),
      spanLine({ id: "inner", parent: "tool", second: 4 }, speaking("chat", [said("user", "Find it.")], "Found.")),
      spanLine({ id: "answer", second: 5 }, speaking("chat", history, "Sure?")),
      spanLine({ trace: "t2", id: "next", second: 6 }, speaking("chat", asked, "Done.")),
    ]);
    expect(script(run)).toEqual([
      "0 user: Yes.",
      "0 assistant: Looking.",
      "1 assistant: Sure?",
      "1 user: Yes.",
      "1 assistant: Done.",
    ]);
  });

  test("with no words in a model's span gives its agent's, around the calls", async () => {
    const [run] = await runsIn([
      spanLine({ id: "agent" }, speaking("invoke_agent", asked, "Done."), { endTimeUnixNano: "1900000009000000000" }),
      spanLine({ id: "tool", second: 3 }, tool),
    ]);
    expect(script(run)).toEqual(["0 user: Yes.", "1 assistant: Done."]);
  });

  test("gives words that are spread over numbered attributes", async () => {
    const numbered = {
      "gen_ai.prompt.0.role": "user",
      "gen_ai.prompt.0.content": "Hi.",
      "gen_ai.completion.0.content": "Hello.",
    };
    const [run] = await runsIn([
      spanLine({ id: "chat" }, { "gen_ai.conversation.id": "T-1", "gen_ai.operation.name": "chat", ...numbered }),
      spanLine({ id: "tool", second: 1 }, tool),
    ]);
    expect(script(run)).toEqual(["0 user: Hi.", "0 assistant: Hello."]);
  });
});
