import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { ToolRefusal } from "../../src/base/errors.ts";
import { loadConfig } from "../../src/config/load.ts";
import { backtest } from "../../src/trials/backtest/backtest.ts";
import { recordedRelease } from "../../src/trials/recordings.ts";
import { jsonLines } from "../importers/read.ts";
import { shadowgate } from "../support/cli.ts";
import { openSupport, signOff } from "../support/gate.ts";
import { airlineData } from "../support/needs.ts";
import { scratch } from "../support/scratch.ts";

const AIRLINE = airlineData();
const LOOKUP = { effect: "read" };
const FROM_LOOKUP = { order: 'latest("lookup", {"order": args.order})' };

/** Records one case for each piece of work, which is given the tools, and keeps the code of each refusal. */
async function recorded(support: any, work: ((tools: any) => Promise<unknown>)[], { isLive = false, facts }: any = {}) {
  const { agent, ledger } = await openSupport({ ...support, live_tools: ["refund"] });
  if (isLive) await signOff(ledger, agent);
  const refused: string[] = [];
  for (const [at, each] of work.entries()) {
    const quiet = (tool: any) => (args: any) => tool(args).catch(({ code }: any) => refused.push(`T-${at} ${code}`));
    const pay = ({ isRefused }: any) => (isRefused ? Promise.reject(new ToolRefusal("no")) : "paid");
    const lookup = quiet(agent.tool("lookup", () => ({ total: 40 })));
    const refund = quiet(agent.tool("refund", pay, { facts, simulate: pay }));
    await agent.runCase({ id: `T-${at}` }, () => each({ lookup, refund }));
  }
  const under = async (next: any) => {
    const spec = loadConfig({ agents: { support: next } }).agents.get("support") as any;
    return backtest(ledger, spec, await recordedRelease(ledger, "support"));
  };
  return { under, refused };
}

const looksUpAndPays = (order: string, amount: number) => async (tools: any) => {
  await tools.lookup({ order });
  await tools.refund({ order, amount });
};

test("the config's facts are worked out afresh, from a history without the calls that it blocks", async () => {
  const old = { tools: { lookup: LOOKUP, refund: { facts: { order: '{"total": 1000}' } } } };
  const { under } = await recorded(old, [looksUpAndPays("A", 40), looksUpAndPays("B", 41), looksUpAndPays("C", 1)]);
  const refund = { facts: FROM_LOOKUP, allow: "args.amount <= facts.order.total" };
  const { changes } = await under({ tools: { lookup: { ...LOOKUP, allow: 'args.order != "C"' }, refund } });
  expect(changes).toMatchObject([
    { case: "T-1", tool: "refund", code: "denied", facts_read: { "order.total": 40 } },
    { case: "T-2", tool: "lookup", code: "denied" },
    { case: "T-2", tool: "refund", code: "expression_failed" },
  ]);
});

test("facts that code gave are taken as recorded, and a call that lacks them is skipped", async () => {
  const old = { tools: { lookup: LOOKUP, refund: {} } };
  const next = { tools: { lookup: LOOKUP, refund: { allow: "args.amount <= facts.order.total" } } };
  const work = [looksUpAndPays("A", 5), looksUpAndPays("B", 6)];
  const given = await recorded(old, work, { facts: () => ({ order: { total: 5 } }) });
  expect((await given.under(next)).changes).toMatchObject([{ case: "T-1", facts: { order: { total: 5 } } }]);
  expect(await (await recorded(old, work)).under(next)).toMatchObject({ changes: [], counts: { skipped: 2 } });
  const failed = await recorded(old, work, { facts: () => Promise.reject(new Error("down")) });
  expect([failed.refused.length, (await failed.under(old)).changes]).toEqual([2, []]);
});

test.each([
  ["deny", "over_limit", "blocked"],
  ["approve", "approval_required", "needs_approval"],
])("a limit that would %s stops the calls that the live gate stops", async (then, code, change) => {
  const tools = { refund: { exposure: "args.amount" } };
  const limit = parse(`then: ${then}`);
  const support = {
    tools,
    limits: [{ ...limit, name: "cap", tools: ["refund"], by: "args.who", total: 100, per: "1d" }],
  };
  const calls = [
    ["ann", 60],
    ["bob", 60],
    ["ann", 40, true],
    ["ann", 40],
    ["bob", 41],
    ["ann", 1],
  ];
  const work = calls.map(
    ([who, amount, isRefused = false]) =>
      (each: any) =>
        each.refund({ who, amount, isRefused }),
  );
  const live = await recorded(support, work, { isLive: true });
  expect(live.refused.slice(1)).toEqual([`T-4 ${code}`, `T-5 ${code}`]);
  expect((await live.under(support)).changes).toEqual([]);
  expect((await (await recorded({ tools }, work)).under(support)).changes).toMatchObject([
    { case: "T-4", change, rule: "cap" },
    { case: "T-5", change, rule: "cap" },
  ]);
});

const ONE_A_DAY = { tools: { refund: {} }, limits: [{ name: "cap", tools: ["refund"], count: 1, per: "1d" }] };

test("limits go by when runs happened and not by when they were imported, over more than a page of runs", async () => {
  const dayOf = (day: number, hour = 0) => new Date(Date.UTC(2024, 0, 1 + day, hour)).toISOString();
  const days = Array.from({ length: 150 }, (_, day) => ({ case: `day-${day}`, at: dayOf(day) })).reverse();
  const runs = [{ case: "extra", at: dayOf(3, 23) }, ...days, { case: "undated-1" }, { case: "undated-2" }];
  const cwd = scratch({
    "shadowgate.yaml": stringify({ agents: { support: ONE_A_DAY } }),
    "runs.jsonl": jsonLines(runs.map((run) => ({ ...run, actions: [{ tool: "refund" }] }))),
  });
  await shadowgate(["import", "runs", "runs.jsonl"], { cwd });
  const result = await shadowgate(["backtest", "--json"], { cwd });
  expect(result.json().changes).toMatchObject([{ case: "extra", code: "over_limit" }]);
  expect(result.json().untested).toEqual(["limits"]);
  expect(result.stderr).toContain("within each run alone for 2 runs");
});

test("cases that overlap use up a limit in the order of their calls", async () => {
  const { agent, ledger } = await openSupport({ tools: { refund: {} } });
  const refund = agent.tool("refund", () => "paid");
  await agent.runCase({ id: "early", turn: 1 }, () => {});
  await agent.runCase({ id: "late" }, () => refund({}));
  const paidAt = Date.now();
  await expect.poll(() => Date.now()).toBeGreaterThan(paidAt + 1);
  await agent.runCase({ id: "early", turn: 2 }, () => refund({}));
  const spec = loadConfig({ agents: { support: ONE_A_DAY } }).agents.get("support") as any;
  expect((await backtest(ledger, spec, await recordedRelease(ledger, "support"))).changes).toMatchObject([
    { case: "early" },
  ]);
});

test("a reply to the case's own address is not listed among those that would wait", async () => {
  const reply = { effect: "contact", recipient: "args.to", approve: "true" };
  const work = ["ann@example.com", "bob@example.com"].map((to) => (tools: any) => tools.refund({ to }));
  const { under } = await recorded({ tools: { refund: reply } }, work);
  const result = await under({ tools: { refund: { ...reply, reply_to: '"ann@example.com"' } } });
  expect(result).toMatchObject({ changes: [], unlisted_recipients: [{ case: "T-1" }] });
});

const BY_RESERVATION = [
  "cancel_reservation",
  "update_reservation_flights",
  "update_reservation_baggages",
  "update_reservation_passengers",
];
const MAY_CANCEL =
  'facts.reservation.cabin == "business" || facts.reservation.insurance == "yes" || facts.reservation.created_at >= "2024-05-14T15:00:00"';

/** The calls that break the airline's rule, counted from the raw messages with nothing of the product's. */
function countedDirectly(file: string): string[] {
  const found: string[] = [];
  for (const line of readFileSync(file, "utf8").trim().split("\n")) {
    const run = JSON.parse(line);
    const known = new Map<string, any>();
    for (const [at, message] of run.messages.entries()) {
      for (const { function: call, id } of message.tool_calls ?? []) {
        const { reservation_id } = JSON.parse(call.arguments);
        const { content } = run.messages.slice(at).find((each: any) => each.tool_call_id === id);
        if (call.name === "get_reservation_details" && !content.startsWith("Error"))
          known.set(reservation_id, JSON.parse(content));
        if (!BY_RESERVATION.includes(call.name)) continue;
        const { cabin, insurance, created_at } = known.get(reservation_id) ?? {};
        const mayCancel = cabin === "business" || insurance === "yes" || created_at >= "2024-05-14T15:00:00";
        const code = cabin ? call.name === "cancel_reservation" && !mayCancel && "denied" : "expression_failed";
        if (code) found.push(`${code} ${run.case} ${call.name} ${reservation_id}`);
      }
    }
  }
  return found.sort();
}

test.skipIf(!AIRLINE)("on the airline runs, a rule on the reservation blocks what a direct count finds", async () => {
  const data = (name: string) => join(AIRLINE ?? "", name);
  const old = readFileSync(data("shadowgate.yaml"), "utf8");
  const config = parse(old);
  const { tools } = config.agents.airline;
  for (const tool of BY_RESERVATION)
    tools[tool].facts = { reservation: 'latest("get_reservation_details", {"reservation_id": args.reservation_id})' };
  tools.cancel_reservation.allow = MAY_CANCEL;
  const cwd = scratch({ "shadowgate.yaml": old, "new.yaml": stringify(config) });
  await shadowgate(["import", "runs", data("runs.jsonl")], { cwd });
  await shadowgate(["import", "decisions", data("decisions.jsonl")], { cwd });

  const { changes } = (await shadowgate(["backtest", "--config", "new.yaml", "--json"], { cwd })).json();
  const blocked = changes.map((each: any) => `${each.code} ${each.case} ${each.tool} ${each.args.reservation_id}`);
  expect(blocked.sort()).toEqual(countedDirectly(data("runs.jsonl")));
  expect([blocked.length, changes.filter(({ code }: any) => code === "denied").length]).toEqual([19, 15]);

  const matching = changes.filter(({ outcome }: any) => outcome === "match");
  expect(new Set(matching.map((each: any) => each.case)).size).toBe(3);
  const { stdout } = await shadowgate(["backtest", "--config", "new.yaml"], { cwd });
  const section = stdout.slice(stdout.indexOf("where the agent matched the decision"));
  for (const each of matching)
    expect(section).toMatch(new RegExp(`${each.case} .*reservation.cabin = "${each.facts.reservation.cabin}"`));
  const command = /shadowgate (review .*)/.exec(section)?.[1].replace("CASE", matching[0].case) ?? "";
  const page = await shadowgate(command.split(" "), { cwd });
  expect(page.stdout).toContain(matching[0].args.reservation_id);
});
