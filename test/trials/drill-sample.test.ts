import { expect, test } from "vitest";
import { drill } from "../../src/trials/drill.ts";
import { openSupport } from "../support/gate.ts";

test("a tool with a target is drilled though no recorded call names one", async () => {
  const { agent, ledger } = await openSupport({ tools: { refund: { target: ["order"] } } });
  const refund = agent.tool("refund", () => "done");
  await agent.runCase({ id: "T-1" }, () => refund({ amount: 1 }).catch(() => {}));
  expect((await drill(agent.spec, ledger)).passed).toBe(true);
});
