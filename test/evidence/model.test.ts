import fc from "fast-check";
import { expect, it } from "vitest";
import { compare } from "../../src/evidence/compare/outcome.ts";
import { balance, unmatched } from "../../src/identity/matching.ts";
import { agree, shapeOf } from "../../src/identity/shape.ts";
import { call, specOf } from "./support.ts";

const spec = specOf({
  pay: {
    exposure: "args.amount",
    compare: { ignore: ["note"], unordered: ["tags"], tolerance: { amount: 1 } },
  },
  move: { compare: { tolerance: { x: 1, y: 1 } } },
  deny: { exposure: "0" },
  escalate: { effect: "handoff" },
  lookup: { effect: "read" },
});

const small = (max) => fc.integer({ min: 0, max });
const point = fc.record({ x: small(3), y: small(3) });
const payment = fc.record({
  to: fc.constantFrom("ann", "ann", "ann", "bob"),
  amount: small(6),
  note: small(9),
  tags: fc.constantFrom(["a", "b"], ["b", "a"], ["a", "b"], ["a"]),
});
const action = fc.oneof(
  { weight: 6, arbitrary: payment.map((args) => call("pay", args)) },
  { weight: 1, arbitrary: point.map((args) => call("move", args)) },
  { weight: 2, arbitrary: fc.constantFrom(call("deny"), call("escalate"), call("lookup")) },
);
const side = fc.array(action, { maxLength: 4 });

// The slow, obvious model: the documented table, applied to every largest pairing there is.
const near = (a, b) => Math.abs(a - b) <= 1;
const kind = ({ tool, args }) => [tool, args.to, args.tags?.toSorted()].join();
const closeBy = (a, b) => near(a.x, b.x) && near(a.y, b.y);
const equal = (a, b) =>
  kind(a) === kind(b) && (a.tool === "move" ? closeBy(a.args, b.args) : near(a.args.amount ?? 0, b.args.amount ?? 0));
const total = (actions) => actions.reduce((sum, { args }) => sum + (args.amount ?? 0), 0);
const handsOff = (actions) => actions.some(({ tool }) => tool === "escalate");

function leftovers([first, ...rest]: any[], right, same) {
  if (!first) return [[[], right]];
  const all = [
    ...leftovers(rest, right, same).map(([ours, theirs]) => [[first, ...ours], theirs]),
    ...right.flatMap((other, at) => (same(first, other) ? leftovers(rest, right.toSpliced(at, 1), same) : [])),
  ];
  const fewest = Math.min(...all.map(([ours]) => ours.length));
  return all.filter(([ours]) => ours.length === fewest);
}

function outcomeOf([agent, person]: any[], acted) {
  const alike = (actions, to) => actions.filter((each) => kind(each) === kind(to));
  if (agent.some((each) => each.tool === "move" || total(alike(agent, each)) > total(alike(person, each)))) {
    return "riskier";
  }
  if (agent.length + person.length === 0) return "match";
  return handsOff(agent) || (acted && !handsOff(person) && total(agent) < total(person)) ? "safer" : "different";
}

it("gives the model's outcome, explains every leftover, and does not depend on order", () => {
  const seen = new Set();
  const property = fc.property(side, side, (agent, person) => {
    const [ours, theirs] = [agent, person].map((actions) => actions.filter(({ tool }) => tool !== "lookup"));
    const ways = leftovers(ours, theirs, equal);
    const { outcome, differences } = compare(spec, agent, person);
    seen.add(outcome);
    expect(ways.map((way) => outcomeOf(way, ours.length > 0))).toContain(outcome);
    expect(differences.filter((each) => each.agent)).toHaveLength(ways[0][0].length);
    expect(differences.filter((each) => each.person)).toHaveLength(ways[0][1].length);
    expect(differences.filter((each) => each.kind === "other_args" && each.fields.length === 0)).toEqual([]);
    expect(compare(spec, agent.toReversed(), person.toReversed()).outcome).toBe(outcome);
  });
  fc.assert(property, { numRuns: 2000 });
  expect(seen).toEqual(new Set(["match", "safer", "riskier", "different"]));
});

const rules = { ignore: [], unordered: [], tolerance: ["x", "y"].map((name) => ({ path: [name], within: 1 })) };
const byPlace = { keys: ({ x, y }) => shapeOf({ x, y }, rules), matches: agree };

it("removes as many pairs as trying every pairing does", () => {
  const points = fc.array(point, { minLength: 3, maxLength: 6 });
  const property = fc.property(points, points, (left, right) => {
    expect(unmatched(left, right, byPlace)[0]).toHaveLength(leftovers(left, right, closeBy)[0][0].length);
  });
  fc.assert(property, { numRuns: 500 });
});

it("covers as much weight as pairing it off unit by unit does", () => {
  const weighted = fc.array(fc.record({ x: small(3), y: small(2), weight: small(5) }), { maxLength: 7 });
  const units = (items) => items.flatMap((item) => Array(item.weight).fill(item));
  const property = fc.property(weighted, weighted, (left, right) => {
    const [piles] = balance(left, right, byPlace, (item: any) => item.weight);
    const shortfalls = subsets(left).map(
      (some) => units(some).length - units(right.filter((other) => some.some((one) => closeBy(one, other)))).length,
    );
    // By Hall's theorem, what cannot be paired is the worst shortfall of any subset.
    expect(piles.reduce((sum, { spare }) => sum + spare, 0)).toBe(Math.max(...shortfalls));
  });
  fc.assert(property, { numRuns: 500 });
});

function subsets(items) {
  return items.reduce((all, item) => all.flatMap((some) => [some, [...some, item]]), [[]]);
}
