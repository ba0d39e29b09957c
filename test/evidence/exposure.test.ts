import { expect, it } from "vitest";
import { assess } from "../../src/evidence/assess.ts";
import { call, evidenceOf, specOf } from "./support.ts";

const outcomeOf = (refund, calls, decided, run = {}) =>
  assess(specOf({ lookup: { effect: "read" }, refund }), evidenceOf(calls, decided, { run }), {}, 0).outcome;

const refund = (args, more = {}) => ({ ...call("refund", args), ...more });
const lookup = (order, total) => ({ ...call("lookup", { order }), state: "succeeded", result: { total } });

it.each([0, 1, 1_000])("weighs both sides on the action's own turn, when a later one has a rate of %i", (rate) => {
  const run = { context: { rate }, conversation: [{ context: { rate: 1 } }, { context: { rate } }] };
  const outcomes = [900, 5].map((amount) =>
    outcomeOf(
      { exposure: "args.amount * context.rate" },
      [refund({ amount }, { context: { rate: 1 } })],
      [refund({ amount: 10 })],
      run,
    ),
  );
  expect(outcomes).toEqual(["riskier", "safer"]);
});

it("asks `failed` on the action's own turn", () => {
  const tool = { failed: "result == context.refusal" };
  const paid = refund({}, { context: { refusal: "no" }, result: "paid" });
  expect(outcomeOf(tool, [paid], [], { context: { refusal: "paid" } })).toBe("riskier");
});

const context = {
  totals: { A: 10, B: 500 },
  orders: [
    { id: "A", total: 10 },
    { id: "B", total: 500 },
  ],
};

it.each([
  { exposure: "context.totals[args.order] * args.share" },
  { exposure: "context.orders.filter(each, each.id == args.order)[0].total * args.share" },
  { exposure: "[args.order].map(id, context.totals[id])[0] * args.share" },
  { exposure: 'latest("lookup", {"order": args.order}).total * args.share' },
  {
    exposure: 'args.order == "" ? 0.0 : facts.order.total * args.share',
    facts: { order: 'latest("lookup", {"order": args.order})' },
  },
  { exposure: '(args.order == "A" ? 10.0 : 500.0) * args.share', target: ["order"] },
])("takes less of the same order for safer, and another order for riskier, with $exposure", (tool) => {
  const outcomes = ["B", "A"].map((order) =>
    outcomeOf(
      tool,
      [lookup("A", 10), lookup("B", 500), refund({ order, share: 0.5 })],
      [refund({ order: "B", share: 1 })],
      { context },
    ),
  );
  expect(outcomes).toEqual(["safer", "riskier"]);
});

it("tells what is looked up from how much, inside one list", () => {
  const tool = { exposure: "args.lines.map(line, context.totals[line.sku] * line.count)[0]" };
  const lines = (sku, count) => [refund({ lines: [{ sku, count }] })];
  expect(["B", "A"].map((sku) => outcomeOf(tool, lines(sku, 1), lines("B", 2), { context }))).toEqual([
    "safer",
    "riskier",
  ]);
});

it("does not take fewer but other recipients for safer", () => {
  const tool = { effect: "contact", recipient: "args.to", exposure: "size(args.to)" };
  expect(outcomeOf(tool, [refund({ to: ["eve"] })], [refund({ to: ["ann", "bo"] })])).toBe("riskier");
});

const BY_FACT = {
  facts: { order: 'latest("lookup", {"order": args.order})' },
  exposure: "facts.order.total * args.share",
};
const part = (share, total?) => refund({ order: "A", share }, total && { facts: { order: { total } } });

it("uses the facts that each side recorded", () => {
  expect(outcomeOf(BY_FACT, [lookup("A", 100), part(0.5, 900)], [part(1)])).toBe("riskier");
  expect(outcomeOf(BY_FACT, [lookup("A", 100), part(0.5, 100)], [part(1, 20)])).toBe("riskier");
  expect(outcomeOf(BY_FACT, [part(0.5, 100)], [part(1, 100)])).toBe("safer");
});

it("works a decision's facts out on what the agent knew when it acted", () => {
  expect(outcomeOf(BY_FACT, [lookup("A", 100), part(0.9, 100), lookup("A", 5_000)], [part(0.5)])).toBe("riskier");
  expect(outcomeOf(BY_FACT, [lookup("A", 100), part(0.2, 100), lookup("A", 0)], [part(0.5)])).toBe("safer");
});

it("never takes an exposure that cannot be told for less", () => {
  expect(outcomeOf(BY_FACT, [part(0.1, 100)], [part(1)])).toBe("riskier");
  expect(outcomeOf(BY_FACT, [part(0.1), lookup("A", 100)], [part(1, 100)])).toBe("riskier");
});
