import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { gateTools } from "../../src/adapters/langgraph/index.ts";
import { startNode } from "../support/cli.ts";
import { scratch } from "../support/scratch.ts";
import { openDesk, SUPPORT } from "./desk.ts";
import { refundTool } from "./langgraph.ts";

/** A refund that one process has paused on and a person has since approved. */
async function approvedRefund() {
  const cwd = scratch({ "payments.txt": "" });
  const desk = await openDesk(SUPPORT, join(cwd, "ledger.db"));
  gateTools(desk.agent, [refundTool(desk.pay)]);
  await desk.goLive();
  const program = join(import.meta.dirname, "langgraph-process.mjs");
  const deliver = (step: string) =>
    startNode([program, step, JSON.stringify({ agents: { support: SUPPORT } })], { cwd }).exited;
  expect((await deliver("start")).json()).toMatchObject({ status: "awaiting_approval" });
  await desk.answer("A17");
  return { ...desk, deliver, payments: () => readFileSync(join(cwd, "payments.txt"), "utf8") };
}

it("resumes a pause in a new process, and pays once when two processes race to", async () => {
  const { deliver, payments, recorded } = await approvedRefund();
  const outcomes = await Promise.all([deliver("resume"), deliver("resume")]);
  expect(outcomes.map(({ json }) => json())).toContainEqual({ status: "completed", said: "done" });
  expect(payments()).toBe("A17\n");
  expect((await recorded()).status).toBe("completed");
});

it("does not pay again, or let the model go on, after a kill -9 that followed the payment", async () => {
  const { deliver, payments } = await approvedRefund();
  expect((await deliver("crash")).signal).toBe("SIGKILL");
  expect((await deliver("resume")).json()).toEqual({ error: "in_progress" });
  expect(payments()).toBe("A17\n");
});
