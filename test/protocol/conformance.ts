import { describe, expect, it, onTestFinished, vi } from "vitest";
import { ShadowgateError, ToolRefusal } from "../../src/index.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { answer, listApprovals } from "../../src/operations/approvals.ts";
import { acknowledge, listHandBacks } from "../../src/operations/hand-backs.ts";
import { kill, resume } from "../../src/operations/kill.ts";
import { listUnsettled, resolve } from "../../src/operations/resolve.ts";
import { A17, ANN, BIG, failure, SHOP, SUPPORT, toolsOf } from "../gate/live-support.ts";
import { OWNER, outcomesOf, runsOf, signOff } from "../support/gate.ts";
import { rawSql } from "../support/ledgers.ts";

const HANDED_BACK = { status: "handed_back", handledBy: "people" };
const KILLED = { code: "killed", reason: "`support` was killed by ann" };
const RIGHT = "XX00-EXAMPLE-0001";

const everything = async (url) => JSON.stringify(await rawSql(url, "SELECT body, payload FROM events"));
const waiting = (ledger) => listApprovals(ledger, "support", 10);
const approveFirst = async (ledger, approved = true) =>
  answer(ledger, "support", (await waiting(ledger))[0].id, approved, ANN);
const goLive = ({ ledger, agent, spec }, terms = {}) =>
  signOff(ledger, { name: agent.name, release: agent.release, spec }, terms);

/** Gives the agent `support` of this config, its `gate`, `spec` and `ledger`, and that ledger's `url`, which may be given. */
export type Open = (config: object, url?: string) => Promise<any>;

/** What the gate promises an agent, whichever transport carries the protocol. */
export function conformance(open: Open) {
  /** A signed agent whose tools note each time that they really run. */
  async function live(config = {}, terms = {}) {
    const opened = await open({ ...SUPPORT, ...config });
    await goLive(opened, terms);
    return { ...opened, ...toolsOf(opened.agent) };
  }
  const liveWith = (tools) => live({ tools, live_tools: Object.keys(tools) });

  describe("a shadow run", () => {
    it("enters the bodies of reads and of nothing else, even with every tool in live_tools", async () => {
      const { agent, ledger } = await open({ ...SHOP, live_tools: ["issue_refund", "escalate", "email"] });
      const entered: string[] = [];
      const tool = (name) => agent.tool(name, () => entered.push(name));

      const run = await agent.runCase({ id: "T-1" }, async () => [
        await tool("lookup_order")({ order_id: "A17" }),
        await tool("issue_refund")({ order_id: "A17", amount: 400 }),
        await tool("escalate")(),
        await tool("email")({ to: "ada@example.com" }),
      ]);

      expect(entered).toEqual(["lookup_order"]);
      expect(run).toMatchObject({ status: "completed", mode: "shadow", handledBy: "people" });
      expect(run.value).toEqual([1, { id: "re_1" }, { ok: true }, { ok: true }]);
      expect((await runsOf(ledger, agent))[0].actions).toMatchObject([
        { verdict: "allowed", result: 1 },
        {
          verdict: "simulated",
          args: { order_id: "A17", amount: 400 },
          audits: ["large"],
          needsApproval: true,
          exposure: 400,
        },
        { verdict: "simulated", args: {} },
        { verdict: "simulated", needsApproval: undefined },
      ]);
    });

    it("blocks exactly what a live run blocks, for the same reasons", async () => {
      const { agent, ledger, spec } = await open({ ...SHOP, live_tools: ["issue_refund"] });
      await goLive({ agent, ledger, spec });
      const paid: unknown[] = [];
      const amounts = [null, "", [], "9999", undefined, Number.NaN, -5, 5000, 40, 41];
      const attempt = (observe) =>
        agent.runCase({ id: `T-${observe}`, observe }, async () => {
          const calls = [
            ["delete_order", {}],
            ["issue_refund", { ...A17, extra: 1 }],
            ["issue_refund", "text"],
          ];
          const answers: unknown[] = [];
          for (const [name, args] of [
            ...calls,
            ...amounts.map((amount) => ["issue_refund", { ...A17, amount }]),
          ] as any) {
            answers.push((await failure(agent.tool(name, () => paid.push(args))(args)))?.code);
          }
          return answers;
        });

      const [shadow, acting] = [await attempt(true), await attempt(false)];
      expect([shadow.mode, acting.mode]).toEqual(["shadow", "live"]);
      expect(shadow.value).toEqual([
        "unlisted_tool",
        ...Array(8).fill("invalid_args"),
        "invalid_exposure",
        "denied",
        undefined,
        "duplicate",
      ]);
      expect(acting.value).toEqual(shadow.value);
      expect(paid).toEqual([A17]);
    });

    it("tells the model only that a call was refused, and the ledger why", async () => {
      const { agent, ledger } = await open(SHOP);
      const { value: error } = await agent.runCase({ id: "T-1" }, () =>
        failure(agent.tool("issue_refund", vi.fn())({ ...A17, amount: 5000 })),
      );
      expect(error).toBeInstanceOf(ShadowgateError);
      expect(error).toMatchObject({
        message: "The call to issue_refund was refused.",
        verdict: { status: "blocked", mute: true },
      });
      expect((await runsOf(ledger, agent))[0].actions[0].reason).toContain("issue_refund.allow");
    });

    it("lets a simulation refuse as the real tool would, and the agent try again", async () => {
      const { agent, ledger } = await open(SHOP);
      const refund = agent.tool("issue_refund", vi.fn(), {
        simulate: ({ amount }) => {
          if (amount > 50) throw new ToolRefusal("more than was paid");
          return { refunded: amount };
        },
      });
      const { value } = await agent.runCase({ id: "T-1" }, async () => [
        await failure(refund({ ...A17, amount: 60 })),
        await refund(A17),
      ]);
      expect(value).toMatchObject([{ message: "more than was paid" }, { refunded: 40 }]);
      expect((await runsOf(ledger, agent))[0].actions).toMatchObject([
        { state: "failed", refused: true },
        { state: "succeeded" },
      ]);
    });

    it("shows a run its own writes through an overlay, and marks a read without one as diverged", async () => {
      const { agent, ledger } = await open(SHOP);
      const real = () => ({ refunds: 0 });
      const plain = agent.tool("lookup_order", real);
      const overlaid = agent.tool("lookup_order", real, {
        overlay: (order, { writes }) => ({ refunds: order.refunds + writes.length }),
      });
      const { value } = await agent.runCase({ id: "T-1" }, async () => {
        await plain();
        await agent.tool("issue_refund", vi.fn())(A17);
        return [await overlaid(), await plain()];
      });
      expect(value).toEqual([{ refunds: 1 }, { refunds: 0 }]);
      expect((await runsOf(ledger, agent))[0].actions.map((action) => action.diverged)).toEqual([
        undefined,
        undefined,
        undefined,
        true,
      ]);
    });

    it("is continued by the same id, adding up cost and replaying what it already did", async () => {
      const { agent, ledger, url } = await open(SHOP);
      const { agent: elsewhere } = await open(SHOP, url);
      for (const each of [agent, elsewhere]) {
        const run = await each.runCase({ id: "T-1" }, (c) => {
          c.addCost(0.25);
          c.addTokens({ input: 10, output: 2 });
          return each.tool("issue_refund", vi.fn())(A17);
        });
        expect(run.value).toEqual({ id: "re_1" });
      }
      const next = await agent.runCase({ id: "T-1", turn: "2" }, () =>
        failure(agent.tool("issue_refund", vi.fn())(A17)),
      );
      expect(next.value.code).toBe("duplicate");
      expect(await runsOf(ledger, agent)).toMatchObject([
        { cost: 0.5, tokens: { input: 20, output: 4 }, actions: [{ verdict: "simulated" }, { verdict: "blocked" }] },
      ]);
    });

    it("records the agent's own error without its credentials, throws it again, and stays errored", async () => {
      const { agent, ledger } = await open(SHOP);
      const error = new Error("no route to postgres://app:hunter2@db.example/app");
      await expect(agent.runCase({ id: "T-1" }, () => Promise.reject(error))).rejects.toBe(error);
      await agent.runCase({ id: "T-1" }, () => {});
      expect(await runsOf(ledger, agent)).toMatchObject([
        { status: "errored", error: "no route to postgres://app:[redacted]@db.example/app" },
      ]);
    });

    it("gives a fixed simulation as it is, and a redelivery what was recorded of it", async () => {
      const { agent } = await open(SHOP);
      const simulate = { on: new Date(0) };
      const deliver = async () =>
        (await agent.runCase({ id: "T-1" }, () => agent.tool("issue_refund", vi.fn(), { simulate })(A17))).value;
      expect(await deliver()).toBe(simulate);
      expect(await deliver()).toEqual({ on: "1970-01-01T00:00:00.000Z" });
    });
  });

  describe("the two locks", () => {
    it("let a signed tool in live_tools act, with its action's id as the idempotency key", async () => {
      const { agent, ledger } = await live();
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
      const { agent, ledger, refund, done } = await live(config, terms);
      const run = await agent.runCase({ id: "T-1" }, () => failure(refund(A17)));
      expect(run).toMatchObject({ ...HANDED_BACK, mode: "live", cause: code, value: { code } });
      expect(done).toEqual([]);
      expect(await listHandBacks(ledger, "support", 10)).toMatchObject([{ case: "T-1", cause: code }]);
    });

    it("give the body the arguments that were checked, whatever the caller does to them meanwhile", async () => {
      const { agent, refund, done } = await live();
      await agent.runCase({ id: "T-1" }, () => {
        const args = { ...A17 };
        const call = refund(args);
        args.amount = 4000;
        return call;
      });
      expect(done).toEqual([A17]);
    });
  });

  describe("a live action", () => {
    it("is in the ledger before its body runs", async () => {
      const { agent, ledger } = await live();
      const run = await agent.runCase({ id: "T-1" }, () =>
        agent.tool("issue_refund", () => listUnsettled(ledger, "support", 10))(A17),
      );
      expect(run.value).toMatchObject([{ args: A17, state: "running" }]);
    });

    it("is replayed for the same call, and refused as a duplicate for a new one on the same target", async () => {
      const { agent, refund, done } = await live();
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
      const { agent } = await live();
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
      const { agent, tool, done } = await live();
      await agent.runCase({ id: "T-1" }, () => agent.tool("close_account", () => "declined")({ id: 7 }));
      const close = (id) => agent.runCase({ id }, () => failure(tool("close_account")({ id: 7 })));
      const runs = await Promise.all(["T-2", "T-3", "T-4"].map(close));
      expect(runs.filter(({ value }) => value?.code === "duplicate")).toHaveLength(2);
      expect(done).toEqual([{ id: 7 }]);
    });

    it("gives in_progress to a second delivery, which does not take the case from the first", async () => {
      const { agent, refund, done } = await live();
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
      const { agent, ledger, refund, done } = await live();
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
      const { agent } = await live();
      const pay = vi.fn(() => ({ id: 1n }));
      const refund = agent.tool("issue_refund", pay);
      expect((await agent.runCase({ id: "T-1" }, () => refund(A17))).value).toEqual({ id: 1n });
      await expect(agent.runCase({ id: "T-1" }, () => refund(A17))).rejects.toMatchObject({
        code: "result_unavailable",
      });
      expect(pay).toHaveBeenCalledOnce();
    });
  });

  describe("a call's id", () => {
    const setUp = async () => {
      const { agent, tool, done } = await liveWith({ set: { once_per: "call" } });
      const deliver = (turn, ...calls) =>
        agent.runCase({ id: "T-1", turn }, async () => {
          for (const [to, callId] of calls) await tool("set")({ to }, { callId });
        });
      return { agent, deliver, done, written: () => done.map(({ to }) => to) };
    };

    it("names only its latest call where a provider reuses it, and a redelivery repeats none", async () => {
      const { deliver, written } = await setUp();
      const calls = ["locked", "open", "locked", "locked"].map((to) => [to, "call_0"]);
      await deliver("1", ...calls);
      await deliver("1", ...calls);
      expect(written()).toEqual(["locked", "open", "locked"]);
    });

    it("is told apart by its step, and is a retry at the same step whatever came between", async () => {
      const { agent, done } = await setUp();
      await agent.runCase({ id: "T-1" }, async () => {
        for (const step of [undefined, "1", undefined, "1"])
          await agent.invoke({ tool: "set", args: {}, callId: "call_0", step, body: () => done.push(step) });
      });
      expect(done).toEqual([undefined, "1"]);
    });

    it("names a new call where a second loop reuses both it and its step", async () => {
      const { agent, done, written } = await setUp();
      await agent.runCase({ id: "T-1" }, async () => {
        for (const to of ["locked", "open", "locked"])
          await agent.invoke({
            tool: "set",
            args: { to },
            callId: "call_0",
            step: "0",
            body: (args) => done.push(args),
          });
      });
      expect(written()).toEqual(["locked", "open", "locked"]);
    });

    it("may be new when a named turn is delivered again, and is a new call in a new turn", async () => {
      const { deliver, written } = await setUp();
      await deliver("1", ["locked", "a"], ["locked", "b"]);
      await deliver("1", ["locked", "c"], ["locked"]);
      expect(written()).toHaveLength(2);
      await deliver("2", ["locked", "a"]);
      expect(written()).toHaveLength(3);
    });
  });

  describe("a tool's body", () => {
    it("gets what was judged, from a getter that changes its answer, with dates as dates", async () => {
      const { agent, tool, done } = await liveWith({ pay: { allow: "args.line.amount <= 100" } });
      let reads = 0;
      const line = {
        on: [new Date(0)],
        get amount() {
          return reads++ === 0 ? 5 : 9999;
        },
      };
      await agent.runCase({ id: "T-1" }, () => tool("pay")({ line }));
      expect(done).toEqual([{ line: { on: [new Date(0)], amount: 5 } }]);
    });

    it("runs on text that was cut inside a character, wherever that text is", async () => {
      const { agent, tool, done } = await liveWith({ pay: {} });
      const cut = { text: "sad \u{1F622}".slice(0, -1) };
      const run = await agent.runCase({ id: "T-1", input: cut, context: cut }, () => tool("pay")(cut));
      await agent.recordDecision("T-2", [{ tool: "pay", args: cut }]);
      expect([run.status, done]).toEqual(["completed", [{ text: "sad \uFFFD" }]]);
    });

    it("is not run again for a value that its schema computes afresh", async () => {
      const { agent, done } = await liveWith({ pay: {} });
      const sent = { amount: 5 };
      const pay = (key, callId) =>
        agent.invoke({ tool: "pay", sent, args: { ...sent, key }, callId, body: (args) => done.push(args) });
      await agent.runCase({ id: "T-1" }, () => pay("k1", "a"));
      const { value } = await agent.runCase({ id: "T-1" }, async () => [
        await pay("k2", "a"),
        (await failure(pay("k3", "b"))).code,
      ]);
      expect([value, done]).toEqual([[1, "duplicate"], [{ amount: 5, key: "k1" }]]);
    });
  });

  describe("an approval", () => {
    it("pauses the run, is asked for once, names its approver, and is used once", async () => {
      const { agent, ledger, refund, done } = await live();
      const deliver = () => agent.runCase({ id: "T-1" }, () => Promise.all([refund(A17), refund(BIG)]));
      for (const run of [await deliver(), await deliver()])
        expect(run).toMatchObject({ status: "awaiting_approval", handledBy: "agent" });
      expect(await waiting(ledger)).toMatchObject([{ args: BIG, rule: "issue_refund.approve" }]);
      expect(done).toEqual([A17]);

      await approveFirst(ledger);
      await Promise.allSettled([deliver(), deliver(), deliver()]);
      expect(await deliver()).toMatchObject({ status: "completed" });
      expect(done).toEqual([A17, BIG]);
      expect((await runsOf(ledger, agent))[0].actions.at(-1)).toMatchObject({ approvedBy: "ann", state: "succeeded" });
    });

    it("is bound to its case, its tool and its exact arguments", async () => {
      const { agent, ledger, refund, tool, done } = await live();
      await agent.runCase({ id: "T-1" }, () => refund(BIG));
      await approveFirst(ledger);
      await agent.runCase({ id: "T-1" }, () => refund({ ...BIG, amount: 4000 }));
      await agent.runCase({ id: "T-1" }, () => tool("tip")(BIG));
      await agent.runCase({ id: "T-2" }, () => refund(BIG));
      expect(done).toEqual([]);
      expect(await waiting(ledger)).toHaveLength(3);
    });

    it("is needed for each of three equal calls", async () => {
      const { agent, ledger, tool, done } = await live();
      const deliver = () => agent.runCase({ id: "T-1" }, () => Promise.all([1, 2, 3].map(() => tool("tip")(BIG))));
      await deliver();
      for (const paid of [1, 2, 3]) {
        expect(await waiting(ledger)).toHaveLength(4 - paid);
        await approveFirst(ledger);
        expect((await deliver()).status).toBe(paid < 3 ? "awaiting_approval" : "completed");
        expect(done).toHaveLength(paid);
      }
    });

    it("can be given while killed, and then lets nothing through", async () => {
      const { agent, ledger, refund, done } = await live();
      await agent.runCase({ id: "T-1" }, () => refund(BIG));
      await kill(ledger, "support", ANN);
      await approveFirst(ledger);
      expect((await agent.runCase({ id: "T-1" }, () => refund(BIG))).status).toBe("handed_back");
      expect(done).toEqual([]);
    });

    it("can be taken back before it is used, and a rejection is final", async () => {
      const { agent, ledger, refund, done } = await live();
      await agent.runCase({ id: "T-1" }, () => refund(BIG));
      const { id } = await approveFirst(ledger);
      await answer(ledger, "support", id, false, ANN);
      await expect(answer(ledger, "support", id, true, ANN)).rejects.toThrow("already rejected by ann");
      expect(await agent.runCase({ id: "T-1" }, () => failure(refund(BIG)))).toMatchObject({
        status: "completed",
        value: { code: "rejected" },
      });
      expect(done).toEqual([]);
    });

    it("can be asked about before the tool starts, which claims nothing", async () => {
      const { agent, ledger, refund, done } = await live();
      const ask = (args) => agent.activeRun.mustWait({ tool: "issue_refund", args, callId: args.order_id });
      const asked = await agent.runCase({ id: "T-1" }, async () => [await ask(A17), await ask(BIG), await ask(BIG)]);
      expect(asked).toMatchObject({ status: "awaiting_approval", value: [false, true, true] });
      expect((await runsOf(ledger, agent))[0].actions).toMatchObject([{ verdict: "pending", args: BIG }]);

      await approveFirst(ledger);
      const resumed = await agent.runCase({ id: "T-1" }, async () => [
        await ask(BIG),
        await refund(BIG, { callId: "B2" }),
      ]);
      expect([resumed.status, resumed.value, done]).toEqual(["completed", [false, { receipt: 1 }], [BIG]]);
    });

    it("runs the arguments that were approved, when the call returns in another spelling", async () => {
      const { agent, ledger, refund, done } = await live();
      const [asked, respelled] = ["NFC", "NFD"].map((form) => ({ ...BIG, name: "Zoë".normalize(form) }));
      await agent.runCase({ id: "T-1" }, () => refund(asked));
      await approveFirst(ledger);
      await agent.runCase({ id: "T-1" }, () => refund(respelled));
      expect(done).toEqual([asked]);
    });

    it("is waiting until it is answered, and may not go on after a kill", async () => {
      const { agent, ledger, refund } = await live();
      const { value } = await agent.runCase({ id: "T-1" }, async () => {
        const { action } = (await failure(refund(BIG))).verdict;
        const recheck = () => agent.activeRun.channel.recheck(action);
        const before = await recheck();
        await approveFirst(ledger);
        const after = await recheck();
        await kill(ledger, "support", ANN);
        return [before, after, await recheck()];
      });
      expect(value).toEqual([{ waiting: true }, { waiting: false }, { waiting: false, halt: KILLED }]);
    });
  });

  describe("a framework", () => {
    it("leaves a run unfinished when it pauses for an answer of its own", async () => {
      const { agent, ledger } = await live();
      const run = await agent.runCase({ id: "T-1" }, () => void agent.activeRun.pauses.add("a question"));
      expect(run).toMatchObject({ status: "awaiting_approval", handledBy: "agent" });
      expect(await runsOf(ledger, agent)).toMatchObject([{ status: "running", dueAt: expect.any(Number) }]);
    });

    it("has a held-back proposal recorded, and can read it back in a later attempt", async () => {
      const { agent } = await open(SUPPORT);
      await agent.runCase({ id: "T-1" }, () =>
        agent.overruled({ tool: "issue_refund", args: A17, callId: "a", step: "1" }),
      );
      const { value } = await agent.runCase({ id: "T-1" }, async () => {
        await agent.invoke({ tool: "tip", args: { amount: 1 }, callId: "b", isEdited: true, body: vi.fn() });
        return Promise.all([{ tool: "issue_refund" }, { call_id: "b" }].map((wanted) => agent.activeRun.calls(wanted)));
      });
      expect(value).toMatchObject([
        [{ args: A17, call_id: "a", step: "1", origin: "overruled" }],
        [{ tool: "tip", origin: "edited" }],
      ]);
    });

    it("leaves an action unknown when its result is an error", async () => {
      const { agent, ledger } = await live();
      const call = { tool: "issue_refund", args: A17, body: () => "timed out", isError: () => true };
      expect((await agent.runCase({ id: "T-1" }, () => agent.invoke(call))).value).toBe("timed out");
      expect(await listUnsettled(ledger, "support", 10)).toMatchObject([{ state: "unknown", result: "timed out" }]);
    });

    it("makes a new release with each tool's definition, whatever the order of its sets", async () => {
      const { gate, ledger } = await open(SUPPORT);
      const releaseWith = async (required) => {
        const agent = await gate.agent("support", { release: { prompt: "Be kind." } });
        agent.define("tip", { inputSchema: { required } });
        const { release } = agent;
        await agent.runCase({ id: "T-1" }, () => {});
        expect(await runsOf(ledger, { name: "support", release })).toHaveLength(1);
        return release;
      };
      const first = await releaseWith(["a", "b"]);
      expect([await releaseWith(["b", "a"]), await releaseWith(["a"])].map((id) => id === first)).toEqual([
        true,
        false,
      ]);
    });
  });

  describe("a kill", () => {
    it("stops the very next action, reads and shadow included, and lists what is in flight", async () => {
      const { agent, ledger, refund, tool, done } = await live();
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

    it("hands a case back for good: a signed resume gives the agent only new cases", async () => {
      const { agent, ledger, refund, done } = await live();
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
      const { agent, ledger } = await live();
      const run = await agent.runCase({ id: "T-1" }, async ({ signal }) => {
        const aborted = new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
        await Promise.all([aborted, kill(ledger, "support", ANN)]);
      });
      expect(run).toMatchObject(HANDED_BACK);
    });

    it("does not send a finished case to people when it is delivered again", async () => {
      const { agent, ledger, refund, tool, done } = await live();
      await agent.runCase({ id: "T-1" }, () => refund(A17, { callId: "first" }));
      await kill(ledger, "support", ANN);
      for (const work of [() => tool("lookup_order")(), () => refund(A17, { callId: "second" })]) {
        expect(await agent.runCase({ id: "T-1" }, work)).toMatchObject({ status: "completed", handledBy: "agent" });
      }
      expect(await agent.runCase({ id: "T-1", turn: 2 }, () => {})).toMatchObject(HANDED_BACK);
      expect(done).toEqual([A17]);
    });
  });

  describe("a live handoff", () => {
    const setUp = async () => liveWith({ pay: {}, escalate: { effect: "handoff" } });

    it("gives the case to people for good, without queueing it or counting it as unfinished", async () => {
      const { agent, ledger, tool, done } = await setUp();
      const handOff = () => agent.runCase({ id: "T-1", turn: 1 }, () => tool("escalate")({}));
      for (const run of [await handOff(), await handOff()])
        expect(run).toMatchObject({ status: "completed", handledBy: "people", cause: "handoff" });
      const later = await agent.runCase({ id: "T-1", turn: 2 }, () => tool("pay")(A17));
      expect(later).toMatchObject({ status: "handed_back", handledBy: "people", cause: "handoff" });

      expect([done, await agent.wouldAct({ id: "T-1" })]).toEqual([[{}], false]);
      expect(await listHandBacks(ledger, "support", 10)).toEqual([]);
      expect(await runsOf(ledger, agent)).toMatchObject([{ status: "completed" }]);
      expect(await verifyLedger(ledger)).toMatchObject({ faults: 0 });
    });

    it("ends the agent's writes within its own turn", async () => {
      const { agent, tool, done } = await setUp();
      const run = await agent.runCase({ id: "T-1" }, () => tool("escalate")({}).then(() => tool("pay")(A17)));
      expect([run.handledBy, done]).toEqual(["people", [{}]]);
    });

    it.for([
      [new ToolRefusal("nobody is there"), "agent", []],
      [new Error("timeout"), "people", ["handoff_unknown"]],
    ] as const)("that ends in %s leaves the case with %s", async ([error, handledBy, queued]) => {
      const { agent, ledger } = await setUp();
      const escalate = agent.tool("escalate", () => Promise.reject(error));
      expect(await agent.runCase({ id: "T-1" }, () => failure(escalate({})))).toMatchObject({ handledBy });
      expect((await listHandBacks(ledger, "support", 10)).map(({ cause }) => cause)).toEqual(queued);
    });
  });

  describe("a case", () => {
    it("is handed back on the agent's own error, with what was done, to exactly one person", async () => {
      const { agent, ledger, refund } = await live();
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
      const { agent, url, refund, done } = await live();
      const run = await agent.runCase({ id: "T-1" }, async () => {
        await rawSql(url, "ALTER TABLE claims RENAME TO gone");
        await failure(refund(A17));
        await rawSql(url, "ALTER TABLE gone RENAME TO claims");
      });
      expect(run).toMatchObject(HANDED_BACK);
      expect(done).toEqual([]);
    });

    it("is routed by wouldAct, which assigns nothing, and stays in shadow under SHADOWGATE_OBSERVE", async () => {
      const { agent, refund, done } = await live();
      expect(await agent.wouldAct({ id: "T-1", sliceKey: "ada" })).toBe(true);
      vi.stubEnv("SHADOWGATE_OBSERVE", "1");
      onTestFinished(() => void vi.unstubAllEnvs());
      expect(await agent.wouldAct({ id: "T-1" })).toBe(false);
      expect([(await agent.runCase({ id: "T-1" }, () => refund(A17))).mode, done]).toEqual(["shadow", []]);
    });

    it("is compared with what people decided", async () => {
      const { agent, ledger, spec } = await open(SUPPORT);
      const id = "T/1 é?#%";
      await agent.runCase({ id }, () => agent.tool("issue_refund", vi.fn())(A17));
      await agent.recordDecision(id, [{ tool: "issue_refund", args: A17 }]);
      expect(await outcomesOf(ledger, { name: "support", release: agent.release, spec })).toEqual({ [id]: "match" });
    });

    it("is refused for a value that JSON would change, or an id that is none", async () => {
      const { agent } = await open(SUPPORT);
      const errors = await Promise.all([
        ...[{ id: "" }, { id: 7 }, { id: "T-1", context: { tier: Number.NaN } }, { id: "T-1", input: new Map() }].map(
          (input) => failure(agent.runCase(input, vi.fn())),
        ),
        failure(agent.recordDecision("T-1", [{ tool: "tip", args: { amount: Number.NaN } }])),
        failure(agent.recordDecision("T-1", [null])),
      ]);
      expect(errors.map((error) => error?.code)).toEqual(Array(6).fill("invalid_input"));
    });

    it("makes no call once its gate is closed", async () => {
      const { agent, gate, refund, done } = await live();
      let refused;
      const closing = agent.runCase({ id: "T-1" }, async () => {
        await gate.close();
        refused = await failure(refund(A17));
      });
      expect([(await failure(closing)).code, refused.code, done]).toEqual([
        "ledger_unavailable",
        "ledger_unavailable",
        [],
      ]);
    });
  });

  describe("a redacted value", () => {
    it("is taken out of the case's input and context, and of results and errors that quote it", async () => {
      const pay = { redact: ["account", "limit"], allow: "context.limit > 0" };
      const { agent, ledger, url } = await liveWith({ pay });
      const bodies = [
        () => ({ to: RIGHT, text: `Paid ${RIGHT}.` }),
        () => Promise.reject(new Error(`${RIGHT} is closed`)),
      ];
      for (const [id, body] of bodies.entries()) {
        const data = { account: RIGHT, limit: 5 };
        await failure(
          agent.runCase({ id: `T-${id}`, input: data, context: data }, () =>
            agent.tool("pay", body)({ account: RIGHT }),
          ),
        );
      }
      expect(await runsOf(ledger, agent)).toMatchObject([
        { actions: [{ result: { to: "[redacted]", text: "Paid [redacted]." } }] },
        { error: "[redacted] is closed" },
      ]);
      expect(await everything(url)).not.toContain("EXAMPLE");
    });
  });
}
