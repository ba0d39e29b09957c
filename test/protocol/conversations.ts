import { describe, expect, it } from "vitest";
import { ToolRefusal } from "../../src/index.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { answer, listApprovals } from "../../src/operations/approvals.ts";
import { erase } from "../../src/operations/erase.ts";
import { ANN, failure } from "../gate/live-support.ts";
import { runsOf, signOff } from "../support/gate.ts";
import { rawSql } from "../support/ledgers.ts";
import type { Open } from "./conformance.ts";

const REFUND = {
  facts: { order: 'latest("lookup_order", {"order_id": args.order_id})' },
  allow: "args.amount <= facts.order.total",
  exposure: "args.amount",
  summary: '"Refund " + string(args.amount) + " to " + facts.order.customer',
};
const SHOP = { tools: { lookup_order: { effect: "read" }, refund: REFUND }, live_tools: ["refund"] };
const PAY = { tools: { pay: { exposure: "args.amount", once_per: "call" } }, live_tools: ["pay"] };
const PER_CUSTOMER = { name: "per-customer", tools: ["pay"], by: "args.customer", per: "30d" };
const MODES = ["shadow", "live"] as const;

const everything = async (url) => JSON.stringify(await rawSql(url, "SELECT body, payload FROM events"));
const codeOf = async (call) => (await failure(call))?.verdict.code ?? "done";
const said = ({ messages }) => messages.map(({ role, content, turn, after }) => [turn, after, role, content]);

/** What the gate promises of messages, facts and limits, whichever transport carries the protocol. */
export function conversations(open: Open) {
  async function openIn(mode: string, config: object, terms = {}, url?: string) {
    const opened = await open(config, url);
    const { ledger, agent, spec } = opened;
    if (mode === "live") await signOff(ledger, { name: agent.name, release: agent.release, spec }, terms);
    const waiting = () => listApprovals(ledger, "support", 10);
    let cases = 0;
    return {
      ...opened,
      waiting,
      approve: async () => answer(ledger, "support", (await waiting())[0].id, true, ANN),
      firstRun: async () => (await runsOf(ledger, agent))[0],
      /** One payment in a new case, and what the gate said to it. */
      pay: async (customer, amount, body = () => "paid") => {
        const id = `${url ? "again" : "T"}-${++cases}`;
        const call = () => failure(agent.tool("pay", body)({ customer, amount }));
        const { value: error, status } = await agent.runCase({ id }, call);
        return status === "completed" ? (error?.verdict?.code ?? error?.message ?? "done") : status;
      },
    };
  }

  describe("a conversation", () => {
    it("keeps each turn's input, and its messages in order among the calls, once", async () => {
      const { agent, firstRun } = await openIn("shadow", SHOP);
      const lookUp = agent.tool("lookup_order", () => ({}));
      const turn = (name, text) =>
        agent.runCase({ id: "T-1", turn: name, input: { text } }, async (run) => {
          run.addMessage({ role: "user", content: text });
          await lookUp({ order_id: name });
          run.addMessage({ role: "assistant", content: "Noted." });
          run.addMessage({ role: "assistant", content: "Noted." });
        });
      await turn("1", "Hello");
      await turn("1", "Hello");
      await turn("2", "Hello");

      const run = await firstRun();
      expect(run.conversation).toMatchObject([
        { name: "1", input: { text: "Hello" } },
        { name: "2", input: { text: "Hello" } },
      ]);
      const reads = run.actions.length;
      expect(said(run)).toEqual([
        ["1", 0, "user", "Hello"],
        ["1", 1, "assistant", "Noted."],
        ["1", 1, "assistant", "Noted."],
        ["2", reads - 1, "user", "Hello"],
        ["2", reads, "assistant", "Noted."],
        ["2", reads, "assistant", "Noted."],
      ]);
    });

    it("keeps what was said before an error", async () => {
      const { agent, firstRun } = await openIn("live", SHOP);
      const work = (run) => {
        run.addMessage({ role: "user", content: "Where is it?" });
        throw new Error("the model is down");
      };
      await expect(agent.runCase({ id: "T-1" }, work)).rejects.toThrow("the model is down");
      expect(said(await firstRun())).toEqual([["", 0, "user", "Where is it?"]]);
    });

    it.for([
      [{ redact: ["card"] }, undefined, []],
      [{}, false, []],
      [{ redact: ["card"] }, true, ["My card is [redacted]."]],
    ] as const)("with the tool %j and `messages: %s` records %j", async ([pay, messages, kept]) => {
      const { agent, url, firstRun } = await openIn("shadow", { tools: { pay }, messages });
      await agent.runCase({ id: "T-1" }, (run) => {
        run.addMessage({ role: "user", content: "My card is 0000-EXAMPLE-1111." });
        return agent.tool("pay", () => {})("redact" in pay ? { card: "0000-EXAMPLE-1111" } : {});
      });
      expect((await firstRun()).messages.map(({ content }) => content)).toEqual(kept);
      expect(await everything(url)).not.toContain("EXAMPLE");
    });

    it("leaves no message, input, fact or summary behind an erasure", async () => {
      const limits = [{ name: "each", tools: ["refund"], by: "facts.order.customer", total: 500, per: "1d" }];
      const { agent, ledger, spec, url } = await openIn("live", { ...SHOP, limits });
      const lookUp = agent.tool("lookup_order", () => ({ total: 90, customer: "PRIVATE-customer" }));
      const refund = agent.tool("refund", () => "paid", { facts: () => ({ tier: "PRIVATE-tier" }) });
      for (const turn of ["1", "2"]) {
        await agent.runCase({ id: "T-1", turn, input: { text: `PRIVATE-input-${turn}` } }, async (run) => {
          run.addMessage({ role: "user", content: `PRIVATE-message-${turn}` });
          await lookUp({ order_id: turn });
          await refund({ order_id: turn, amount: 40 });
        });
      }
      const stored = async () => (await everything(url)) + JSON.stringify(await rawSql(url, "SELECT * FROM charges"));
      for (const part of ["input-2", "message-2", "tier", "customer"])
        expect(await stored()).toContain(`PRIVATE-${part}`);
      await erase(ledger, spec, "T-1", "ann");
      expect(await stored()).not.toContain("PRIVATE");
      expect((await verifyLedger(ledger)).problems).toEqual([]);
    });
  });

  describe("a fact", () => {
    it.for(MODES)("comes from the newest look-up of the same run, in %s", async (mode) => {
      const { agent, firstRun } = await openIn(mode, SHOP);
      const totals = [500, 50];
      const lookUp = agent.tool("lookup_order", () => {
        if (totals.length === 0) throw new ToolRefusal("the shop is down");
        return { total: totals.shift(), customer: "C-1" };
      });
      const refund = (order_id, amount) => codeOf(agent.tool("refund", () => "paid")({ order_id, amount }));

      const first = await agent.runCase({ id: "T-1", turn: "1" }, async () => {
        const early = await refund("A", 40);
        for (let times = 0; times < 2; times++) await failure(lookUp({ order_id: "A" }));
        return early;
      });
      const second = await agent.runCase({ id: "T-1", turn: "2" }, async () => [
        await refund("B", 40),
        await refund("A", 60),
        await refund("A", 50),
      ]);
      const afterFailure = await agent.runCase({ id: "T-1", turn: "3" }, async () => {
        await failure(lookUp({ order_id: "A" }));
        return refund("A", 5);
      });
      const elsewhere = await agent.runCase({ id: "T-2" }, () => refund("A", 10));

      const [failed, done] = ["expression_failed", "done"];
      expect([first.value, second.value, elsewhere.value]).toEqual([failed, [failed, "denied", done], failed]);
      expect(afterFailure.value).toBe(failed);
      expect((await firstRun()).actions.at(-3)).toMatchObject({
        facts: { order: { total: 50, customer: "C-1" } },
        summary: "Refund 50 to C-1",
      });
    });

    it.for(MODES)("sees the run's earlier writes, in %s", async (mode) => {
      const pay = { once_per: "call", allow: 'history.filter(call, call.tool == "pay").size() < 2' };
      const { agent } = await openIn(mode, { ...PAY, tools: { pay } });
      const once = () => codeOf(agent.tool("pay", () => "paid")({}));
      const run = await agent.runCase({ id: "T-1" }, async () => [await once(), await once(), await once()]);
      expect(run.value).toEqual(["done", "done", "denied"]);
    });

    it("blocks the call if the code that gives it throws", async () => {
      const { agent } = await openIn("live", PAY);
      const done: unknown[] = [];
      const pay = agent.tool("pay", (args) => done.push(args), { facts: () => Promise.reject(new Error("down")) });
      const run = await agent.runCase({ id: "T-1" }, () => codeOf(pay({ amount: 1 })));
      expect([run.value, done]).toEqual(["expression_failed", []]);
    });

    it.for([[[]], [["account"]]])("voids an approval by changing, with %j redacted", async ([redact]) => {
      const { agent, waiting, approve } = await openIn("live", { ...PAY, tools: { pay: { approve: "true", redact } } });
      const done: unknown[] = [];
      const deliver = async (account) => {
        const pay = agent.tool("pay", () => done.push(account), { facts: () => ({ account }) });
        return (await agent.runCase({ id: "T-1" }, () => pay({ amount: 400 }))).status;
      };
      await deliver("XX00-EXAMPLE-0001");
      await approve();
      expect([await deliver("XX00-EXAMPLE-0002"), done]).toEqual(["awaiting_approval", []]);
      expect(await waiting()).toHaveLength(1);
      await approve();
      expect([await deliver("XX00-EXAMPLE-0002"), done]).toEqual(["completed", ["XX00-EXAMPLE-0002"]]);
    });

    it("loses what another tool redacts, and so does the summary", async () => {
      const tools = { look: { effect: "read", redact: ["result.ssn"] }, pay: { summary: '"Pay " + facts.who.ssn' } };
      const { agent, url, firstRun } = await openIn("shadow", { tools });
      const pay = agent.tool("pay", () => {}, { facts: () => ({ who: { ssn: "000-EXAMPLE", name: "Ann" } }) });
      await agent.runCase({ id: "T-1" }, () => pay({}));
      expect((await firstRun()).actions).toMatchObject([{ facts: { who: { ssn: "[redacted]", name: "Ann" } } }]);
      expect(await everything(url)).not.toContain("EXAMPLE");
    });

    it("is not recorded if it was worked out from a redacted argument", async () => {
      const facts = { ending: "args.card.substring(5)", size: "args.amount * 2.0" };
      const pay = { redact: ["card"], facts, allow: 'facts.ending != ""', summary: "facts.ending" };
      const { agent, url, firstRun } = await openIn("shadow", { tools: { pay } });
      await agent.runCase({ id: "T-1" }, () => agent.tool("pay", () => {})({ card: "0000-EXAMPLE-1111", amount: 2 }));
      expect((await firstRun()).actions).toMatchObject([{ facts: { ending: "[redacted]", size: 4 } }]);
      expect(await everything(url)).not.toContain("EXAMPLE");
    });
  });

  describe("a limit", () => {
    it.for(MODES)("holds each customer's total across cases, to the cent, in %s", async (mode) => {
      const { pay } = await openIn(mode, { ...PAY, limits: [{ ...PER_CUSTOMER, total: 0.3 }] });
      const answers = [await pay(7, 0.1), await pay("7", 0.21), await pay("7", 0.2), await pay(7, 0.01)];
      expect([...answers, await pay(8, 0.3)]).toEqual(["done", "over_limit", "done", "over_limit", "done"]);
    });

    it("is not passed by another spelling of the customer", async () => {
      const { pay } = await openIn("live", { ...PAY, limits: [{ ...PER_CUSTOMER, count: 1 }] });
      await pay("ann@example.com", 1);
      for (const customer of ["Ann@Example.com", " ann@example.com\u200b ", ["ann@example.com"]])
        expect(await pay(customer, 1)).toBe("over_limit");
    });

    it("blocks a call that has no customer", async () => {
      const { pay } = await openIn("live", { ...PAY, limits: [{ ...PER_CUSTOMER, count: 9 }] });
      for (const customer of [undefined, null, " ", []]) expect(await pay(customer, 1)).toBe("expression_failed");
    });

    it("gives back what a failed action took, and keeps what an unknown one took", async () => {
      const { pay } = await openIn("live", { ...PAY, limits: [{ ...PER_CUSTOMER, count: 1 }] });
      const throwing = (error) => () => Promise.reject(error);
      await pay("C-1", 1, throwing(new ToolRefusal("declined")));
      await pay("C-2", 1, throwing(new Error("timed out")));
      expect([await pay("C-1", 1), await pay("C-1", 1), await pay("C-2", 1)]).toEqual([
        "done",
        "over_limit",
        "over_limit",
      ]);
    });

    it("holds among calls that are made at once", async () => {
      const { pay } = await openIn("live", { ...PAY, limits: [{ ...PER_CUSTOMER, total: 100 }] });
      const answers = await Promise.all(Array.from({ length: 12 }, () => pay("C-1", 30)));
      expect(answers.map(String).toSorted()).toEqual([...Array(3).fill("done"), ...Array(9).fill("over_limit")]);
    });

    it("asks a person under `then: approve`, and counts what they allow", async () => {
      // oxlint-disable-next-line unicorn/no-thenable -- It is the config's key.
      const limits = [{ ...PER_CUSTOMER, total: 100, then: "approve" }];
      const { agent, pay, approve, waiting } = await openIn("live", { ...PAY, limits });
      expect(await pay("C-1", 150)).toBe("awaiting_approval");
      expect((await waiting())[0].reason).toContain("`per-customer`: the total in 30d would reach 150, above 100");
      await approve();
      const again = await agent.runCase({ id: "T-1" }, () =>
        agent.tool("pay", () => "paid")({ customer: "C-1", amount: 150 }),
      );
      expect([again.value, await pay("C-1", 1)]).toEqual(["paid", "awaiting_approval"]);
    });

    it("counts only its period, and an edit of its name or size forgets nothing", async () => {
      const { pay, url } = await openIn("live", { ...PAY, limits: [{ ...PER_CUSTOMER, count: 1, per: "1ms" }] });
      for (let times = 0; times < 2; times++) {
        expect(await pay("C-1", 1)).toBe("done");
        await new Promise((resolve) => setTimeout(resolve, 5));
      }
      const edited = await openIn("live", { ...PAY, limits: [{ ...PER_CUSTOMER, name: "other", count: 3 }] }, {}, url);
      expect([await edited.pay("C-1", 1), await edited.pay("C-1", 1)]).toEqual(["done", "over_limit"]);
    });

    it("does not count shadow proposals against live actions", async () => {
      const config = { ...PAY, limits: [{ ...PER_CUSTOMER, count: 1 }] };
      const { pay, url } = await openIn("shadow", config);
      const live = async () => (await openIn("live", config, {}, url)).pay("C-1", 1);
      expect([await pay("C-1", 1), await live()]).toEqual(["done", "done"]);
    });
  });

  describe("a reply", () => {
    it.for([
      [["reply"], "Ann@example.uk", "completed"],
      [["reply"], "bob@example.com", "awaiting_approval"],
      [["reply"], "ann@example.u\u212a", "awaiting_approval"],
      [["reply"], ["ann@example.uk", "bob@example.com"], "awaiting_approval"],
      [undefined, "ann@example.uk", "awaiting_approval"],
    ] as const)("with %j unattended, to %j, is %s", async ([unattended, to, status]) => {
      const reply = { effect: "contact", recipient: "args.to", reply_to: "context.from" };
      const { agent } = await openIn(
        "live",
        { tools: { reply }, live_tools: ["reply"] },
        { unattended, percent: 99.99 },
      );
      const work = () => agent.tool("reply", () => "sent")({ to, text: "Hello" });
      expect(await agent.runCase({ id: "T-1", context: { from: "ann@example.uk" } }, work)).toMatchObject({ status });
    });
  });
}
