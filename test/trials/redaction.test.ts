import { expect, test } from "vitest";
import { caseOf } from "../../src/trials/cases.ts";
import { evalFrom } from "../../src/trials/eval/add.ts";
import { evalCaseOf } from "../../src/trials/eval/cases.ts";
import { runEvals } from "../../src/trials/eval/eval.ts";
import { rehearse } from "../../src/trials/rehearsal/rehearse.ts";
import { sideBySide } from "../../src/trials/side-by-side.ts";
import { moduleOf, PACE, project } from "./support.ts";

const TICKET = { case: "T-1", ref: "ORD-1" };
const PAID = [{ tool: "refund", args: { order: "ORD-1", amount: 10 } }];
const PAYS = "await refund({ order: input.ref, amount: (await lookup({ order: input.ref })).total })";
const HIDDEN_ARGUMENT = { lookup: { effect: "read", redact: ["order"] }, refund: { redact: ["order"] } };
const HIDDEN_RESULT = { lookup: { effect: "read", redact: ["total"] }, refund: { redact: ["amount"] } };

/** A project in which one release has paid one ticket, as people did. */
async function paid(tools: object, next = `${PAYS};`, given = {}) {
  const made = await project(
    { "first.mjs": moduleOf(PAYS), "next.mjs": moduleOf(next) },
    { tools: { ...tools, escalate: {} } },
  );
  const first = await made.run("first.mjs", [{ ...caseOf(TICKET), ...given }]);
  await made.agent.recordDecision("T-1", PAID);
  const evaluate = async (module: string, record: any) => {
    const cases = [evalCaseOf(made.site.spec, JSON.parse(JSON.stringify(record)))];
    return (await runEvals(made.path(module), made.site, cases, { ...PACE, repeats: 1 })).cases[0].outcomes[0];
  };
  const added = async () => {
    const { input, expected, reads } = await evalFrom(made.ledger, made.site.spec, "T-1", {});
    return { ...input, expected, reads };
  };
  return { ...made, first, evaluate, added };
}

test("a replay reads for real what was recorded with a redacted result, so the agent is not judged on a placeholder", async () => {
  const { run, recordings, first, ledger, site } = await paid(HIDDEN_RESULT);
  const next = await run("next.mjs", await recordings());
  expect(next.unrecorded).toEqual([{ case: "T-1", tools: ["lookup"] }]);
  expect((await sideBySide(ledger, site.spec, first.release, next.release)).counts.unchanged).toBe(1);
});

test.each([
  ["order: input.ref", []],
  ["order: 'ORD-2'", [{ case: "T-1", tools: ["lookup"] }]],
])("a replay tells reads apart by their redacted arguments: { %s }", async (args, unrecorded) => {
  const { run, recordings } = await paid(HIDDEN_ARGUMENT, `await lookup({ ${args} })`);
  expect((await run("next.mjs", await recordings())).unrecorded).toEqual(unrecorded);
});

test("an eval compares redacted values, whether they were written in its file or added from the ledger", async () => {
  const { evaluate, added } = await paid(HIDDEN_ARGUMENT, "await refund({ order: 'ORD-2', amount: 10 })");
  for (const record of [{ ...TICKET, expected: PAID }, await added()]) {
    expect([await evaluate("first.mjs", record), await evaluate("next.mjs", record)]).toEqual(["match", "riskier"]);
  }
});

test("an eval or a rehearsal does not blame the agent for a placeholder that it was given", async () => {
  const { evaluate, added, path, site, recordings } = await paid(HIDDEN_RESULT);
  expect(await evaluate("first.mjs", await added())).toBe("match");
  const options = { ...PACE, seed: 1, faultRate: 0, latency: 1, duration: 1, runs: 2 };
  const { observed } = await rehearse(path("first.mjs"), site, await recordings(), options);
  expect([observed.completed, observed.problems.riskier]).toEqual([2, 0]);
});

test("a replay does not spend a release's one run of a case on redacted input", async () => {
  const { run, recordings } = await paid(HIDDEN_ARGUMENT, undefined, {
    turns: [{ name: "", input: { ...TICKET, order: "ORD-1" } }],
  });
  expect(await run("next.mjs", await recordings())).toMatchObject({ completed: 0, redacted: ["T-1"] });
});
