import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ToolListChangedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { describe, expect, it } from "vitest";
import { startNode } from "../support/cli.ts";
import { freePort } from "../support/postgres.ts";
import { scratch } from "../support/scratch.ts";
import {
  CLIENTS,
  callWith,
  connect,
  inCase,
  listen,
  node,
  project,
  realServer,
  textOf,
  until,
  verdictOf,
} from "./support.ts";

const read = { effect: "read" };
const writes = (calls: object) => Object.fromEntries(Object.keys(calls).map((name) => [name, {}]));
const contentsOf = (dir: string) => readdirSync(dir).map((name) => [name, readFileSync(join(dir, name), "utf8")]);

/** Makes each call, after the listing that turns on the client's own validation of results. */
async function simulateAll(client: any, calls: Record<string, object>) {
  const { tools } = await client.listTools();
  const notReadOnly = tools.filter((tool: any) => !tool.annotations?.readOnlyHint);
  expect(notReadOnly.map((tool: any) => tool.name).sort()).toEqual(Object.keys(calls).sort());
  for (const { name, outputSchema } of notReadOnly) {
    const result = await client.callTool({ name, arguments: calls[name] });
    expect(outputSchema).toBeDefined();
    expect(result.isError).toBeUndefined();
    expect(result.structuredContent).toBeDefined();
    expect(verdictOf(result)).toMatchObject({ status: "simulated", mode: "shadow", handled_by: "people" });
  }
}

describe.each(CLIENTS)("in shadow, with %s", (kind) => {
  it("reads the filesystem server for real, and leaves its folder as it was", async () => {
    const folder = scratch({ "note.txt": "buy oats" });
    const path = join(folder, "note.txt");
    const calls = {
      write_file: { path, content: "gone" },
      edit_file: { path, edits: [{ oldText: "oats", newText: "rye" }] },
      create_directory: { path: join(folder, "new") },
      move_file: { source: path, destination: join(folder, "moved.txt") },
    };
    const { flags, runs } = await project({ tools: { read_text_file: read, ...writes(calls) } });
    const client = await connect(kind, [...flags, ...node(realServer("filesystem"), folder)]);

    await simulateAll(client, calls);
    expect(textOf(await client.callTool({ name: "read_text_file", arguments: { path } }))).toBe("buy oats");
    expect(contentsOf(folder)).toEqual([["note.txt", "buy oats"]]);
    const [run, another] = await runs();
    expect(another).toBeUndefined();
    expect(run.actions.map((action: any) => action.verdict)).toEqual([...Array(4).fill("simulated"), "allowed"]);
  });

  it("reads the memory server for real, and leaves its file as it was", async () => {
    const ada = { name: "Ada", entityType: "person", observations: ["likes tea"] };
    const folder = scratch({ "memory.jsonl": JSON.stringify({ type: "entity", ...ada }) });
    const before = contentsOf(folder);
    const relations = [{ from: "Ada", to: "Ada", relationType: "knows" }];
    const calls = {
      create_entities: { entities: [{ ...ada, name: "Bo" }] },
      create_relations: { relations },
      add_observations: { observations: [{ entityName: "Ada", contents: ["moved"] }] },
      delete_entities: { entityNames: ["Ada"] },
      delete_observations: { deletions: [{ entityName: "Ada", observations: ["likes tea"] }] },
      delete_relations: { relations },
    };
    const { flags } = await project({ tools: { read_graph: read, ...writes(calls) } });
    const env = { MEMORY_FILE_PATH: join(folder, "memory.jsonl") };
    const client = await connect(kind, [...flags, ...node(realServer("memory"))], { env });

    await simulateAll(client, calls);
    expect((await client.callTool({ name: "read_graph", arguments: {} })).structuredContent.entities).toEqual([ada]);
    expect(contentsOf(folder)).toEqual(before);
  });
});

it("writes a real file once the release is live", async () => {
  const folder = scratch();
  const { flags, sign } = await project({ tools: { write_file: {} }, live_tools: ["write_file"] });
  const client = await connect("SDK 1", [...flags, ...node(realServer("filesystem"), folder)]);
  const write = (id: string) => client.callTool(inCase(id, "write_file", { path: join(folder, id), content: "done" }));
  await write("T-1");
  await sign();
  expect(verdictOf(await write("T-2"))).toMatchObject({ status: "allowed", mode: "live", handled_by: "agent" });
  expect(contentsOf(folder)).toEqual([["T-2", "done"]]);
});

describe("the everything server", () => {
  const READS = [
    "get-env",
    "trigger-long-running-operation",
    "trigger-sampling-request",
    "trigger-elicitation-request",
  ];
  const tools = Object.fromEntries(READS.map((name) => [name, read]));
  const everything = node(realServer("everything"), "stdio");

  /** That server listens on every interface unless told otherwise, and has no flag for it. */
  async function everythingOverHttp() {
    const port = await freePort();
    const onLoopback = `import { Server } from "node:net"; const { listen } = Server.prototype;
      Server.prototype.listen = function (port, ...rest) { return listen.call(this, Number(port), "127.0.0.1", ...rest); };`;
    const args = [
      "--import",
      `data:text/javascript,${encodeURIComponent(onLoopback)}`,
      realServer("everything"),
      "streamableHttp",
    ];
    const { output } = startNode(args, { env: { PORT: String(port) } });
    await until(() => expect(output.stderr).toContain("listening"));
    return ["--url", `http://127.0.0.1:${port}/mcp`];
  }

  it.each([
    ["SDK 1", "stdio", "a command"],
    ["SDK 1", "HTTP", "a URL"],
    ["client 2", "HTTP", "a command"],
    ["client 2", "stdio", "a URL"],
  ] as const)(
    "passes progress, sampling, elicitation and list_changed to %s over %s from %s",
    async (kind, front, back) => {
      const { flags } = await project({ tools });
      const args = [...flags, ...(back === "a URL" ? await everythingOverHttp() : everything)];
      const named = (schema: any) => (kind === "SDK 1" ? schema : schema.shape.method.value);
      let changes = 0;
      const client = await connect(kind, front === "HTTP" ? await listen(args) : args, {
        capabilities: { sampling: {}, elicitation: {} },
        prepare(client) {
          const scripted = {
            model: "scripted",
            role: "assistant",
            content: { type: "text", text: "a scripted haiku" },
          };
          client.setRequestHandler(named(CreateMessageRequestSchema), () => scripted);
          client.setRequestHandler(named(ElicitRequestSchema), () => ({ action: "accept", content: { name: "Ada" } }));
          client.setNotificationHandler(named(ToolListChangedNotificationSchema), () => void (changes += 1));
        },
      });

      const steps: number[] = [];
      const long = { name: "trigger-long-running-operation", arguments: { duration: 0.6, steps: 3 } };
      await callWith(client, long, { onprogress: ({ progress }: any) => steps.push(progress) });
      expect(steps[0]).toBe(1);
      // The server's requests are numbered from 0, as the client's are.
      const [sampled, elicited] = await Promise.all([
        client.callTool({ name: "trigger-sampling-request", arguments: { prompt: "a haiku" } }),
        client.callTool({ name: "trigger-elicitation-request", arguments: {} }),
      ]);
      expect(textOf(sampled)).toContain("a scripted haiku");
      expect(textOf(elicited)).toContain("Ada");
      expect((await client.listPrompts()).prompts).not.toEqual([]);
      // At a URL, this server's one announcement races the opening of the stream that would carry it.
      if (back === "a command") await until(() => expect(changes).toBeGreaterThan(0));
    },
  );

  it.each([
    ["trigger-elicitation-request", {}, "a command"],
    ["trigger-sampling-request", { prompt: "a haiku" }, "a URL"],
    ["simulate-research-query", { topic: "oats", ambiguous: true }, "a command"],
  ])("is not given the answer that %s waits for, after a kill", async (tool, args, back) => {
    const { flags, sign, run, command } = await project({ tools: { [tool]: {} }, live_tools: [tool] });
    const afterKill = (answer: object) => () => command("kill").then(() => answer);
    const sampled = { model: "scripted", role: "assistant", content: { type: "text", text: "Ada" } };
    const client = await connect("SDK 1", [...flags, ...(back === "a URL" ? await everythingOverHttp() : everything)], {
      capabilities: { sampling: {}, elicitation: {} },
      prepare(client) {
        const content = { name: "Ada", interpretation: "Ada" };
        client.setRequestHandler(CreateMessageRequestSchema, afterKill(sampled));
        client.setRequestHandler(ElicitRequestSchema, afterKill({ action: "accept", content }));
      },
    });
    await client.callTool(inCase("first", tool, args));
    await sign();
    const options = "topic" in args ? { task: {} } : {};
    const seen = [];
    for await (const message of client.experimental.tasks.callToolStream(
      inCase("T-1", tool, args),
      undefined,
      options,
    )) {
      seen.push(message);
    }
    expect(JSON.stringify(seen)).not.toContain("Ada");
    await until(async () =>
      expect(await run("T-1")).toMatchObject({ handBack: { cause: "killed" }, actions: [{ state: "unknown" }] }),
    );
  });

  it("is not given Shadowgate's own variables", async () => {
    const { flags } = await project({ tools });
    const client = await connect("SDK 1", [...flags, ...everything], {
      env: { SHADOWGATE_SECRET: "s3", SHOP: "oats" },
    });
    const env = JSON.parse(textOf(await client.callTool({ name: "get-env", arguments: {} })));
    expect(env.SHOP).toBe("oats");
    expect(env.SHADOWGATE_SECRET).toBeUndefined();
  });

  it("has a call that asks for a task gated like any other, and recorded with the task's result", async () => {
    const tool = "simulate-research-query";
    const { flags, sign, run } = await project({ tools: { [tool]: { simulate: "pretend" } }, live_tools: [tool] });
    const client = await connect("SDK 1", [...flags, ...everything]);
    async function research(id: string, topic = "oats") {
      const stream = client.experimental.tasks.callToolStream(inCase(id, tool, { topic }), undefined, { task: {} });
      const seen = [];
      for await (const message of stream) seen.push(message);
      expect(seen[0].type).toBe("taskCreated");
      return textOf(seen.at(-1).result);
    }

    expect(await research("T-1")).toBe("pretend");
    expect(await research("T-1")).toBe(`The call to ${tool} was refused.`);
    expect((await client.experimental.tasks.listTasks()).tasks).toEqual([]);
    await sign();
    expect(await research("T-2")).toContain("Research Report");
    await client.close();
    await until(async () => expect((await run("T-2")).status).toBe("completed"));
    const [action] = (await run("T-2")).actions;
    expect(action.state).toBe("succeeded");
    expect(textOf(action.result)).toContain("Research Report");
  });
});
