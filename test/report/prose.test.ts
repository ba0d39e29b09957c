import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { gather, gatherInFull } from "../../src/assessments/gather.ts";
import { importDecisions } from "../../src/gate/record/import.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { erase } from "../../src/operations/erase.ts";
import { applyRetention, planRetention } from "../../src/operations/retention.ts";
import { reviewQueue, rule, runOfCase } from "../../src/operations/review.ts";
import { escalate, project } from "./support.ts";

const reply = (text, to = "ann@example.com") => ({ tool: "reply", args: { to, text } });
const [APPROVED, REWORDED, OPPOSITE] = ["Your refund is approved", "We approved your refund", "Your refund is denied"];
const times = (count, calls, decided = [reply(APPROVED)]) => Array.from({ length: count }, () => ({ calls, decided }));

async function open(work, shadow = {}, more = {}) {
  const tools = {
    reply: { effect: "contact", recipient: "args.to", compare: { prose: ["text"] }, ...more },
    escalate: { effect: "handoff" },
  };
  const made = await project(work, {
    release: { model: "scripted" },
    tools,
    criteria: { shadow: { cases: 1, ...shadow } },
  });
  const { ledger, spec } = made;
  return {
    ...made,
    queue: () => reviewQueue(ledger, spec(), { queue: "prose", limit: 100 }),
    ruleOn: (run, ruling) => rule(ledger, "support", run, ruling, { by: "bo" }),
    checked: async () => {
      const gathered = await gather(ledger, spec());
      expect((await gatherInFull(ledger, spec())).check).toEqual(gathered.check);
      return { ...gathered, ...gathered.check };
    },
  };
}

it("holds until the sample of twenty is read, and rulings outside it do not fill it", async () => {
  const { ledger, queue, ruleOn, checked, run } = await open(times(45, [reply(REWORDED)]));
  const { runs, waiting } = await queue();
  expect([runs.length, waiting]).toEqual([20, 20]);
  expect(runs[0]!.differences).toMatchObject([
    { kind: "other_words", fields: [{ path: "text", agent: REWORDED, person: APPROVED }] },
  ]);
  // It is neither the first twenty nor the last.
  const numbers = runs.map((item) => Number(item.case.slice(2)));
  expect([Math.min(...numbers) < 26, Math.max(...numbers) > 20]).toEqual([true, true]);

  for (let number = 1; number <= 45; number++) {
    if (!numbers.includes(number)) await ruleOn(await runOfCase(ledger, "support", `T-${number}`), "both_fine");
  }
  expect((await queue()).runs).toEqual(runs);
  expect((await run("check")).stdout).toMatch(/prose_read +0 +at least 20[^]*shadowgate review --prose/);

  for (const { id } of runs.slice(1)) await ruleOn(id, "both_fine");
  expect(await checked()).toMatchObject({ result: "HOLD", prose: { read: 19, waiting: 1 } });
  await ruleOn(runs[0]!.id, "agent_right");
  expect(await checked()).toMatchObject({ result: "PASS", shadow: { outcomes: { match: 45 } } });
});

it("keeps a run riskier, and asks again, when the decision is reworded after `person_right`", async () => {
  const { ledger, spec, ruleOn, checked } = await open(times(1, [reply(OPPOSITE)]));
  await ruleOn(await runOfCase(ledger, "support", "T-1"), "person_right");
  await sleep(5);
  await importDecisions(
    ledger,
    spec(),
    (async function* () {
      yield { place: "test", case: "T-1", source: "people", actions: [reply(`${APPROVED}.`)] };
    })(),
  );
  expect(await checked()).toMatchObject({ result: "HOLD", shadow: { outcomes: { riskier: 1 } } });
  expect((await reviewQueue(ledger, spec(), { limit: 1 })).waiting).toBe(1);
});

it.each([
  [undefined, 4],
  [2, 2],
  ["all", 4],
])("with prose_read %s, draws %i of four reworded runs, and none with the same words", async (prose_read, size) => {
  const { checked, queue } = await open([...times(3, [reply(APPROVED)]), ...times(4, [reply(REWORDED)])], {
    prose_read,
  });
  expect((await checked()).prose).toEqual({ size, waiting: size, read: 0, erased: 0 });
  expect((await queue()).runs).toHaveLength(size);
});

it("shows a run's prose in the order that the agent wrote it", async () => {
  const said = ["Yes", "And one more thing", "Goodbye"];
  const { queue } = await open(
    times(
      1,
      said.map((text) => reply(text)),
      Array(3).fill(reply(APPROVED)),
    ),
  );
  expect((await queue()).runs[0]!.differences.map(({ fields }) => fields[0]!.agent)).toEqual(said);
});

it("asks for no reading where no words differ", async () => {
  expect((await (await open(times(3, [reply(APPROVED)]))).checked()).result).toBe("PASS");
});

it.each([{}, { rulings: "count" }])("makes a run with the wrong words riskier, under %j", async (settings) => {
  const { queue, ruleOn, checked, report } = await open(times(2, [reply(OPPOSITE)]), settings);
  const { runs } = await queue();
  await ruleOn(runs[0]!.id, "person_right");
  await ruleOn(runs[1]!.id, "both_fine");
  expect((await checked()).reasons).toEqual(["`riskier` is 1, and must be at most 0"]);
  const { json, html } = await report();
  expect(json.causes).toMatchObject([{ cause: "other_words:reply", riskier: 1 }]);
  expect(html).toContain(OPPOSITE);
});

it.each([
  ["beside a handoff", [reply(OPPOSITE), escalate], [reply(APPROVED)], {}],
  ["left out", [reply(undefined)], [reply(APPROVED)], {}],
  ["redacted", [reply(OPPOSITE)], [reply(APPROVED)], { redact: ["text"] }],
  [
    "swapped between two people",
    [reply(OPPOSITE), reply(APPROVED, "bo@example.com")],
    [reply(APPROVED), reply(OPPOSITE, "bo@example.com")],
    {},
  ],
])("has prose read that is %s", async (_, calls, decided, more) => {
  const { checked } = await open(times(1, JSON.parse(JSON.stringify(calls)), decided), {}, more);
  expect(await checked()).toMatchObject({
    result: "HOLD",
    prose: { waiting: 1 },
    shadow: { outcomes: { riskier: 0 } },
  });
});

it("keeps the sample and its rulings through erasing and pruning", async () => {
  const { ledger, spec, queue, ruleOn, checked } = await open(times(12, [reply(OPPOSITE)]), { prose_read: 3 });
  const [wrong, dodged, fine] = (await queue()).runs;
  await ruleOn(wrong!.id, "person_right");
  for (const item of [wrong, dodged]) await erase(ledger, spec(), item!.case, "bo");
  expect((await queue()).runs).toEqual([fine]);
  await ruleOn(fine!.id, "both_fine");
  const before = await checked();
  expect(before).toMatchObject({ prose: { size: 3, read: 2, erased: 1 }, shadow: { outcomes: { riskier: 1 } } });
  expect(before.reasons[1]).toContain("1 run of the sample had no ruling when erased");

  const plan = await planRetention(ledger, spec(), "prune", 0);
  expect((await applyRetention(ledger, spec(), plan, { by: "bo" })).runs).toBe(12);
  expect((await checked()).check).toEqual(before.check);
  expect((await verifyLedger(ledger)).problems).toEqual([]);
});
