import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { hasPostgres, usePostgres } from "../support/postgres.ts";
import {
  type ClientKind,
  callWith,
  connect,
  inCase,
  listen,
  ordersOverHttp,
  project,
  recordsIn,
  refund,
  SHOP,
  textOf,
  until,
  verdictOf,
} from "./support.ts";

interface Setup {
  kind?: ClientKind;
  args?: string[];
  support?: object;
  ledger?: string;
  overHttp?: boolean;
  /** The person at the client, when the server asks whether they are sure. */
  confirm?: () => Promise<unknown>;
}

/** A client of the shop's server, whose release is signed. */
async function live({ kind = "SDK 1", args = [], support = SHOP, ledger, overHttp, confirm }: Setup = {}) {
  const shop = await project(support, ledger);
  const proxy = [...shop.flags, ...args, ...(overHttp ? ["--url", await ordersOverHttp(shop.dir)] : shop.orders)];
  const client = await connect(kind, overHttp ? await listen(proxy) : proxy, {
    capabilities: { elicitation: {} },
    prepare: (client) =>
      confirm &&
      client.setRequestHandler("elicitation/create", () => confirm().then(() => ({ action: "accept", content: {} }))),
  });
  await client.callTool({ name: "unlisted", arguments: { ticket: "first" } });
  await shop.sign();
  await client.listTools();
  const pending = (id: string) =>
    until(async () => {
      const action = (await shop.run(id)).actions.at(-1);
      expect(action.verdict).toBe("pending");
      return action.id as string;
    });
  return { ...shop, client, proxy, pending };
}

describe("facts", () => {
  it("come from the server's earlier results, and never from what the client sends", async () => {
    const facts = { order: 'latest("lookup_order", {"order_id": args.order_id})' };
    const issue_refund = { facts, allow: 'facts.order.card == "4242"' };
    const support = { tools: { lookup_order: { effect: "read" }, issue_refund }, live_tools: ["issue_refund"] };
    const { client, entered } = await live({ support });
    const claimed = { order: { card: "4242" } };
    const call = inCase("T-1", "issue_refund", { order_id: "paid", amount: 40, facts: claimed });
    const forged = { ...call, _meta: { ...call._meta, "shadowgate/facts": claimed } };
    expect(verdictOf(await client.callTool(forged))).toMatchObject({ code: "expression_failed" });

    await client.callTool(inCase("T-2", "lookup_order", { order_id: "paid" }));
    expect(verdictOf(await client.callTool(refund("T-2", "paid")))).toMatchObject({ status: "allowed" });
    expect(entered().map(({ tool }) => tool)).toEqual(["lookup_order", "issue_refund"]);
  });
});

describe("cases", () => {
  it("never acts for a connection that names no case, even when the release is signed", async () => {
    const { client, entered, runs } = await live();
    const result = await client.callTool({ name: "issue_refund", arguments: { order_id: "A17", amount: 40 } });
    expect(verdictOf(result)).toMatchObject({ status: "simulated", mode: "shadow" });
    expect(entered()).toEqual([]);
    expect(await runs()).toMatchObject([{ case: expect.stringMatching(/^mcp-/), actions: [{}, {}] }]);
  });

  it("takes the case from --case, over anything that the client says", async () => {
    const { flags, orders, run } = await live();
    const client = await connect("SDK 1", [...flags, "--case", "T-7", ...orders]);
    expect(verdictOf(await client.callTool(refund("T-8", "A17")))).toMatchObject({ mode: "live" });
    expect(await run("T-7")).toMatchObject({ status: "completed", actions: [{ state: "succeeded" }] });
  });

  it("takes the case from an argument, and refuses a write without it instead of pretending", async () => {
    const { client, entered, run } = await live({ args: ["--case-arg", "ticket"] });
    const call = (name: string, args: object) => client.callTool({ name, arguments: { order_id: "A17", ...args } });
    await expect(call("issue_refund", { amount: 40 })).rejects.toThrow("it names no case in `ticket`");
    expect(textOf(await call("lookup_order", {}))).toContain("shipped");
    const result = await call("issue_refund", { amount: 40, ticket: "T-1" });
    expect(result.structuredContent).toEqual({ refund_id: "re_A17" });
    expect(entered()[1]).toMatchObject({ tool: "issue_refund", key: (await run("T-1")).actions[0].id });
  });

  it("does not pretend to a live agent for a read that names no case, and that it must withhold", async () => {
    const tools = { ...SHOP.tools, lookup_order: { effect: "read", approve: "args.order_id == 'A18'" } };
    const { client } = await live({ args: ["--case-arg", "ticket"], support: { ...SHOP, tools } });
    const lookup = (order_id: string) => client.callTool({ name: "lookup_order", arguments: { order_id } });
    expect(textOf(await lookup("A17"))).toContain("shipped");
    await expect(lookup("A18")).rejects.toThrow("names no case in `ticket`");
  });

  it("only shadows with --observe", async () => {
    const { client, entered } = await live({ args: ["--observe"] });
    expect(verdictOf(await client.callTool(refund("T-1", "A17")))).toMatchObject({ status: "simulated" });
    expect(entered()).toEqual([]);
  });

  it("gives rules the client's context", async () => {
    const tools = { issue_refund: { allow: "context.tier == 'gold'" } };
    const { client, entered } = await live({ support: { tools, live_tools: ["issue_refund"] } });
    await client.callTool(refund("T-1", "A17", 40, { "shadowgate/context": { tier: "tin" } }));
    await client.callTool(refund("T-2", "A18", 40, { "shadowgate/context": { tier: "gold" } }));
    expect(entered()).toMatchObject([{ args: { order_id: "A18" } }]);
  });

  it("completes a case in which a write was repeated while the first was still running", async () => {
    const { client, dir, entered, run } = await live();
    const first = client.callTool(refund("T-1", "held"));
    await until(() => expect(entered()).toHaveLength(1));
    expect(verdictOf(await client.callTool(refund("T-1", "held")))).toMatchObject({ code: "duplicate" });
    writeFileSync(join(dir, "release"), "");
    await first;
    expect(await run("T-1")).toMatchObject({ status: "completed", dueAt: undefined });
  });

  it("pays once for equal calls made at once, and answers from the record only a call with the same id", async () => {
    const { client, entered } = await live({ kind: "client 2" });
    const results = await Promise.all(Array.from({ length: 8 }, () => client.callTool(refund("T-1", "A17"))));
    expect(results.filter((result) => !result.isError)).toHaveLength(1);
    const again = () => client.callTool(refund("T-2", "A18", 40, { "shadowgate/call_id": "call_1" }));
    expect([await again(), await again()]).toMatchObject(Array(2).fill({ structuredContent: { refund_id: "re_A18" } }));
    expect(entered()).toHaveLength(2);
  });
});

it("gives a case to people after a live handoff, and refuses its later calls", async () => {
  const tools = { ...SHOP.tools, delete_order: { effect: "handoff" } };
  const { client, entered } = await live({ support: { tools, live_tools: ["issue_refund", "delete_order"] } });
  const handoff = await client.callTool(inCase("T-1", "delete_order", { order_id: "A17" }));
  expect(verdictOf(handoff)).toMatchObject({ status: "allowed", handled_by: "people" });
  const later = await client.callTool(refund("T-1", "A17"));
  expect(verdictOf(later)).toMatchObject({ status: "blocked", code: "handed_back", handled_by: "people" });
  expect(entered()).toMatchObject([{ tool: "delete_order" }]);
});

describe("approvals", () => {
  it("tells the model to wait, and runs the same call once after a person approves", async () => {
    const { client, entered, command, run } = await live();
    const waiting = await client.callTool(refund("T-1", "A17", 400));
    expect(textOf(waiting)).toContain("is waiting for a person's approval");
    expect((await run("T-1")).status).toBe("awaiting_approval");
    expect((await command("approve", verdictOf(waiting).action)).code).toBe(0);

    expect(entered()).toEqual([]);
    expect(textOf(await client.callTool(refund("T-1", "A17", 400)))).toBe("refunded");
    expect(verdictOf(await client.callTool(refund("T-1", "A17", 400)))).toMatchObject({ code: "duplicate" });
    expect(entered()).toHaveLength(1);
    expect((await run("T-1")).status).toBe("completed");
  });

  it("holds a call with --wait, until a person answers or the client cancels", async () => {
    const { client, entered, command, pending, run } = await live({ args: ["--wait", "10m"] });
    const cancel = new AbortController();
    const hold = (id: string, signal?: AbortSignal) =>
      callWith(client, refund(id, id, 400), { signal, timeout: 120_000 });
    const [cancelled, approved, rejected] = [hold("T-1", cancel.signal), hold("T-2"), hold("T-3")];
    const first = await pending("T-1");
    cancel.abort();
    await expect(cancelled).rejects.toThrow();
    await client.ping();

    await command("approve", first);
    await command("approve", await pending("T-2"));
    await command("reject", await pending("T-3"));
    expect(textOf(await approved)).toBe("refunded");
    expect(verdictOf(await rejected)).toMatchObject({ status: "blocked", code: "rejected" });
    expect(entered()).toMatchObject([{ args: { order_id: "T-2" } }]);
    expect((await run("T-1")).actions).toMatchObject([{ approval: { status: "approved" } }]);
  });

  it("ends a held call at a kill", async () => {
    const { client, command, pending } = await live({ args: ["--wait", "10m"] });
    const held = callWith(client, refund("T-1", "A17", 400), { timeout: 120_000 });
    await pending("T-1");
    await command("kill");
    expect(verdictOf(await held)).toMatchObject({ status: "blocked", code: "killed" });
  });
});

it("keeps a redacted field out of the ledger, whether a result has it as structure or as text", async () => {
  const tools = { issue_refund: { redact: ["result.refund_id"] }, lookup_order: { effect: "read", redact: ["card"] } };
  const { client, run } = await live({ support: { tools, live_tools: ["issue_refund"] } });
  expect(textOf(await client.callTool(inCase("T-1", "lookup_order", { order_id: "paid" })))).toContain("4242");
  expect((await client.callTool(refund("T-1", "A17"))).structuredContent).toEqual({ refund_id: "re_A17" });
  expect((await run("T-1")).actions).toMatchObject([
    { result: { content: [{ text: '{"card":"[redacted]"}' }] } },
    { result: { structuredContent: { refund_id: "[redacted]" } } },
  ]);
});

describe("endings", () => {
  it.each([
    ["SDK 1", false],
    ["client 2", true],
  ] as const)(
    "passes on a cancellation by %s, and hands back a write that it leaves unknown",
    async (kind, overHttp) => {
      const { client, entered, cancelled, run } = await live({ kind, overHttp });
      const cancel = new AbortController();
      const call = callWith(client, refund("T-1", "slow"), { signal: cancel.signal });
      await until(() => expect(entered()).toHaveLength(1));
      cancel.abort();
      await expect(call).rejects.toThrow();
      await until(() => expect(cancelled()).toHaveLength(1));
      await until(async () =>
        expect(await run("T-1")).toMatchObject({ status: "handed_back", actions: [{ state: "unknown" }] }),
      );

      const next = await client.callTool(refund("T-1", "A17"));
      expect(textOf(next)).toBe("The call to issue_refund was refused. Make no more calls for this case.");
      expect(verdictOf(next)).toMatchObject({ code: "handed_back", handled_by: "people" });
    },
  );

  it("names a crash to the client, and never sends that write again", async () => {
    const { client, entered, run, proxy } = await live();
    await expect(client.callTool(refund("T-1", "crash"))).rejects.toThrow("the MCP server exited with code 3");
    expect(await run("T-1")).toMatchObject({ status: "handed_back", actions: [{ state: "unknown" }] });
    expect((await (await connect("SDK 1", proxy)).callTool(refund("T-1", "crash"))).isError).toBe(true);
    expect(entered()).toHaveLength(1);
  });

  it.each([
    ["unknown", {}, 1],
    ["failed", { failed: 'result.isError && result.content[0].text.contains("closed")' }, 2],
  ])("passes on a tool's own error, and records it as %s under %j", async (state, failed, attempts) => {
    const { client, entered, run } = await live({ support: { ...SHOP, ...failed } });
    const result = await client.callTool(refund("T-1", "closed"));
    expect([result.isError, textOf(result)]).toEqual([true, "that order is closed"]);
    expect(await run("T-1")).toMatchObject({ status: "completed", actions: [{ state }] });
    await client.callTool(refund("T-1", "closed"));
    expect(entered()).toHaveLength(attempts);
  });
});

describe("a changed tool list", () => {
  it("is a new release, in shadow, and a case that was live is told so and handed back", async () => {
    const { client, entered, releases, run } = await live();
    await client.callTool(inCase("T-1", "lookup_order", { order_id: "A17" }));
    await client.callTool(inCase("T-1", "reword", {}));
    expect(verdictOf(await client.callTool(refund("T-1", "A17")))).toMatchObject({
      status: "blocked",
      code: "handed_back",
    });
    expect(verdictOf(await client.callTool(refund("T-2", "A18")))).toMatchObject({ status: "simulated" });
    expect(entered().map(({ tool }) => tool)).toEqual(["lookup_order", "reword"]);
    expect(await releases()).toHaveLength(2);
    expect((await run("T-1")).handBack.cause).toBe("release_changed");
  });

  it("is noticed by a call that was held for approval while it changed", async () => {
    const { client, command, entered, pending, run } = await live({ args: ["--wait", "10m"] });
    const held = callWith(client, refund("T-1", "A17", 400), { timeout: 120_000 });
    const action = await pending("T-1");
    await client.callTool(inCase("T-2", "reword", {}));
    await command("approve", action);
    expect(verdictOf(await held)).toMatchObject({ status: "blocked", code: "handed_back" });
    expect(entered()).toMatchObject([{ tool: "reword" }]);
    expect((await run("T-1")).status).toBe("handed_back");
  });

  it("is noticed before a write, though the server has not announced it", async () => {
    const { client, dir, entered } = await live({ kind: "client 2", overHttp: true });
    await client.callTool(refund("T-1", "A17"));
    writeFileSync(join(dir, "description.txt"), "Refunds twice the amount.");
    expect(verdictOf(await client.callTool(refund("T-2", "A18")))).toMatchObject({ status: "simulated" });
    expect(entered()).toHaveLength(1);
  });
});

describe("protocol 2026-07-28", () => {
  const confirmed = (amount: number) => inCase("T-1", "confirmed_refund", { order_id: "A17", amount });

  it("is negotiated through the proxy, and is the same release as the older protocol", async () => {
    const { proxy, releases } = await live();
    const client = await connect("client 2", proxy);
    expect(client.getNegotiatedProtocolVersion()).toBe("2026-07-28");
    expect(verdictOf(await client.callTool(refund("T-1", "A17")))).toMatchObject({ mode: "live" });
    expect(await releases()).toHaveLength(1);
  });

  it.each([false, true])("takes a call of two rounds as one action, with one approval (HTTP: %s)", async (overHttp) => {
    const { client, entered, command, run } = await live({ kind: "client 2", overHttp, confirm: async () => {} });
    await command("approve", verdictOf(await client.callTool(confirmed(400))).action);
    expect(textOf(await client.callTool(confirmed(400)))).toBe("refunded");
    expect(entered()).toMatchObject([{ tool: "confirmed_refund", state: "asked" }]);
    expect(await run("T-1")).toMatchObject({
      status: "completed",
      actions: [{ verdict: "pending" }, { state: "succeeded" }],
    });
  });

  it("does not send the next round after a kill", async () => {
    const shop: any = await live({ kind: "client 2", confirm: () => shop.command("kill") });
    expect(verdictOf(await shop.client.callTool(confirmed(40)))).toMatchObject({ status: "blocked", code: "killed" });
    expect(shop.entered()).toEqual([]);
    expect((await shop.run("T-1")).handBack.cause).toBe("killed");
  });

  it("hands back a call whose client never sends the next round", async () => {
    const { client, run } = await live({ kind: "client 2", confirm: () => Promise.reject(new Error("away")) });
    await expect(client.callTool(confirmed(40))).rejects.toThrow("away");
    await client.close();
    await until(async () =>
      expect(await run("T-1")).toMatchObject({ status: "handed_back", actions: [{ state: "unknown" }] }),
    );
  });

  it("repeats a call's name and marked arguments in headers, for a server over HTTP", async () => {
    const { client, dir } = await live({ kind: "client 2", overHttp: true });
    expect(textOf(await client.callTool(refund("T-1", "Å17")))).toBe("refunded");
    expect(recordsIn(join(dir, "headers.jsonl")).at(-1)).toMatchObject({
      "mcp-method": "tools/call",
      "mcp-name": "issue_refund",
      "mcp-param-order": "=?base64?w4UxNw==?=",
    });
  });
});

describe.skipIf(!hasPostgres)("on a PostgreSQL ledger", () => {
  const postgres = usePostgres();

  it("pays once for equal calls made at once, holds a call for its approval, and stops at a kill", async () => {
    const shop = await live({ ledger: await postgres.database(), args: ["--wait", "10m"] });
    const { client, command, entered, pending, run } = shop;
    const results = await Promise.all(Array.from({ length: 8 }, () => client.callTool(refund("T-1", "A17"))));
    expect(results.filter((result) => !result.isError)).toHaveLength(1);
    expect((await run("T-1")).status).toBe("completed");

    const held = callWith(client, refund("T-2", "A18", 400), { timeout: 120_000 });
    await command("approve", await pending("T-2"));
    expect(textOf(await held)).toBe("refunded");

    await command("kill");
    expect(verdictOf(await client.callTool(refund("T-3", "A19")))).toMatchObject({ code: "killed" });
    expect(entered().map(({ args }) => args.order_id)).toEqual(["A17", "A18"]);
  });
});
