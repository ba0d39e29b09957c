import { expect, it, vi } from "vitest";
import { importRuns } from "../../src/gate/record/import.ts";
import { ShadowgateError, ToolRefusal } from "../../src/index.ts";
import { openSupport, runsOf, signOff } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";

const SUPPORT = {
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
const A17 = { order_id: "A17", amount: 40 };
const failure = (call: Promise<unknown>) =>
  call.then(
    () => undefined,
    (error) => error,
  );

onBothLedgers("a shadow run", (newLedger) => {
  it("enters the bodies of reads and of nothing else, even with every tool in live_tools", async () => {
    const { agent, ledger } = await openSupport(
      { ...SUPPORT, live_tools: ["issue_refund", "escalate", "email"] },
      await newLedger(),
    );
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

  it("still withholds a write after its effect is edited to read", async () => {
    const { url } = await openSupport(SUPPORT, await newLedger());
    const { agent } = await openSupport({ tools: { issue_refund: { effect: "read" } } }, url);
    const pay = vi.fn();
    await agent.runCase({ id: "T-1" }, () => agent.tool("issue_refund", pay)(A17));
    expect(pay).not.toHaveBeenCalled();
  });

  it("cannot act by starting a run of a live agent", async () => {
    const {
      agent: live,
      ledger,
      url,
    } = await openSupport({ ...SUPPORT, live_tools: ["issue_refund"] }, await newLedger());
    await signOff(ledger, live);
    const { agent: candidate } = await openSupport(SUPPORT, url, { prompt: "new" });
    const pay = vi.fn();
    const outer = await candidate.runCase({ id: "T-1" }, () =>
      live.runCase({ id: "T-2" }, () => live.tool("issue_refund", pay)(A17)),
    );
    expect(outer.value?.mode).toBe("shadow");
    expect(pay).not.toHaveBeenCalled();
  });

  it("blocks exactly what a live run blocks, for the same reasons", async () => {
    const { agent, ledger } = await openSupport({ ...SUPPORT, live_tools: ["issue_refund"] }, await newLedger());
    await signOff(ledger, agent);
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

    const [shadow, live] = [await attempt(true), await attempt(false)];
    expect([shadow.mode, live.mode]).toEqual(["shadow", "live"]);
    expect(shadow.value).toEqual([
      "unlisted_tool",
      ...Array(8).fill("invalid_args"),
      "invalid_exposure",
      "denied",
      undefined,
      "duplicate",
    ]);
    expect(live.value).toEqual(shadow.value);
    expect(paid).toEqual([A17]);
  });

  it("tells the model only that a call was refused, and the ledger why", async () => {
    const { agent, ledger } = await openSupport(SUPPORT, await newLedger());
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

  it("blocks an unlisted agent, a call outside a run and a call that outlives its run", async () => {
    const { gate, agent } = await openSupport(SUPPORT, await newLedger());
    const read = vi.fn();
    const stranger = await gate.agent("stranger");
    const off = await stranger.runCase({ id: "T-1" }, () => stranger.tool("lookup_order", read)());
    expect(off).toMatchObject({ status: "handed_back", handledBy: "people", cause: "agent_off" });

    const lookup = agent.tool("lookup_order", read);
    await expect(lookup()).rejects.toMatchObject({ code: "outside_run" });
    expect((await stranger.runCase({ id: "T-2" }, () => failure(lookup()))).value.code).toBe("outside_run");

    let release!: () => void;
    const ended = new Promise<void>((resolve) => (release = resolve));
    const { value } = await agent.runCase({ id: "T-3" }, () => ({ late: failure(ended.then(() => lookup())) }));
    release();
    expect((await value!.late).code).toBe("outside_run");
    expect(read).not.toHaveBeenCalled();
  });

  it("blocks even a read when the ledger cannot be reached", async () => {
    const { agent, url } = await openSupport(SUPPORT, await newLedger());
    const read = vi.fn();
    let blocked;
    const run = agent.runCase({ id: "T-1" }, async () => {
      await rawSql(url, "ALTER TABLE events RENAME TO gone");
      blocked = await failure(agent.tool("lookup_order", read)());
    });
    await expect(run).rejects.toMatchObject({ code: "ledger_unavailable" });
    expect(blocked).toMatchObject({ code: "ledger_unavailable", verdict: { status: "blocked" } });
    expect(read).not.toHaveBeenCalled();
  });

  it("starts a changed release over in shadow, with no runs", async () => {
    const config = { ...SUPPORT, live_tools: ["issue_refund"] };
    const { agent, ledger, url } = await openSupport(config, await newLedger(), { prompt: "Escalate over $500." });
    await signOff(ledger, agent);
    expect((await agent.runCase({ id: "T-1" }, () => {})).mode).toBe("live");

    const { agent: edited } = await openSupport(config, url, { prompt: "Escalate over $5000." });
    expect(await runsOf(ledger, edited)).toEqual([]);
    const pay = vi.fn();
    expect((await edited.runCase({ id: "T-2" }, () => edited.tool("issue_refund", pay)(A17))).mode).toBe("shadow");
    expect(pay).not.toHaveBeenCalled();
  });

  it("lets a simulation refuse as the real tool would, and the agent try again", async () => {
    const { agent, ledger } = await openSupport(SUPPORT, await newLedger());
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
    const { agent, ledger } = await openSupport(SUPPORT, await newLedger());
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
    const { agent, ledger, url } = await openSupport(SUPPORT, await newLedger());
    const { agent: elsewhere } = await openSupport(SUPPORT, url);
    for (const each of [agent, elsewhere]) {
      const run = await each.runCase({ id: "T-1" }, (c) => {
        c.addCost(0.25);
        c.addTokens({ input: 10, output: 2 });
        return each.tool("issue_refund", vi.fn())(A17);
      });
      expect(run.value).toEqual({ id: "re_1" });
    }
    const next = await agent.runCase({ id: "T-1", turn: "2" }, () => failure(agent.tool("issue_refund", vi.fn())(A17)));
    expect(next.value.code).toBe("duplicate");
    expect(await runsOf(ledger, agent)).toMatchObject([
      { cost: 0.5, tokens: { input: 20, output: 4 }, actions: [{ verdict: "simulated" }, { verdict: "blocked" }] },
    ]);
  });

  it("records the agent's own error without its credentials, throws it again, and stays errored", async () => {
    const { agent, ledger } = await openSupport(SUPPORT, await newLedger());
    const error = new Error("no route to postgres://app:hunter2@db.example/app");
    await expect(agent.runCase({ id: "T-1" }, () => Promise.reject(error))).rejects.toBe(error);
    await agent.runCase({ id: "T-1" }, () => {});
    expect(await runsOf(ledger, agent)).toMatchObject([
      { status: "errored", error: "no route to postgres://app:[redacted]@db.example/app" },
    ]);
  });

  it("keeps redacted arguments and results out of the ledger", async () => {
    const { agent, url } = await openSupport(
      { tools: { sign_in: { effect: "read", redact: ["password", "token"] } } },
      await newLedger(),
    );
    const signIn = agent.tool("sign_in", ({ password }) => ({ token: `for-${password}` }));
    expect((await agent.runCase({ id: "T-1" }, () => signIn({ password: "hunter2" }))).value).toEqual({
      token: "for-hunter2",
    });
    const stored = JSON.stringify(await rawSql(url, "SELECT * FROM events"));
    expect(stored).toContain("[redacted]");
    expect(stored).not.toContain("hunter2");
  });

  it.for([
    ["a rule's error", { allow: '{"a": true}[args.card]' }, "hunter2", "expression_failed"],
    ["a recipient's error", { effect: "contact", recipient: '{"a": "b"}[args.card]' }, "hunter2", "expression_failed"],
    ["the place of a value that is not JSON", {}, { hunter2: Number.NaN }, "invalid_args"],
  ] as const)("keeps a redacted argument out of %s, run or imported", async ([, pay, card, code]) => {
    const { agent, ledger, url } = await openSupport(
      { tools: { pay: { ...pay, redact: ["card"] } } },
      await newLedger(),
    );
    await expect(agent.runCase({ id: "T-1" }, () => agent.tool("pay", vi.fn())({ card }))).rejects.toMatchObject({
      code,
    });
    async function* runs() {
      yield { place: "test", case: "T-2", calls: [{ tool: "pay", args: { card } }] };
    }
    await importRuns(ledger, agent.spec, runs());
    expect(await runsOf(ledger, agent)).toMatchObject([{ actions: [{ code }] }, { actions: [{ code }] }]);
    expect(JSON.stringify(await rawSql(url, "SELECT * FROM events"))).not.toContain("hunter2");
  });

  it.for([
    ["a negative exposure", { amount: -5, card: "hunter2" }, "the exposure must be a number from 0 up"],
    ["arguments past a limit", { amount: 5, card: "hunter2".repeat(200_000) }, "`args` is larger than"],
  ] as const)("still names the cause on a tool that redacts: %s", async ([, args, cause]) => {
    const tools = { pay: { exposure: "args.amount", redact: ["card"] } };
    const { agent } = await openSupport({ tools }, await newLedger());
    await expect(agent.runCase({ id: "T-1" }, () => agent.tool("pay", vi.fn())(args))).rejects.toMatchObject({
      verdict: { reason: expect.stringContaining(cause) },
    });
  });

  it("keeps concurrent cases apart", async () => {
    const { agent, ledger } = await openSupport(SUPPORT, await newLedger());
    const refund = agent.tool("issue_refund", vi.fn());
    const ids = Array.from({ length: 30 }, (_, index) => `T-${index}`);
    await Promise.all(
      ids.map((id) =>
        agent.runCase({ id }, () => Promise.all([1, 2].map((n) => refund({ order_id: `${id}/${n}`, amount: n })))),
      ),
    );
    const runs = await runsOf(ledger, agent);
    expect(runs).toHaveLength(30);
    for (const run of runs)
      expect(run.actions.map(({ args }) => args.order_id)).toEqual([`${run.case}/1`, `${run.case}/2`]);
  });
});
