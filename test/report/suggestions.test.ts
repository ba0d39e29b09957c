import { expect, it } from "vitest";
import { parse } from "yaml";
import { project, SUPPORT } from "./support.ts";

const ACT = { target: ["subject"], exposure: "size(args.goods)", compare: { ignore: ["trace"] } };
const agentWith = (act) => ({ ...SUPPORT, tools: { ...SUPPORT.tools, act } });

const times = (count, ours, theirs) =>
  Array.from({ length: count }, () => {
    const [calls, decided] = [ours, theirs].map((args) => [
      { tool: "act", args: { subject: "A", goods: "", ...args } },
    ]);
    return { calls, decided };
  });

it("gives config that turns just as many disagreements into matches as it says", async () => {
  const work = [
    ...times(6, { currency: "eur" }, { currency: "EUR" }),
    ...times(5, { currency: "eur", note: "Sorry for the wait" }, { currency: "EUR", note: "We regret the delay" }),
    ...times(4, { from: [1, 2], to: [3, 4] }, { from: [2, 1], to: [4, 3] }),
    ...times(3, { lines: [{ count: "2.0" }] }, { lines: [{ count: 2 }] }),
    ...times(3, { currency: "eur", size: 1 }, { currency: "EUR", size: 2 }),
  ];
  const { report, configure, run } = await project(work, agentWith(ACT));
  const { json, html } = await report();
  expect(json.suggestions.map(({ runs }) => runs)).toEqual([11, 6, 4, 3]);
  expect(json.suggestions[0].config).toBe(
    "act:\n  compare:\n    ignore: [trace]\n    normalize:\n      currency: [case]\n    prose: [note]\n",
  );
  expect(html).toContain("<b>11 runs would match.</b>");
  expect((await run("report")).stdout).toContain(
    "6 more runs would match if you compare `currency` of `act` in any letter case",
  );
  for (const { config, runs } of json.suggestions) {
    configure(agentWith({ ...ACT, ...parse(config).act }));
    expect((await report()).json.counts.match).toBe(runs);
  }
});

it("suggests nothing for amounts, targets, recipients, addresses, crossed pairs or a few runs", async () => {
  const texts = ["subject", "goods", "who", "street", "customerName"].flatMap((name) =>
    times(3, { who: "x", [name]: "the big red house" }, { who: "x", [name]: "a small blue barn" }),
  );
  const work = [
    ...texts,
    ...times(3, { who: "x", amount: 40 }, { who: "x", amount: 40.01 }),
    ...times(3, { who: "x", from: [1, 2], to: [3, 4] }, { who: "x", from: [2, 1], to: [3, 4] }),
    ...times(2, { who: "x", currency: "eur" }, { who: "x", currency: "EUR" }),
  ];
  const { json } = await (
    await project(work, agentWith({ ...ACT, effect: "contact", recipient: "args.who" }))
  ).report();
  expect([json.counts.match, json.writes.real + json.writes.simulated, json.blocked]).toEqual([0, work.length, []]);
  expect(json.suggestions).toEqual([]);
});
