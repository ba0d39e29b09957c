import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { openGate, ToolRefusal } from "../../src/index.ts";
import { demote } from "../../src/operations/demote.ts";
import { acknowledge, listHandBacks } from "../../src/operations/hand-backs.ts";
import { kill, resume } from "../../src/operations/kill.ts";
import { listUnsettled, resolve } from "../../src/operations/resolve.ts";
import { OWNER, openSupport, runsOf, signOff } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { A17, ANN, failure, liveSupport, SUPPORT, toolsOf } from "./live-support.ts";

const HANDED_BACK = { status: "handed_back", handledBy: "people" };

onBothLedgers("the two locks", (newLedger) => {
  it("let a signed tool in live_tools act, with its action's id as the idempotency key", async () => {
    const { agent, ledger } = await liveSupport(await newLedger());
    const run = await agent.runCase({ id: "T-1" }, () =>
      agent.tool("issue_refund", (_, context) => context.idempotencyKey)(A17),
    );
    expect(run).toMatchObject({ status: "completed", mode: "live", handledBy: "agent" });
    expect((await runsOf(ledger, agent))[0].actions).toMatchObject([
      { id: run.value, verdict: "allowed", state: "succeeded" },
    ]);
  });

  it.for([
    ["not_live_tool", { live_tools: ["deny_request"] }, { tools: ["issue_refund", "deny_request"] }],
    ["not_granted", {}, { tools: ["deny_request"] }],
  ] as const)("each refuse alone, even if the agent swallows the error: %s", async ([code, config, terms]) => {
    const { agent, ledger, refund, done } = await liveSupport(await newLedger(), config, terms);
    const run = await agent.runCase({ id: "T-1" }, () => failure(refund(A17)));
    expect(run).toMatchObject({ ...HANDED_BACK, mode: "live", cause: code, value: { code } });
    expect(done).toEqual([]);
    expect(await listHandBacks(ledger, "support", 10)).toMatchObject([{ case: "T-1", cause: code }]);
  });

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

  it("give the body the arguments that were checked, whatever the caller does to them meanwhile", async () => {
    const { agent, refund, done } = await liveSupport(await newLedger());
    await agent.runCase({ id: "T-1" }, () => {
      const args = { ...A17 };
      const call = refund(args);
      args.amount = 4000;
      return call;
    });
    expect(done).toEqual([A17]);
  });
});

onBothLedgers("a kill", (newLedger) => {
  it("stops the very next action, reads and shadow included, and lists what is in flight", async () => {
    const { agent, ledger, refund, tool, done } = await liveSupport(await newLedger());
    let killed;
    const run = await agent.runCase({ id: "T-1" }, async (c) => {
      await agent.tool("deny_request", async () => (killed = await kill(ledger, "support", ANN)))();
      return [(await failure(refund(A17))).code, c.signal.aborted];
    });
    expect(run).toMatchObject({ ...HANDED_BACK, value: ["killed", true] });
    expect(killed.in_flight).toMatchObject([{ tool: "deny_request", state: "running" }]);
    expect(await agent.runCase({ id: "T-2" }, () => tool("lookup_order")())).toMatchObject({
      ...HANDED_BACK,
      mode: "shadow",
      cause: "killed",
    });
    expect(done).toEqual([]);
  });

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

  it("hands a case back for good: a signed resume gives the agent only new cases", async () => {
    const { agent, ledger, refund, done } = await liveSupport(await newLedger());
    await agent.runCase({ id: "T-1" }, () => kill(ledger, "support", ANN).then(() => refund(A17)));
    await resume(ledger, "support", { ...ANN, key: OWNER.privateKey });
    expect(await agent.runCase({ id: "T-1" }, () => refund(A17))).toMatchObject(HANDED_BACK);
    expect(done).toEqual([]);
    expect(await agent.runCase({ id: "T-2" }, () => refund(A17))).toMatchObject({
      status: "completed",
      handledBy: "agent",
    });
  });

  it("aborts the signal of a run that is between calls", async () => {
    const { agent, ledger } = await liveSupport(await newLedger());
    const run = await agent.runCase({ id: "T-1" }, async ({ signal }) => {
      const aborted = new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
      await Promise.all([aborted, kill(ledger, "support", ANN)]);
    });
    expect(run).toMatchObject(HANDED_BACK);
  });

  it("does not send a finished case to people when it is delivered again", async () => {
    const { agent, ledger, refund, tool, done } = await liveSupport(await newLedger());
    await agent.runCase({ id: "T-1" }, () => refund(A17, { callId: "first" }));
    await kill(ledger, "support", ANN);
    for (const work of [() => tool("lookup_order")(), () => refund(A17, { callId: "second" })]) {
      expect(await agent.runCase({ id: "T-1" }, work)).toMatchObject({ status: "completed", handledBy: "agent" });
    }
    expect(await agent.runCase({ id: "T-1", turn: 2 }, () => {})).toMatchObject(HANDED_BACK);
    expect(done).toEqual([A17]);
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

onBothLedgers("a live action", (newLedger) => {
  it("is in the ledger before its body runs", async () => {
    const { agent, ledger } = await liveSupport(await newLedger());
    const run = await agent.runCase({ id: "T-1" }, () =>
      agent.tool("issue_refund", () => listUnsettled(ledger, "support", 10))(A17),
    );
    expect(run.value).toMatchObject([{ args: A17, state: "running" }]);
  });

  it("is replayed for the same call, and refused as a duplicate for a new one on the same target", async () => {
    const { agent, refund, done } = await liveSupport(await newLedger());
    await agent.runCase({ id: "T-1" }, () => refund({ order_id: 17, amount: 40 }, { callId: "a" }));
    const { value } = await agent.runCase({ id: "T-1" }, async () => [
      await refund({ amount: 40, order_id: 17 }, { callId: "a" }),
      (await failure(refund({ order_id: 17, amount: 40 }, { callId: "b" }))).code,
      (await failure(refund({ order_id: "17", amount: 41 }, { callId: "a" }))).code,
    ]);
    expect(value).toEqual([{ receipt: 1 }, "duplicate", "duplicate"]);
    expect(done).toHaveLength(1);
  });

  it("is known by its position among equal calls when it has no id, whatever was refused between them", async () => {
    const { agent } = await liveSupport(await newLedger());
    const answers = ["declined", "paid 1", "paid 2", "paid 3"];
    const tip = agent.tool("tip", () => answers.shift());
    const thrice = async () => [await tip({ amount: 1 }), await tip({ amount: 1 }), await tip({ amount: 1 })];
    expect((await agent.runCase({ id: "T-1" }, thrice)).value).toEqual(["declined", "paid 1", "paid 2"]);
    expect(
      (await agent.runCase({ id: "T-1" }, () => Promise.all([tip({ amount: 1 }), tip({ amount: 1 })]))).value,
    ).toEqual(["paid 1", "paid 2"]);
    expect(answers).toEqual(["paid 3"]);
  });

  it("acts once on a target across cases with once_per: target, unless the first attempt failed", async () => {
    const { agent, tool, done } = await liveSupport(await newLedger());
    await agent.runCase({ id: "T-1" }, () => agent.tool("close_account", () => "declined")({ id: 7 }));
    const close = (id) => agent.runCase({ id }, () => failure(tool("close_account")({ id: 7 })));
    const runs = await Promise.all(["T-2", "T-3", "T-4"].map(close));
    expect(runs.filter(({ value }) => value?.code === "duplicate")).toHaveLength(2);
    expect(done).toEqual([{ id: 7 }]);
  });

  it("gives in_progress to a second delivery, which does not take the case from the first", async () => {
    const { agent, refund, done } = await liveSupport(await newLedger());
    let second;
    const first = await agent.runCase({ id: "T-1" }, () =>
      agent.tool(
        "issue_refund",
        async () => (second = await failure(agent.runCase({ id: "T-1" }, () => refund(A17)))),
      )(A17),
    );
    expect(second.code).toBe("in_progress");
    expect(first).toMatchObject({ status: "completed", handledBy: "agent" });
    expect(done).toEqual([]);
  });

  it("is unknown after any error but a refusal, and is not sent again until a person says that it failed", async () => {
    const { agent, ledger, refund, done } = await liveSupport(await newLedger());
    const throwing = (error) => agent.tool("issue_refund", () => Promise.reject(error));
    await agent.runCase({ id: "T-1" }, async () => {
      await failure(throwing(new ToolRefusal("card expired"))(A17));
      await failure(throwing(new Error("timeout"))(A17));
      expect((await failure(refund(A17))).code).toBe("duplicate");
    });
    expect((await agent.runCase({ id: "T-1" }, () => failure(refund(A17)))).value.code).toBe("unknown_outcome");
    const unsettled = await listUnsettled(ledger, "support", 10);
    expect(unsettled).toMatchObject([{ state: "unknown", error: "timeout" }]);
    expect(done).toEqual([]);

    await resolve(ledger, "support", unsettled[0].id, { state: "failed", ...ANN });
    await expect(resolve(ledger, "support", unsettled[0].id, { state: "succeeded", ...ANN })).rejects.toMatchObject({
      code: "refused",
    });
    await agent.runCase({ id: "T-1" }, () => refund(A17));
    expect(done).toEqual([A17]);
  });

  it("gives its real result even when that cannot be recorded, and never a made-up one afterwards", async () => {
    const { agent } = await liveSupport(await newLedger());
    const pay = vi.fn(() => ({ id: 1n }));
    const refund = agent.tool("issue_refund", pay);
    expect((await agent.runCase({ id: "T-1" }, () => refund(A17))).value).toEqual({ id: 1n });
    await expect(agent.runCase({ id: "T-1" }, () => refund(A17))).rejects.toMatchObject({ code: "result_unavailable" });
    expect(pay).toHaveBeenCalledOnce();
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

  it("is handed back on the agent's own error, with what was done, to exactly one person", async () => {
    const { agent, ledger, refund } = await liveSupport(await newLedger());
    await expect(
      agent.runCase({ id: "T-1" }, () => refund(A17).then(() => Promise.reject(new Error("model down")))),
    ).rejects.toThrow("model down");
    const [handBack] = await listHandBacks(ledger, "support", 10);
    expect(handBack).toMatchObject({
      cause: "errored",
      error: "model down",
      actions: [{ args: A17, state: "succeeded" }],
    });
    const takers = await Promise.allSettled(
      ["ann", "bo"].map((by) => acknowledge(ledger, "support", handBack.id, { by })),
    );
    expect(takers.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    expect(await listHandBacks(ledger, "support", 10)).toEqual([]);
  });

  it("is handed back when the agent swallows a call that the ledger never heard of", async () => {
    const { agent, url, refund, done } = await liveSupport(await newLedger());
    const run = await agent.runCase({ id: "T-1" }, async () => {
      await rawSql(url, "ALTER TABLE claims RENAME TO gone");
      await failure(refund(A17));
      await rawSql(url, "ALTER TABLE gone RENAME TO claims");
    });
    expect(run).toMatchObject(HANDED_BACK);
    expect(done).toEqual([]);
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
