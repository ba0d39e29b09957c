import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { openGate } from "../../src/index.ts";
import { demote } from "../../src/operations/demote.ts";
import { listHandBacks } from "../../src/operations/hand-backs.ts";
import { kill, resume } from "../../src/operations/kill.ts";
import { listUnsettled, resolve } from "../../src/operations/resolve.ts";
import { openSupport, runsOf, signOff } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { A17, ANN, failure, liveSupport, SUPPORT, toolsOf } from "./live-support.ts";

const HANDED_BACK = { status: "handed_back", handledBy: "people" };

onBothLedgers("the two locks", (newLedger) => {
  it("leave a signed release in shadow when live_tools is empty, or its safeguards have changed", async () => {
    const { url } = await liveSupport(await newLedger());
    for (const edit of [{ live_tools: [] }, { ramp: [100] }]) {
      const { agent } = await openSupport({ ...SUPPORT, ...edit }, url);
      const { refund, done } = toolsOf(agent);
      expect(await agent.runCase({ id: JSON.stringify(edit) }, () => refund(A17))).toMatchObject({
        mode: "shadow",
        handledBy: "people",
      });
      expect(done).toEqual([]);
    }
  });

  it.for([0, 1])(
    "are checked again at each action, so a demotion to %i percent stops a run in progress",
    async (percent) => {
      const { agent, ledger, refund, done } = await liveSupport(await newLedger());
      const run = await agent.runCase({ id: "T-1" }, async () => {
        await refund(A17);
        await demote(ledger, "support", { percent, ...ANN });
        await refund({ ...A17, order_id: "A18" });
      });
      expect(run).toMatchObject(HANDED_BACK);
      expect(done).toEqual([A17]);
    },
  );
});

onBothLedgers("a kill", (newLedger) => {
  it("outlasts a restart, and a resume without a key returns only to shadow", async () => {
    const { ledger, url } = await liveSupport(await newLedger());
    await kill(ledger, "support", ANN);
    const { agent } = await openSupport(SUPPORT, url);
    const { refund, done } = toolsOf(agent);
    expect(await agent.runCase({ id: "T-1" }, () => refund(A17))).toMatchObject(HANDED_BACK);
    await resume(ledger, "support", ANN);
    expect(await agent.runCase({ id: "T-2" }, () => refund(A17))).toMatchObject({
      status: "completed",
      mode: "shadow",
    });
    expect(done).toEqual([]);
  });

  it("still reaches a running process after the control stream was damaged", async () => {
    const { agent, ledger, url, refund, done } = await liveSupport(await newLedger());
    await agent.runCase({ id: "T-1" }, async () => {
      await rawSql(url, "DELETE FROM events WHERE stream = 'agent/support' AND seq = 1");
      await kill(ledger, "support", ANN);
      expect((await failure(refund(A17))).code).toBe("killed");
    });
    expect(done).toEqual([]);
  });

  it("is not undone by deleting its row", async () => {
    const { ledger, url } = await liveSupport(await newLedger());
    await kill(ledger, "support", ANN);
    await rawSql(url, `DELETE FROM events WHERE body LIKE '%"killed"%'`);
    await expect(openSupport(SUPPORT, url)).rejects.toMatchObject({ code: "ledger_corrupt" });
  });
});

onBothLedgers("a case", (newLedger) => {
  it("stays with people if it began in shadow, or was only observed by this release", async () => {
    const { agent, ledger } = await openSupport(SUPPORT, await newLedger());
    const { refund, done } = toolsOf(agent);
    await agent.runCase({ id: "T-1" }, () => {});
    await signOff(ledger, agent);
    await agent.runCase({ id: "T-2", observe: true }, () => {});
    for (const id of ["T-1", "T-2"]) {
      expect(await agent.wouldAct({ id })).toBe(false);
      expect(await agent.runCase({ id, turn: 2 }, () => refund(A17))).toMatchObject({
        mode: "shadow",
        handledBy: "people",
      });
    }
    expect(done).toEqual([]);
  });

  it("goes to one of two signed releases that race for it, and the other is told that the agent has it", async () => {
    const { agent, ledger, url, done } = await liveSupport(await newLedger(), {}, { percent: 99.99 });
    const { agent: next } = await openSupport(SUPPORT, url, { prompt: "next" });
    await signOff(ledger, next, { percent: 99.99 });
    const runs = await Promise.all(
      [agent, next].map((each) => each.runCase({ id: "T-1" }, () => toolsOf(each, done).refund(A17))),
    );
    expect(runs.map(({ mode }) => mode).sort()).toEqual(["live", "shadow"]);
    expect(runs.map(({ handledBy }) => handledBy)).toEqual(["agent", "agent"]);
    expect(done).toEqual([A17]);
  });

  it("is handed back when its next turn reaches only a newer release, but not when that release observes", async () => {
    const { agent, ledger, url } = await liveSupport(await newLedger());
    const { agent: next } = await openSupport(SUPPORT, url, { prompt: "next" });
    await agent.runCase({ id: "T-1", turn: 1 }, () => {});
    expect((await next.runCase({ id: "T-1", turn: 2, observe: true }, () => {})).handledBy).toBe("agent");
    expect(await next.runCase({ id: "T-1", turn: 2 }, () => {})).toMatchObject({ mode: "shadow", handledBy: "people" });
    expect(await listHandBacks(ledger, "support", 10)).toMatchObject([{ cause: "release_changed" }]);
  });
});

describe("with the clock moved on", () => {
  afterEach(() => void vi.useRealTimers());
  const later = (ms) => vi.setSystemTime(Date.now() + ms);

  it("a run that outlives its lease is handed back, and its open action is unknown", async () => {
    const { agent, ledger, refund, done } = await liveSupport();
    const run = await agent.runCase({ id: "T-1" }, async () => {
      await agent.tool("deny_request", async () => {
        const [{ id }] = await listUnsettled(ledger, "support", 10);
        await expect(resolve(ledger, "support", id, { state: "failed", ...ANN })).rejects.toThrow(
          "may still be running",
        );
        later(15 * 60_000);
        expect(await listHandBacks(ledger, "support", 10)).toMatchObject([
          { cause: "lease_expired", actions: [{ state: "unknown" }] },
        ]);
      })();
      await refund(A17);
    });
    expect(run).toMatchObject(HANDED_BACK);
    expect(done).toEqual([]);
  });

  it("a sign-off that expires during a run stops its next action", async () => {
    const { agent, refund, done } = await liveSupport(undefined, {}, { expiresAt: Date.now() + 600_000 });
    const run = await agent.runCase({ id: "T-1" }, () => {
      later(600_000);
      return failure(refund(A17));
    });
    expect(run).toMatchObject({ ...HANDED_BACK, value: { code: "not_signed" } });
    expect(done).toEqual([]);
  });
});

describe("a live run", () => {
  it("is listed by a kill, however many earlier actions are unknown", async () => {
    const { agent, ledger } = await liveSupport();
    const timeOut = agent.tool("tip", () => Promise.reject(new Error("timed out")));
    const run = await agent.runCase({ id: "T-1" }, async () => {
      for (let tips = 0; tips < 100; tips++) await failure(timeOut({ amount: 1 }));
      return agent.tool("deny_request", () => kill(ledger, "support", ANN))();
    });
    expect(run.value.in_flight).toMatchObject([{ tool: "deny_request" }]);
  });

  it("keeps no redacted value from arguments that were cut short", async () => {
    const { agent, ledger, tool } = await liveSupport(undefined, {
      tools: { book: { redact: ["born"] } },
      live_tools: ["book"],
    });
    await agent.runCase({ id: "T-1" }, () => failure(tool("book")('{"born": "1980-01-31", "wa')));
    expect((await runsOf(ledger, agent))[0].actions).toMatchObject([{ code: "invalid_args", args: "[redacted]" }]);
  });

  it("lends no tool to another agent's shadow run inside it", async () => {
    const { agent, refund, done, url } = await liveSupport();
    const gate = await openGate({ config: { agents: { helper: { tools: { note: {} } } } }, ledger: url });
    onTestFinished(() => gate.close());
    const helper = await gate.agent("helper");
    const run = await agent.runCase({ id: "T-1" }, () => helper.runCase({ id: "T-1" }, () => failure(refund(A17))));
    expect(run.value).toMatchObject({ mode: "shadow", value: { code: "outside_run" } });
    expect(done).toEqual([]);
  });

  it("never sends on the placeholder that a redelivery gets for a redacted value", async () => {
    const tools = { register: { redact: ["born"] }, book: { redact: ["born"] } };
    const { agent, tool, done } = await liveSupport(undefined, { tools, live_tools: ["register", "book"] });
    const register = agent.tool("register", () => ({ born: "1980-01-31" }));
    const work = async () => failure(tool("book")(await register()));
    await agent.runCase({ id: "T-1" }, work);
    expect((await agent.runCase({ id: "T-1" }, work)).value).toMatchObject({ code: "invalid_args" });
    expect(done).toEqual([{ born: "1980-01-31" }]);
  });
});
