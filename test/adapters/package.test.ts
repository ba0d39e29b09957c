import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { tool as langchainTool } from "@langchain/core/tools";
import { tool } from "ai";
import { expect, it } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import * as aiSdk from "../../src/adapters/ai-sdk/index.ts";
import * as langgraph from "../../src/adapters/langgraph/index.ts";
import { loadControl } from "../../src/ledger/streams/control.ts";
import { startNode } from "../support/cli.ts";
import { runsOf } from "../support/gate.ts";
import { ROOT, scratch } from "../support/scratch.ts";
import { openDesk } from "./desk.ts";

const ADAPTERS = ["langgraph", "ai-sdk", "openai-agents"];
const read = (path: string) => readFileSync(join(ROOT, path), "utf8");

it("loads with no framework installed, and each adapter then says what to install", async () => {
  const cwd = scratch({
    "package.json": read("package.json"),
    "main.mjs": `console.log(typeof (await import("shadowgate")).openGate);
      for (const name of ${JSON.stringify(ADAPTERS)})
        await import("shadowgate/" + name).catch(({ code, help }) => console.log(code, help));`,
  });
  cpSync(join(ROOT, "dist"), join(cwd, "dist"), { recursive: true });
  for (const name of Object.keys(JSON.parse(read("package.json")).dependencies)) {
    mkdirSync(dirname(join(cwd, "node_modules", name)), { recursive: true });
    symlinkSync(join(ROOT, "node_modules", name), join(cwd, "node_modules", name));
  }
  expect((await startNode(["main.mjs"], { cwd }).exited).stdout.trim().split("\n")).toEqual([
    "function",
    "missing_dependency npm install @langchain/langgraph @langchain/core",
    "missing_dependency npm install ai",
    "missing_dependency npm install @openai/agents @openai/agents-core",
  ]);
});

it.each(ADAPTERS)("runs the %s example in shadow, with the five lines that the docs add", async (name) => {
  const { ledger, url } = await openDesk();
  const cwd = join(ROOT, "examples", name);
  const { stdout, stderr } = await startNode(["agent.mjs"], { cwd, env: { SHADOWGATE_LEDGER: url } }).exited;
  expect(stdout, stderr).toBe("shadow run, completed: handled by people\n");
  const { state } = await ledger.read(() => loadControl(ledger, "support"));
  const [run] = await runsOf(ledger, { name: "support", release: [...state.releases.keys()][0] });
  expect(run.actions.map(({ tool, verdict }) => `${tool} ${verdict}`)).toEqual([
    "lookup_order allowed",
    "issue_refund simulated",
  ]);

  const diff = read("docs/frameworks.md")
    .match(/```diff[^`]*/g)
    ?.find((block) => block.includes(`shadowgate/${name}`));
  const added = diff?.match(/(?<=^\+).*/gm);
  expect(added).toHaveLength(5);
  expect(read(`examples/${name}/agent.mjs`).split("\n")).toEqual(expect.arrayContaining(added as string[]));
});

it("starts a new release for a new description or schema, but not for another framework or zod", async () => {
  const { gate } = await openDesk({ tools: { issue_refund: {} } });
  async function releaseOf(adapter: any, description: string, schema: any) {
    const agent = await gate.agent("support");
    if (adapter === aiSdk)
      aiSdk.gateTools(agent, { issue_refund: tool({ description, inputSchema: schema, execute: () => "" }) });
    else langgraph.gateTools(agent, [langchainTool(() => "", { name: "issue_refund", description, schema })]);
    return agent.release;
  }
  const schema = z.object({ order_id: z.string(), cents: z.int() });
  const first = await releaseOf(aiSdk, "Refunds.", schema);
  expect(await releaseOf(langgraph, "Refunds.", z3.object({ cents: z3.number().int(), order_id: z3.string() }))).toBe(
    first,
  );
  expect(await releaseOf(aiSdk, "Refunds freely.", schema)).not.toBe(first);
  expect(await releaseOf(aiSdk, "Refunds.", schema.extend({ cents: z.int().max(100) }))).not.toBe(first);
});

it("keeps the tools' types", async () => {
  const flags = ["--ignoreConfig", "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"];
  const tsc = [join(ROOT, "node_modules/typescript/bin/tsc"), ...flags, "test/adapters/types.ts"];
  expect(await startNode(tsc, { cwd: ROOT }).exited).toMatchObject({ code: 0, stdout: "" });
});
