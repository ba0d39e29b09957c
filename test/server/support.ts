import { join } from "node:path";
import { expect } from "vitest";
import { issueToken } from "../../src/operations/tokens.ts";
import { CLI, startNode } from "../support/cli.ts";
import { openSupport } from "../support/gate.ts";
import { scratch } from "../support/scratch.ts";

export const SUPPORT = {
  tools: {
    lookup_order: { effect: "read" },
    issue_refund: {
      allow: "args.amount > 0",
      approve: "args.amount > 300",
      exposure: "args.amount",
      simulate: { status: "refunded" },
    },
    add_note: { once_per: "call", exposure: 0 },
    escalate: { effect: "handoff" },
  },
  criteria: { shadow: { cases: 2, agreement: 0.8 }, canary: { cases: 2, reviewed: 1 } },
  live_tools: ["issue_refund", "add_note", "escalate"],
  tripwires: [
    { name: "refund-rate", tools: ["issue_refund"], window: 50, above: 0.9 },
    { name: "payout", tools: ["issue_refund"], total: 5000, per: "24h" },
  ],
};

export const refund = (amount, more = {}) => ({ tool: "issue_refund", args: { order_id: "A17", amount, ...more } });

export const eventually = (read) => expect.poll(read, { timeout: 60_000, interval: 200 });

/** Starts `shadowgate serve` in a folder. `as` gives a client for a token, with paths under the agent `support`. */
export async function startServer(cwd: string, env?: Record<string, string>, flags = ["--print-link"]) {
  const process = startNode([CLI, "serve", "--listen", "127.0.0.1:0", ...flags], { cwd, env });
  const [, url] = await process.printed(/listening on (\S+)\n/);
  const as = (token?: string) => async (route: string, body?: unknown) => {
    const [method, path = ""] = route.split(" ");
    const response = await fetch(url + (path.startsWith("/") ? path : `/v1/agents/support/${path}`), {
      method,
      headers: token ? { authorization: `Bearer ${token}` } : {},
      ...(body !== undefined && { body: typeof body === "string" ? body : JSON.stringify(body) }),
    });
    const text = await response.text();
    const isJson = response.headers.get("content-type")?.includes("json");
    return { status: response.status, text, body: isJson ? JSON.parse(text) : undefined };
  };
  return { ...process, url, as };
}

/** A server, a token and a client for each role, and the same agent in this process on the same ledger. */
export async function served({ support = SUPPORT, others = {}, ledgerUrl, env }: any = {}) {
  const url = ledgerUrl ?? join(scratch(), "ledger.db");
  const cwd = scratch({ "shadowgate.yaml": JSON.stringify({ ledger: url, agents: { support, ...others } }) });
  const { ledger, agent: local, gate } = await openSupport(support, url);
  const issue = (name, role, agent?) => issueToken(ledger, { name, role, agent, by: "test" });
  const tokens = {
    agent: await issue("worker", "agent", "support"),
    reviewer: await issue("rae", "reviewer"),
    operator: await issue("olu", "operator"),
  };
  const server = await startServer(cwd, env);
  const [agent, reviewer, operator] = Object.values(tokens).map(server.as);

  /** Opens a run over HTTP. */
  async function open(id: string, more = {}) {
    const { body } = await agent("POST runs", { case: id, ...more });
    const { attempt } = body;
    return {
      ...body,
      call: (call) => agent(`POST runs/${body.id}/actions`, { attempt, ...call }),
      finish: async (usage = {}) => (await agent(`POST runs/${body.id}/finish`, { attempt, ...usage })).body,
    };
  }
  const settle = (id, ending: object = { state: "succeeded" }) => agent(`POST actions/${id}/settle`, ending);

  /** A whole case: a read, the agent's calls and, if given, what people decided. */
  async function work(id: string, calls: object[], decided?: object[]) {
    const run = await open(id);
    for (const call of [{ tool: "lookup_order", args: { order_id: "A17" } }, ...calls]) {
      const { body } = await run.call(call);
      if (body.verdict === "allowed") await settle(body.id, { state: "succeeded", result: { total: 40 } });
    }
    await run.finish({ cost: 0.02 });
    if (decided) await agent(`PUT cases/${encodeURIComponent(id)}/decision`, { actions: decided });
    return run;
  }
  return { server, cwd, ledger, gate, local, tokens, issue, agent, reviewer, operator, open, settle, work };
}
