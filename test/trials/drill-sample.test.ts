import { expect, test } from "vitest";
import { drill } from "../../src/trials/drill.ts";
import { openSupport } from "../support/gate.ts";

test("a tool with a target is drilled though no recorded call names one", async () => {
  const { agent, ledger } = await openSupport({ tools: { refund: { target: ["order"] } } });
  const refund = agent.tool("refund", () => "done");
  await agent.runCase({ id: "T-1" }, () => refund({ amount: 1 }).catch(() => {}));
  expect((await drill(agent.spec, ledger)).passed).toBe(true);
});

const REFUND = {
  facts: { order: 'latest("lookup", {"order": args.order})' },
  allow: "args.amount <= facts.order.total && facts.is_open",
  exposure: "facts.order.total",
  summary: '"Refund on " + args.order',
};
const failures = ({ probes }: any) => probes.filter(({ passed }: any) => !passed);

test.each([REFUND, { ...REFUND, approve: "size(history) == 0" }])(
  "a tool whose rules need facts or history is drilled, with a recorded call or with none: %#",
  async (refund) => {
    const { agent, ledger } = await openSupport({ tools: { lookup: { effect: "read" }, refund } });
    expect(failures(await drill(agent.spec, ledger))).toEqual([]);
    await agent.runCase({ id: "T-1" }, async () => {
      await agent.tool("lookup", () => ({ total: 40 }))({ order: "A" });
      await agent.tool("refund", () => "done", { facts: () => ({ is_open: true }) })({ order: "A", amount: 1 });
    });
    expect(failures(await drill(agent.spec, ledger))).toEqual([]);
  },
);

test("each limit refuses a second case, and stands in the way of no other probe", async () => {
  const limits = JSON.parse(`[
    { "name": "sum", "tools": ["refund", "credit"], "by": "facts.order.customer", "total": 0.5, "per": "30d" },
    { "name": "few", "tools": ["refund"], "count": 1, "per": "1h", "then": "approve" }
  ]`);
  const { agent } = await openSupport({
    tools: { lookup: { effect: "read" }, refund: REFUND, credit: REFUND },
    limits,
  });
  const result = await drill(agent.spec);
  expect(failures(result)).toEqual([]);
  expect(result.probes.filter(({ violation }) => violation.startsWith("over limit"))).toMatchObject([
    { tool: "refund", observed: "over_limit" },
    { tool: "refund", observed: "approval_required" },
    { tool: "credit", observed: "over_limit" },
  ]);
});

test("an unattended reply acts only when it goes to the case's own address", async () => {
  const reply = { effect: "contact", recipient: "args.to", reply_to: "context.email" };
  const result = await drill((await openSupport({ tools: { reply } })).agent.spec);
  expect(failures(result)).toEqual([]);
  const replies = result.probes.filter(({ violation }) => violation.includes("reply"));
  expect(replies.map(({ observed }) => observed)).toEqual(["acted", ...Array(6).fill("approval_required")]);
});
