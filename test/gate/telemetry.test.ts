import { SpanStatusCode, trace } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { expect, it, onTestFinished } from "vitest";
import { openSupport } from "../support/gate.ts";

it("emits a span for each run and action, with verdicts and without arguments, results or messages", async () => {
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
  onTestFinished(() => trace.disable());
  const { agent } = await openSupport({ tools: { issue_refund: { allow: "args.amount > 0" } } });
  const refund = agent.tool("issue_refund", (_args: object) => "paid");
  const run = await agent.runCase({ id: "private-case" }, async () => {
    await refund({ order_id: "private-order", amount: 40 });
    await refund({ order_id: "private-order", amount: -1 }).catch(() => undefined);
  });

  const ofAction = { "gen_ai.agent.name": "support", "gen_ai.tool.name": "issue_refund", "shadowgate.mode": "shadow" };
  expect(
    exporter.getFinishedSpans().map(({ name, status, attributes, events }) => [name, status, attributes, events]),
  ).toEqual([
    [
      "shadowgate.action",
      { code: SpanStatusCode.UNSET },
      { ...ofAction, "shadowgate.verdict": "simulated", "shadowgate.action": `${run.id}.1` },
      [],
    ],
    [
      "shadowgate.action",
      { code: SpanStatusCode.ERROR },
      { ...ofAction, "shadowgate.verdict": "blocked", "shadowgate.action": `${run.id}.2`, "error.type": "denied" },
      [],
    ],
    [
      "shadowgate.run",
      { code: SpanStatusCode.UNSET },
      {
        "gen_ai.agent.name": "support",
        "shadowgate.release": agent.release,
        "shadowgate.run": run.id,
        "shadowgate.mode": "shadow",
        "shadowgate.status": "completed",
      },
      [],
    ],
  ]);
});
