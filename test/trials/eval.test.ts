import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { gather } from "../../src/assessments/gather.ts";
import { countRuns } from "../../src/ledger/queries/runs.ts";
import { kill } from "../../src/operations/kill.ts";
import { rule, runOfCase } from "../../src/operations/review.ts";
import { appendEval, evalFrom } from "../../src/trials/eval/add.ts";
import { evalCaseOf } from "../../src/trials/eval/cases.ts";
import { runEvals } from "../../src/trials/eval/eval.ts";
import { junitOf, problemOf } from "../../src/trials/eval/results.ts";
import { jsonLines } from "../importers/read.ts";
import { shadowgate } from "../support/cli.ts";
import { openSupport } from "../support/gate.ts";
import { CAREFUL, LIBRARY, moduleOf, PACE, project, SUPPORT } from "./support.ts";

const REFUND = [{ tool: "refund", args: { order: "ORD-1", amount: 10 } }];
const SMALL = { case: "T-1", order: "ORD-1", expected: REFUND };
const READS = [{ tool: "lookup", args: { order: "ORD-1" }, result: { total: 10 } }];

function evaluate({ site, path }: any, module: string, records: any[], repeats = 1) {
  const cases = records.map((record) => evalCaseOf(site.spec, record));
  return runEvals(path(module), site, cases, { ...PACE, repeats });
}

test("`check` holds until the release's evals pass, and their runs are never shadow evidence", async () => {
  const made = await project({}, { ...SUPPORT, criteria: { evals: { cases: 2, agreement: 1 }, shadow: { cases: 1 } } });
  const { ledger, site } = made;
  const evals = async () => (await gather(ledger, site.spec)).check.criteria.find(({ name }) => name === "evals");

  expect((await evaluate(made, "careful.mjs", [SMALL], 3)).check.reasons).toEqual([
    "`cases` is 1, and must be at least 2",
  ]);
  expect(await evals()).toMatchObject({ met: false });
  await evaluate(made, "careful.mjs", [SMALL, { id: 6, order: "ORD-6", expected: [{ tool: "escalate" }] }]);
  expect(await evals()).toMatchObject({ met: true });
  expect(await ledger.read(() => countRuns("support"))).toEqual([]);
  expect(new Set(made.entered())).toEqual(new Set(["lookup"]));
});

test("a case is judged by the worst of its repeats, and is shown as inconsistent", async () => {
  const made = await project({
    "agent.mjs": moduleOf("await refund({ order, amount: ++n === 3 ? 99 : 10 })", "let n = 0;"),
  });
  const { check, cases } = await evaluate(made, "agent.mjs", [SMALL], 4);
  expect(check.result).toBe("HOLD");
  expect(cases[0]?.outcomes.toSorted()).toEqual(["match", "match", "match", "riskier"]);
  expect(cases[0]?.isConsistent).toBe(false);
});

test("the agent sees neither the answer nor the reads, and may call runCase itself", async () => {
  const handler = `
    if (input.expected || input.reads) throw new Error("leaked");
    await agent.runCase({ id: input.case }, async () => { ${CAREFUL} });`;
  const made = await project({ "agent.mjs": moduleOf(handler) });
  expect((await evaluate(made, "agent.mjs", [{ ...SMALL, reads: READS }], 2)).check.result).toBe("PASS");
  expect(made.entered()).toEqual([]);
});

test("a gate that the module opens itself neither adds runs to the real ledger nor reads for real", async () => {
  const setUp = `
    const config = (await import("node:url")).fileURLToPath(new URL("shadowgate.yaml", import.meta.url));
    const own = await (await (await import("${LIBRARY}")).openGate({ config })).agent("support", { release });
    const ownLookup = own.tool("lookup", () => enter("lookup"));`;
  const {
    dir: cwd,
    ledger,
    entered,
  } = await project({
    "runs.mjs": moduleOf("await own.runCase({ id: input.case }, () => ownLookup({ order }))", setUp),
    "reads.mjs": moduleOf("await refund({ order, amount: (await ownLookup({ order })).total })", setUp),
    "evals/support.jsonl": jsonLines([{ ...SMALL, reads: READS }]),
  });
  expect((await shadowgate(["eval", "runs.mjs"], { cwd })).stdout).toContain("on a gate of its own");
  expect((await shadowgate(["eval", "reads.mjs"], { cwd })).code).toBe(0);
  expect([await ledger.read(() => countRuns("support")), entered()]).toEqual([[], []]);
});

test("a read that the case does not hold fails it, even if the agent then does what is expected", async () => {
  const made = await project({});
  const record = { case: "T-6", order: "ORD-6", expected: [{ tool: "escalate" }], reads: READS };
  const { check, cases } = await evaluate(made, "careful.mjs", [record]);
  expect([check.result, ...cases.map(problemOf)]).toEqual(["HOLD", "a call to `lookup` is not in `reads`"]);
  expect(made.entered()).toEqual([]);
});

test("a write that was edited into a read stays withheld on the scratch ledger", async () => {
  const made = await project({});
  const edited = await openSupport({ tools: { ...SUPPORT.tools, refund: { effect: "read" } } }, made.url);
  const { cases } = await evaluate({ ...made, site: { ...made.site, spec: edited.agent.spec } }, "careful.mjs", [
    SMALL,
  ]);
  expect(cases[0]?.worst.run.actions.at(-1)).toMatchObject({ tool: "refund", verdict: "simulated" });
  expect(made.entered()).toEqual(["lookup"]);
});

test("while the agent is killed, only evals that call no real tool run", async () => {
  const made = await project({});
  await kill(made.ledger, "support", { by: "ana" });
  await expect(evaluate(made, "careful.mjs", [SMALL])).rejects.toThrow("would call its real reads");
  expect((await evaluate(made, "careful.mjs", [{ ...SMALL, reads: READS }])).check.result).toBe("PASS");
});

test("text stays text in the JUnit report", async () => {
  const made = await project({ "agent.mjs": moduleOf(String.raw`throw new Error("</failure>\u0007\uFFFF")`) });
  const xml = junitOf("support", await evaluate(made, "agent.mjs", [{ ...SMALL, case: '"<T>&' }]));
  expect(xml).toContain('tests="2" failures="2"');
  expect(xml).toContain('name="&quot;&lt;T&gt;&amp;"');
  expect(xml).toContain(">&lt;/failure&gt;\\u0007\uFFFD; left out `refund`</failure>");
});

test("`eval add` takes its answer from --expect, else a ruling for the agent, else the decision", async () => {
  const { ledger, site, agent, run } = await project({});
  await run("careful.mjs");
  const answer = async (options = {}) => (await evalFrom(ledger, site.spec, "T-1", options)).expected;

  await expect(answer()).rejects.toThrow("has no decision from `people`");
  expect(await answer({ expect: [] })).toEqual([]);
  await agent.recordDecision("T-1", [{ tool: "escalate" }]);
  expect(await answer()).toEqual([{ tool: "escalate", args: {} }]);
  await rule(ledger, "support", await runOfCase(ledger, "support", "T-1"), "agent_right", { by: "ana" });
  expect(await answer()).toEqual(REFUND);
  await expect(evalFrom(ledger, site.spec, "T-9", {})).rejects.toThrow("has no run of case `T-9`");
});

test("`eval add` keeps the input that a service recorded, on a line of its own", async () => {
  const { ledger, site, agent, path } = await project({ "evals.jsonl": '{"id":1,"expected":[]}' });
  const lookup = agent.tool("lookup", () => ({ total: 10 }));
  await agent.runCase({ id: "T-1", input: { order: "ORD-1" } }, () => lookup({ order: "ORD-1" }));
  await appendEval(path("evals.jsonl"), await evalFrom(ledger, site.spec, "T-1", { expect: REFUND }));
  const [, added = ""] = readFileSync(path("evals.jsonl"), "utf8").split("\n");
  expect(JSON.parse(added)).toEqual({ ...SMALL, reads: READS });
});

test.each([
  [{ id: 1 }, "has no `expected`"],
  [{ id: 1, expected: [{ tool: "Refund" }] }, "did you mean `refund`?"],
  [{ id: 1, expected: [], reads: [{}] }, "`reads.0` names no `tool`"],
  [{ id: 1, expected: [], reads: [{ tool: "lookup", output: 1 }] }, "`reads.0` has an unknown key, `output`"],
])("a misshapen eval is refused: %j", async (record, message) => {
  const { site } = await project({});
  expect(() => evalCaseOf(site.spec, record)).toThrow(message);
});
