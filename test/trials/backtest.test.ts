import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { backtest } from "../../src/trials/backtest/backtest.ts";
import { tryTripwire } from "../../src/trials/backtest/tripwires.ts";
import { recordedRelease } from "../../src/trials/recordings.ts";
import { shadowgate } from "../support/cli.ts";
import { openSupport, signOff } from "../support/gate.ts";
import { airlineData } from "../support/needs.ts";
import { scratch } from "../support/scratch.ts";

const AIRLINE = airlineData();

const specOf = (support: any) => loadConfig({ agents: { support } }).agents.get("support") as any;

/** Offers the gate one call for each case: a refund of that amount, or for 0 a denial. */
async function recorded(support: any, amounts: number[], isLive = false) {
  const { agent, ledger } = await openSupport(support);
  if (isLive) await signOff(ledger, agent);
  const refused: string[] = [];
  for (const [at, amount] of amounts.entries()) {
    const call = () => agent.tool(amount ? "refund" : "deny", () => "done")({ amount, card: 4242 });
    const run = await agent.runCase({ id: `T-${at}` }, call).catch(() => undefined);
    if (run?.status === "handed_back") refused.push(`T-${at}`);
  }
  const under = async (next: any) => backtest(ledger, specOf(next), await recordedRelease(ledger, "support"));
  return { under, refused };
}

test("it shows what would newly be blocked, approved, allowed and audited, and the rules that never match", async () => {
  const { under } = await recorded({ tools: { refund: { allow: "args.amount > 5" } } }, [1, 10, 200, 900]);
  const result = await under({
    tools: { refund: { allow: "args.amount < 500", approve: "args.amount > 100" } },
    rules: [
      { name: "round", action: "audit", when: "args.amount == 10" },
      { name: "huge", action: "deny", when: "args.amount > 9000" },
    ],
  });
  expect(
    result.changes.map((each) => [each.case, each.change, each.rule]).sort((a, b) => (String(a) < String(b) ? -1 : 1)),
  ).toEqual([
    ["T-0", "allowed", undefined],
    ["T-1", "audited", "round"],
    ["T-2", "needs_approval", "refund.approve"],
    ["T-3", "blocked", "refund.allow"],
  ]);
  expect(result.unmatched_rules).toEqual(["huge"]);
});

test("an unchanged config changes nothing, and a rule on a redacted value is not guessed at", async () => {
  const refund = { args: { amount: "number", card: "number" }, redact: ["card"], approve: "args.amount > 100" };
  const { under } = await recorded({ tools: { refund } }, [10, 200]);
  expect(await under({ tools: { refund } })).toMatchObject({ changes: [], counts: { actions: 2, skipped: 0 } });
  const onCard = { tools: { refund: { ...refund, allow: "args.card != 1" } } };
  expect(await under(onCard)).toMatchObject({ changes: [], counts: { skipped: 2 } });
});

/** Offers the gate a list of calls for each case, and gives the cases in which it refused a repeat. */
async function withCalls(support: any, cases: object[][], isLive = false) {
  const { agent, ledger } = await openSupport({ ...support, live_tools: ["pay"] });
  if (isLive) await signOff(ledger, agent);
  const refused: string[] = [];
  const pay = agent.tool("pay", () => "done");
  for (const [at, calls] of cases.entries()) {
    await agent.runCase({ id: `T-${at}` }, async () => {
      for (const args of calls) await pay(args).catch(({ code }) => code === "duplicate" && refused.push(`T-${at}`));
    });
  }
  const under = async (next: any) => backtest(ledger, specOf(next), await recordedRelease(ledger, "support"));
  return { under, refused };
}

const PAYMENTS = [
  [
    { order: "A", amount: 1 },
    { order: "A", amount: 2 },
  ],
  [
    { order: "B", amount: 1 },
    { order: "B", amount: 1 },
  ],
  [
    { order: "A", amount: 1 },
    { order: "C", amount: 1 },
  ],
];

test.each([
  [{}, ["T-1"]],
  [{ target: ["order"] }, ["T-0", "T-1"]],
  [{ target: ["order"], once_per: "target" }, ["T-0", "T-1", "T-2"]],
  [{ target: ["order"], once_per: "target", redact: ["order"] }, ["T-0", "T-1", "T-2"]],
])("under %j it finds the repeats that the live gate refuses", async (pay: any, cases) => {
  const support = { tools: { pay } };
  const lenient = { tools: { pay: { once_per: "call", redact: pay.redact ?? [] } } };
  const live = await withCalls(support, PAYMENTS, true);
  const { duplicates } = await (await withCalls(lenient, PAYMENTS)).under(support);
  expect([live.refused, duplicates.map((each) => each.case)]).toEqual([cases, cases]);
  expect(await live.under(support)).toMatchObject({ changes: [], duplicates: [] });
  expect((await live.under(lenient)).changes).toMatchObject(cases.map((id) => ({ case: id, change: "allowed" })));
});

test("it lists the messages whose recipients are not listed", async () => {
  const pay = { effect: "contact", recipient: "args.to" };
  const { under } = await withCalls({ tools: { pay } }, [[{ to: "a@example.com" }], [{ to: "b@example.org" }]]);
  const { unlisted_recipients } = await under({ tools: { pay: { ...pay, recipients: ["*@example.com"] } } });
  expect(unlisted_recipients).toMatchObject([{ case: "T-1" }]);
});

test("a total is not tried on runs that were imported with no time", async () => {
  const tripwires = [{ name: "cap", tools: ["pay"], total: 1, per: "1h" }];
  const cwd = scratch({
    "shadowgate.yaml": JSON.stringify({ agents: { support: { tools: { pay: { exposure: 1 } }, tripwires } } }),
    "runs.json": JSON.stringify([1, 2].map((id) => ({ case: id, actions: [{ tool: "pay" }] }))),
  });
  await shadowgate(["import", "runs", "runs.json"], { cwd });
  expect((await shadowgate(["backtest"], { cwd })).stdout).toContain("Tripwire cap: not tried");
});

test.each([
  { name: "rate", tools: ["refund"], window: 4, above: 0.7 },
  { name: "total", tools: ["refund"], total: 75, per: "24h" },
])("tripwire $name first fires where the live gate really trips", async (tripwire) => {
  const tools = { refund: { exposure: "args.amount" }, deny: {} };
  const amounts = [10, 0, 0, 20, 0, 30, 0, 10, 10, 10, 10];
  const support = { tools, tripwires: [tripwire], live_tools: ["refund", "deny"] };
  const { refused, under } = await recorded(support, amounts, true);
  const { tripwires } = await (await recorded({ tools }, amounts)).under(support);
  expect(refused[0]).toBe("T-8");
  expect(tripwires[0]?.trips[0]?.case).toBe("T-8");
  expect(await under(support)).toMatchObject({ changes: [], tripwires: [{ trips: [{ case: "T-8" }] }] });
});

test("each call is judged in the context of its own turn", async () => {
  const support = { tools: { refund: { allow: "context.verified" } } };
  const { agent, ledger } = await openSupport(support);
  for (const [turn, verified] of [false, true].entries()) {
    await agent.runCase({ id: "T-1", turn, context: { verified } }, () =>
      agent
        .tool(
          "refund",
          () => 1,
        )({})
        .catch(() => 0),
    );
  }
  expect((await backtest(ledger, specOf(support), await recordedRelease(ledger, "support"))).changes).toEqual([]);
});

test("a call that cannot be judged again still counts towards a total", async () => {
  const refund = { redact: ["card"], exposure: "args.amount", allow: "args.card != 1" };
  const { under } = await recorded({ tools: { refund } }, [60, 60]);
  const tripwires = [{ name: "total", tools: ["refund"], total: 100, per: "24h" }];
  expect((await under({ tools: { refund }, tripwires })).tripwires[0]?.trips).toMatchObject([{ case: "T-1" }]);
});

const claims = (tools: string[]) =>
  tools.map((tool, at) => ({ action: `${at}`, case: `${at}`, at: at * 1000, tool, exposure: 1 }));

function tripsOf(tripwire: object, tools: string[], refutedAt: number[] = []) {
  const config = {
    tools: { refund: { exposure: 1 }, deny: {} },
    tripwires: [{ name: "t", tools: ["refund"], ...tripwire }],
  };
  return tryTripwire(specOf(config).tripwires[0], claims(tools), refutedAt).trips.map((trip) => Number(trip.case));
}

test("a window starts again after a trip, a total forgets what is older than its period, a refuted write counts once", () => {
  const refunds = Array(8).fill("refund");
  expect(tripsOf({ window: 3, above: 0.9 }, refunds)).toEqual([2, 5]);
  expect(tripsOf({ total: 2, per: "3s" }, refunds)).toEqual([2, 5]);
  expect(tripsOf({ refuted: 1 }, refunds, [3_500])).toEqual([4]);
});

test("a drift tripwire is calibrated on the recorded actions, and fires in a burst", () => {
  const usual = Array.from({ length: 300 }, (_, at) => (at % 5 === 0 ? "refund" : "deny"));
  expect(tripsOf({ false_alarm_every: 1000 }, usual)).toEqual([]);
  expect(tripsOf({ false_alarm_every: 1000 }, [...usual, ...Array(20).fill("refund")])[0]).toBeGreaterThan(300);
});

test.skipIf(!AIRLINE)(
  "on the airline runs it lists exactly the certificates that a direct count finds, and writes nothing",
  async () => {
    const config = readFileSync(join(AIRLINE ?? "", "shadowgate.yaml"), "utf8");
    const runs = join(AIRLINE ?? "", "runs.jsonl");
    const cwd = scratch({ "shadowgate.yaml": config });
    const rule = "    rules: [{ name: cap, action: deny, tools: [send_certificate], when: args.amount > 100 }]\n";
    writeFileSync(join(cwd, "new.yaml"), `${config.trimEnd()}\n${rule}`);
    await shadowgate(["import", "runs", runs], { cwd });
    const ledger = () => readFileSync(join(cwd, ".shadowgate/ledger.db"));
    const before = ledger();

    const { changes } = (await shadowgate(["backtest", "--config", "new.yaml", "--json"], { cwd })).json();
    const counted = readFileSync(runs, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line))
      .flatMap((run) =>
        run.messages
          .flatMap((message: any) => message.tool_calls ?? [])
          .filter((call: any) => call.function.name === "send_certificate")
          .map((call: any) => JSON.parse(call.function.arguments).amount)
          .filter((amount: number) => amount > 100)
          .map((amount: number) => `${run.case} blocked ${amount}`),
      );
    expect(counted.length).toBeGreaterThan(0);
    expect(changes.map((each: any) => `${each.case} ${each.change} ${each.args.amount}`).sort()).toEqual(
      counted.sort((a, b) => (a < b ? -1 : 1)),
    );
    expect(ledger().equals(before)).toBe(true);
  },
);
