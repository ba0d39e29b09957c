import { openSupport, signOff } from "../support/gate.ts";

export const SUPPORT = {
  failed: 'result == "declined"',
  tools: {
    lookup_order: { effect: "read" },
    issue_refund: { approve: "args.amount > 300", target: ["order_id"], exposure: "args.amount" },
    deny_request: { exposure: 0 },
    tip: { once_per: "call", approve: "args.amount > 300" },
    close_account: { target: ["id"], once_per: "target" },
    email: { effect: "contact", recipient: "args.to", recipients: ["*@example.com"] },
  },
  live_tools: ["issue_refund", "deny_request", "tip", "close_account", "email"],
};

/** An agent with typed arguments, an audit rule and a handoff, for tests of shadow. */
export const SHOP = {
  tools: {
    lookup_order: { effect: "read" },
    issue_refund: {
      args: { order_id: "string", amount: "number", note: "string?" },
      allow: "args.amount <= 1000",
      approve: "args.amount > 300",
      target: ["order_id"],
      exposure: "args.amount",
      simulate: { id: "re_1" },
    },
    escalate: { effect: "handoff" },
    email: { effect: "contact", recipient: "args.to", recipients: ["*@example.com"], once_per: "call" },
  },
  rules: [{ name: "large", action: "audit", tools: ["issue_refund"], when: "args.amount > 100" }],
};

export const A17 = { order_id: "A17", amount: 40 };
export const BIG = { order_id: "B2", amount: 400 };
export const ANN = { by: "ann" };

/** The error that a call throws, if it throws. */
export const failure = (call: Promise<unknown>) =>
  call.then(
    () => undefined,
    (error) => error,
  );

/** A live agent whose tools note each time that they really run. */
export async function liveSupport(url?: string, config: object = {}, terms: object = {}) {
  const opened = await openSupport({ ...SUPPORT, ...config }, url);
  await signOff(opened.ledger, opened.agent, terms);
  return { ...opened, ...toolsOf(opened.agent) };
}

export function toolsOf(agent, done: any[] = []) {
  const tool = (name: string) => agent.tool(name, (args) => ({ receipt: done.push(args) }));
  return { done, tool, refund: tool("issue_refund") };
}

/** An agent with just these tools, live for all of them. */
export function liveWith(url: string, tools: object, config: object = {}) {
  const live_tools = Object.keys(tools).filter((name) => tools[name].effect !== "read");
  return liveSupport(url, { tools, live_tools, ...config });
}
