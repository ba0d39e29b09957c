import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { shadowgate } from "../support/cli.ts";
import { ROOT } from "../support/scratch.ts";
import { project } from "./support.ts";

/** The real AI SDK with a scripted model, which looks an order up and refunds whatever total it is told. */
const MODULE = `
  import { generateText, hasToolCall, tool } from "ai";
  import { MockLanguageModelV3 } from "ai/test";
  import { gateTools } from "shadowgate/ai-sdk";
  import { z } from "zod";

  const inputSchema = z.object({ order: z.string(), amount: z.number().optional() });
  const call = (toolName, args) => ({ type: "tool-call", toolCallId: toolName, toolName, input: JSON.stringify(args) });

  export default (agent) => {
    const tools = gateTools(agent, {
      lookup: tool({ inputSchema, execute: () => ({ total: Number(process.env.TOTAL) }) }),
      refund: tool({ inputSchema, execute: () => process.exit(9) }),
    });
    return ({ order }) => {
      const doGenerate = async ({ prompt }) => {
        const amount = prompt.at(-1).content[0].output?.value.total;
        const content = [amount === undefined ? call("lookup", { order }) : call("refund", { order, amount })];
        return { content, finishReason: { unified: "tool-calls" }, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
      };
      return generateText({ model: new MockLanguageModelV3({ doGenerate }), tools, prompt: order, stopWhen: hasToolCall("refund") });
    };
  };`;

test("tools gated by an adapter are replayed too, and `run` and `eval` agree on the release", async () => {
  const { dir: cwd, path } = await project({ "agent.mjs": MODULE });
  mkdirSync(path("node_modules"));
  symlinkSync(ROOT, path("node_modules/shadowgate"));
  for (const name of ["ai", "zod"]) symlinkSync(join(ROOT, "node_modules", name), path(`node_modules/${name}`));
  const ask = async (args: string[], TOTAL = "") =>
    (await shadowgate([...args, "--json"], { cwd, env: { TOTAL } })).json();

  const { release } = await ask(["run", "agent.mjs", "--cases", "tickets.jsonl"], "40");
  await ask(["eval", "add", "T-1", "--expect", '[{ "tool": "refund", "args": { "order": "ORD-1", "amount": 40 } }]']);
  expect(await ask(["eval", "agent.mjs"], "999")).toMatchObject({ release, check: { result: "PASS" } });
});
