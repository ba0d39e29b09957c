import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { describe, expect, it } from "vitest";
import { hasPostgres, usePostgres } from "../support/postgres.ts";
import { connect, inCase, listen, ordersOverHttp, project, textOf, until, verdictOf } from "./support.ts";

const SUPPORT = {
  tools: {
    queued_refund: { target: ["order_id"], failed: 'result.content[0].text.contains("closed")' },
    issue_refund: {},
  },
  live_tools: ["queued_refund", "issue_refund"],
};
const YES = { sure: { action: "accept", content: {} } } as const;
const queued = (id: string, order_id: string) => inCase(id, "queued_refund", { order_id, amount: 40 });

/** The official client's tasks, before the official server's, with the release signed. */
async function live({ overHttp = false, ledger = "ledger.db", support = SUPPORT as object } = {}) {
  const shop = await project(support, ledger);
  const args = [...shop.flags, ...(overHttp ? ["--url", await ordersOverHttp(shop.dir)] : shop.orders)];
  const open = async () => {
    const tasks = new TasksClientExtension();
    const to = overHttp ? await listen(args) : args;
    await connect("client 2", to, { capabilities: { elicitation: {} }, extensions: [tasks] });
    return tasks;
  };
  const tasks = await open();
  const shadowed = await tasks.callTool(queued("first", "A0"));
  await shop.sign();
  const start = async (id: string, order = "A17") => ((await tasks.callTool(queued(id, order))) as any).task.taskId;
  const states = async (id: string) => (await shop.run(id)).actions.map(({ state }: any) => state);
  return { ...shop, tasks, open, shadowed, start, states };
}

describe.each([false, true])("a write that becomes a task (HTTP: %s)", (overHttp) => {
  it("is simulated in shadow, and live is running until it has the task's own ending", async () => {
    const { tasks, shadowed, start, states, run, entered } = await live({ overHttp });
    expect(shadowed).toMatchObject({ kind: "result", result: { _meta: { "shadowgate/verdict": { mode: "shadow" } } } });

    for (const [order, state] of Object.entries({ A17: "succeeded", closed: "failed", broken: "unknown" })) {
      const taskId = await start(order, order);
      expect((await tasks.get(taskId)).status).toBe("input_required");
      expect(await states(order)).toEqual(["running"]);
      await tasks.update(taskId, YES);
      await tasks.waitFor(taskId);
      expect(await run(order)).toMatchObject({ status: "completed", actions: [{ state }] });
    }
    expect(textOf((await run("A17")).actions[0].result)).toBe("refunded");
    expect(verdictOf(((await tasks.callTool(queued("A17", "A17"))) as any).result).code).toBe("duplicate");
    expect(entered()).toHaveLength(1);

    await start("T-2", "unattended");
    await until(async () => expect(await states("T-2")).toEqual(["succeeded"]));

    await tasks.cancel(await start("T-3"));
    await until(async () =>
      expect(await run("T-3")).toMatchObject({ status: "handed_back", actions: [{ state: "unknown" }] }),
    );
  });

  it("gets no input after a kill, on any connection", async () => {
    const { tasks, open, start, run, entered, cancelled, command } = await live({ overHttp });
    const taskId = await start("T-1");
    await command("kill");
    await expect((await open()).update(taskId, YES)).rejects.toThrow("belongs to no call");
    await expect(tasks.update(taskId, YES)).rejects.toThrow("The call to queued_refund was refused.");
    await until(async () =>
      expect(await run("T-1")).toMatchObject({ handBack: { cause: "killed" }, actions: [{ state: "unknown" }] }),
    );
    await expect(tasks.update(taskId, YES)).rejects.toThrow("belongs to no call");
    await until(() => expect(cancelled()).toHaveLength(1));
    expect(entered()).toEqual([]);
  });
});

it("gives a task no input once its case is handed back, or its release demoted", async () => {
  const { tasks, start, run, entered, command } = await live();
  const [first, second, third] = [await start("T-1"), await start("T-1", "A18"), await start("T-2")];
  await tasks.cancel(first);
  await until(async () => expect((await run("T-1")).handBack).toBeDefined());
  await expect(tasks.update(second, YES)).rejects.toThrow("was refused");
  expect((await command("demote", "--to", "shadow")).code).toBe(0);
  await expect(tasks.update(third, YES)).rejects.toThrow("was refused");
  await until(async () => expect((await run("T-2")).handBack).toMatchObject({ cause: "not_signed" }));
  expect(entered()).toEqual([]);
});

it("hands back a task that outlives the lease, and gives it no input", async () => {
  const { tasks, start, run, states } = await live({ support: { ...SUPPORT, lease: "2s" } });
  const taskId = await start("T-1");
  await until(async () => expect((await run("T-1")).status).toBe("handed_back"));
  await expect(tasks.update(taskId, YES)).rejects.toThrow("shadowgate");
  expect(await states("T-1")).toEqual(["unknown"]);
});

it("records the end of a task whose client has just left", async () => {
  const { tasks, start, states } = await live();
  await start("T-1", "unattended");
  await tasks.client.close();
  await until(async () => expect(await states("T-1")).toEqual(["succeeded"]));
});

describe.skipIf(!hasPostgres)("on a PostgreSQL ledger", () => {
  const postgres = usePostgres();

  it("settles a task, and gives another no input after a kill", async () => {
    const { tasks, start, states, entered, command } = await live({ ledger: await postgres.database() });
    const [first, second] = [await start("T-1"), await start("T-2", "A18")];
    await tasks.update(first, YES);
    await tasks.waitFor(first);
    expect(await states("T-1")).toEqual(["succeeded"]);
    await command("kill");
    await expect(tasks.update(second, YES)).rejects.toThrow("was refused");
    expect(entered()).toHaveLength(1);
  });
});
