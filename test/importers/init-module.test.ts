import { readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { openGate } from "../../src/index.ts";
import { shadowgate } from "../support/cli.ts";
import { scratch } from "../support/scratch.ts";

const adapter = (name) => JSON.stringify(resolve(`dist/adapters/${name}/index.js`));

/** Each gates two tools with the schemas `look` and `send`. */
const SET_UPS = {
  "agent.tool": `for (const [name, schema] of tools) agent.tool(name, body, { schema });`,
  "a JSON Schema": `for (const [name, schema] of tools) agent.tool(name, body, { schema: z.toJSONSchema(schema) });`,
  "the AI SDK": `const { gateTools } = await import(${adapter("ai-sdk")});
    gateTools(agent, Object.fromEntries(tools.map(([name, inputSchema]) => [name, { inputSchema, execute: body }])));`,
  LangGraph: `const { gateTools } = await import(${adapter("langgraph")});
    const { tool } = await import("@langchain/core/tools");
    gateTools(agent, tools.map(([name, schema]) => tool(body, { name, description: name, schema })));`,
  "the Agents SDK": `const { gateAgent } = await import(${adapter("openai-agents")});
    const { Agent, tool } = await import("@openai/agents");
    const made = tools.map(([name, parameters]) => tool({ name, description: name, parameters, execute: body }));
    gateAgent(agent, new Agent({ name: "Desk", tools: made }));`,
};

async function drafted(setUp) {
  const cwd = scratch({
    "agent.mjs": `import { z } from "zod";
      const look = z.object({ sku: z.string() });
      const send = z.object({ message: z.string(), subject: z.enum(["late", "lost"]), credit: z.number().nullable() });
      const tools = [["check_stock", look], ["reply", send]];
      const body = () => process.exit(9);
      export default async (agent) => { ${setUp}; return body; };`,
  });
  symlinkSync(resolve("node_modules"), join(cwd, "node_modules"));
  const { code, stderr } = await shadowgate(["init", "--module", "agent.mjs"], { cwd });
  return { stderr, text: code === 0 ? readFileSync(join(cwd, "shadowgate.yaml"), "utf8") : undefined };
}

test.each(Object.entries(SET_UPS))("init --module drafts writes from the schemas of %s", async (_, setUp) => {
  const { text, stderr } = await drafted(setUp);
  expect(stderr).toBe("");
  expect(parse(text).agents["my-agent"].tools).toEqual({
    check_stock: { effect: "write", args: { sku: "string" } },
    reply: {
      effect: "write",
      args: { message: "string", subject: "string", credit: "number?" },
      compare: { prose: ["message"] },
    },
  });
  expect(text.match(/\w+(?=:\n.*looks like a read)/g)).toEqual(["check_stock"]);
});

test("init --module lists a tool with no schema, and one that the gate cannot see", async () => {
  const { text } = await drafted(`const { gateTools } = await import(${adapter("ai-sdk")});
    gateTools(agent, { ask_user: { inputSchema: look } });
    agent.tool("refund", body);`);
  expect(parse(text).agents["my-agent"].tools).toEqual({ ask_user: { effect: "write" }, refund: { effect: "write" } });
  expect(text).toMatch(/ask_user:\n.*the gate cannot see its calls/);
});

test("init --module writes nothing for a module that gates no tool", async () => {
  expect(await drafted("")).toEqual({ stderr: expect.stringContaining("puts no tool behind the gate") });
});

test.each([
  [{ facts: { a: "args.idd" } }, {}, "`args.idd`, in the `facts`"],
  [{ summary: "args.idd" }, {}, "`args.idd`, in the `summary`"],
  [{ allow: 'latest("refund", {"idd": 1}).ok' }, {}, "`idd`, in a `latest`"],
  [{ compare: { prose: ["idd"] } }, {}, "`idd`, in the `compare`"],
  [{ compare: { normalize: { idd: "case" } } }, {}, "`idd`, in the `compare`"],
  [{ compare: { unordered: [["id", "idd"]] } }, {}, "`idd`, in the `compare`"],
  [{}, { limits: [{ name: "cap", tools: ["refund"], by: "args.idd", count: 1, per: "1d" }] }, "`args.idd`, in a limit"],
])("set-up refuses %j %j, which the tool's schema lacks", async (refund, agent, message) => {
  const config = { agents: { desk: { tools: { refund }, ...agent } } };
  const gate = await openGate({ config, ledger: join(scratch(), "ledger.db") });
  const desk = await gate.agent("desk");
  expect(() => desk.tool("refund", () => 1, { schema: z.object({ id: z.string() }) })).toThrow(message);
  await gate.close();
});
