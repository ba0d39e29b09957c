import { expect, onTestFinished } from "vitest";
import { z } from "zod";
import { openGate } from "../../src/index.ts";
import { answer, listApprovals } from "../../src/operations/approvals.ts";
import { kill } from "../../src/operations/kill.ts";
import { openSupport, runsOf, signOff } from "../support/gate.ts";
import type { Call, OpenDriver } from "./conformance.ts";

/** What a scripted model does: the calls of each step, and then it says "done". Every step uses 10 and 3 tokens. */
export type Script = Call[][];
export type Before = (step: number) => unknown;

export const ORDER = z.object({ order_id: z.string() });
export const REFUND = z.object({ order_id: z.string(), amount: z.number() });

export const lookup = (order_id = "A17") => ({ tool: "lookup_order", args: { order_id } });
export const refund = (order_id: string, amount: unknown = 40) => ({
  tool: "issue_refund",
  args: { order_id, amount },
});
export const THREE_REFUNDS = [refund("A1", 400), refund("A2", 500), refund("A3", 600)];

/** A run's messages, each after the number of actions that came before it. */
export const saidIn = ({ messages }: any): string[] =>
  messages.map(({ role, content, after }) => `${after} ${role}: ${content}`);

export const LEFT_TO_ITS_LEASE = { status: "running", dueAt: expect.any(Number) };

export const SUPPORT = {
  tools: {
    lookup_order: { effect: "read" },
    issue_refund: {
      target: ["order_id"],
      allow: "args.amount <= 5000",
      approve: "args.amount > 300",
      exposure: "args.amount",
    },
  },
  live_tools: ["issue_refund"],
};

/** A support agent's config with more for `issue_refund`, and more tools. */
export function supportWith(issueRefund: object, tools: object = {}) {
  return {
    ...SUPPORT,
    tools: { ...SUPPORT.tools, issue_refund: { ...SUPPORT.tools.issue_refund, ...issueRefund }, ...tools },
  };
}

/** An agent, the payments that it really made, and what people do about it. */
export async function openDesk(config: object = SUPPORT, url?: string, open: any = openSupport) {
  const opened = await open(config, url);
  const { ledger, agent, spec = agent.spec } = opened;
  const paid: any[] = [];
  const waiting = () => listApprovals(ledger, "support", 100) as Promise<any[]>;
  return {
    ...opened,
    spec,
    paid,
    waiting,
    pay: async (args: any) => {
      paid.push(args);
      return { id: `re_${args.order_id}` };
    },
    goLive: () => signOff(ledger, { name: agent.name, release: agent.release, spec }),
    kill: () => kill(ledger, "support", { by: "dana" }),
    answer: async (orderId: string, by = "dana", isApproved = true) => {
      const { id } = (await waiting()).find(({ args }) => args.order_id === orderId);
      await answer(ledger, "support", id, isApproved, { by });
    },
    recorded: async () => (await runsOf(ledger, agent)).at(-1),
  };
}

interface Framework {
  /** Gates tools made from these parts, and gives what runs a script and returns what the model was told. */
  (
    agent: any,
    tools: { name: string; schema: any; body: (args: any) => unknown }[],
  ): (script: Script, before: Before) => Promise<string[]>;
}

/** A driver for the conformance suite, for a framework that runs in this process. */
export function driverFor(framework: Framework): OpenDriver {
  return async ({ config }) => {
    const gate = await openGate({ config });
    onTestFinished(() => gate.close());
    const agent = await gate.agent("support");
    const entered: Call[] = [];
    const tools = Object.entries({ lookup_order: ORDER, issue_refund: REFUND, delete_order: ORDER }).map(
      ([name, schema]) => ({
        name,
        schema,
        body: (args: any) => {
          entered.push({ tool: name, args });
          return name === "lookup_order" ? "shipped" : "ok";
        },
      }),
    );
    const work = framework(agent, tools);
    return {
      entered: () => entered,
      run: async (id, calls, before) => {
        const script = calls.map((call) => [call]);
        return (await agent.runCase({ id }, () => work(script, before))).value ?? [];
      },
    };
  };
}
