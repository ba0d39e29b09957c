import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { simulatedResult } from "../../src/adapters/mcp/results.ts";
import { loadConfig } from "../../src/config/load.ts";
import { schemaTools } from "../../src/importers/schema-tools.ts";
import { shadowgate, startNode } from "../support/cli.ts";
import { ROOT, scratch } from "../support/scratch.ts";
import { connect, node, ordersOverHttp, realServer, verdictOf } from "./support.ts";

describe("init", () => {
  it("drafts every tool of a server as a write, in a config that the proxy then accepts", async () => {
    const dir = scratch();
    const [config, server] = [join(dir, "shadowgate.yaml"), node(realServer("filesystem"), dir)];
    expect((await shadowgate(["init", ...server], { cwd: dir })).code).toBe(0);
    const { tools } = loadConfig(config).agents.get("my-agent") as any;
    expect(new Set([...tools.values()].map((tool) => tool.effect))).toEqual(new Set(["write"]));
    expect(tools.get("edit_file").args.get("dryRun")).toEqual({ type: "boolean", optional: true });
    expect(readFileSync(config, "utf8")).toMatch(/read_text_file:\n +effect: write # looks like a read/);

    const client = await connect("SDK 1", ["--config", config, ...server]);
    expect((await client.listTools()).tools.map((tool: any) => tool.name)).toEqual([...tools.keys()]);
    const result = await client.callTool({ name: "read_text_file", arguments: { path: config } });
    expect(verdictOf(result).status).toBe("simulated");
  });

  it.each([[[]], [["only-2026"]]])("drafts from a URL %j", async (more) => {
    const dir = scratch();
    const drafted = await shadowgate(["init", "--json", "--url", await ordersOverHttp(dir, ...more)], { cwd: dir });
    expect(drafted.json().tools).toContain("issue_refund");
  });

  it("drafts arguments only from a schema that names them all", () => {
    const properties = { note: { anyOf: [{ type: "string" }, { type: "null" }] }, id: { type: ["string", "integer"] } };
    const inputSchema = { properties, required: ["note", "id"] };
    const [closed, open] = schemaTools(
      new Map<string, any>([
        ["closed", { inputSchema }],
        ["open", { inputSchema: { ...inputSchema, additionalProperties: true } }],
      ]),
    );
    expect(Object.fromEntries(closed?.args ?? [])).toEqual({
      note: { type: "string", optional: true },
      id: { type: "any", optional: false },
    });
    expect(open?.args).toBeUndefined();
  });
});

it("gives `simulate` in the form that the tool's output schema asks for", () => {
  const schema = { type: "object", properties: { id: { type: "string" } }, required: ["id"] };
  const text = (text: string) => [{ type: "text", text }];
  expect(simulatedResult("pay", "paid", undefined)).toEqual({ content: text("paid") });
  expect(simulatedResult("pay", "paid", schema)).toEqual({
    content: text("paid"),
    structuredContent: { id: "simulated" },
  });
  expect(simulatedResult("pay", { id: "re_1" }, schema)).toEqual({
    content: text('{"id":"re_1"}'),
    structuredContent: { id: "re_1" },
  });
  expect(simulatedResult("pay", { content: text("whole") }, undefined)).toEqual({ content: text("whole") });
  expect(() => simulatedResult("pay", { id: 1 }, schema)).toThrow("does not fit");
});

it("runs the example, which prints what the manual shows", async () => {
  const env = { SHADOWGATE_LEDGER: join(scratch(), "ledger.db") };
  const { stdout, stderr } = await startNode(["client.mjs"], { cwd: join(ROOT, "examples/mcp"), env }).exited;
  expect(stdout, stderr).toBe(/```text\n([^`]+)/.exec(readFileSync(join(ROOT, "docs/mcp.md"), "utf8"))?.[1]);
});
