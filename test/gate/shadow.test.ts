import { expect, it, vi } from "vitest";
import { importRuns } from "../../src/gate/record/import.ts";
import { openSupport, runsOf, signOff } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { A17, failure, SHOP } from "./live-support.ts";

onBothLedgers("a shadow run", (newLedger) => {
  it("still withholds a write after its effect is edited to read", async () => {
    const { url } = await openSupport(SHOP, await newLedger());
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
    } = await openSupport({ ...SHOP, live_tools: ["issue_refund"] }, await newLedger());
    await signOff(ledger, live);
    const { agent: candidate } = await openSupport(SHOP, url, { prompt: "new" });
    const pay = vi.fn();
    const outer = await candidate.runCase({ id: "T-1" }, () =>
      live.runCase({ id: "T-2" }, () => live.tool("issue_refund", pay)(A17)),
    );
    expect(outer.value?.mode).toBe("shadow");
    expect(pay).not.toHaveBeenCalled();
  });

  it("blocks an unlisted agent, a call outside a run and a call that outlives its run", async () => {
    const { gate, agent } = await openSupport(SHOP, await newLedger());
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
    const { agent, url } = await openSupport(SHOP, await newLedger());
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
    const config = { ...SHOP, live_tools: ["issue_refund"] };
    const { agent, ledger, url } = await openSupport(config, await newLedger(), { prompt: "Escalate over $500." });
    await signOff(ledger, agent);
    expect((await agent.runCase({ id: "T-1" }, () => {})).mode).toBe("live");

    const { agent: edited } = await openSupport(config, url, { prompt: "Escalate over $5000." });
    expect(await runsOf(ledger, edited)).toEqual([]);
    const pay = vi.fn();
    expect((await edited.runCase({ id: "T-2" }, () => edited.tool("issue_refund", pay)(A17))).mode).toBe("shadow");
    expect(pay).not.toHaveBeenCalled();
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
    const { agent, ledger } = await openSupport(SHOP, await newLedger());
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
