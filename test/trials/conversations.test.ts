import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { readEvidence } from "../../src/ledger/queries/evidence.ts";
import { caseOf } from "../../src/trials/cases.ts";
import { appendEval, evalFrom } from "../../src/trials/eval/add.ts";
import { evalCaseOf } from "../../src/trials/eval/cases.ts";
import { runEvals } from "../../src/trials/eval/eval.ts";
import { problemOf } from "../../src/trials/eval/results.ts";
import { recordedRelease, recordingsOf } from "../../src/trials/recordings.ts";
import { rehearse } from "../../src/trials/rehearsal/rehearse.ts";
import { jsonLines } from "../importers/read.ts";
import { shadowgate } from "../support/cli.ts";
import { moduleOf, PACE, project } from "./support.ts";

const SUPPORT = {
  tools: {
    lookup: { effect: "read" },
    refund: { allow: "context.verified && args.amount <= facts.order.total", exposure: "args.amount" },
    escalate: { effect: "handoff" },
  },
  limits: [{ name: "per-order", tools: ["refund"], by: "args.order", count: 1, per: "30d" }],
};

/** A scripted chat agent. It is told the order in one turn, and must remember it until it is told the amount. */
const chat = (amount = "input.amount") =>
  moduleOf(
    `run.addMessage({ role: "user", content: input.text });
     if (order) orders.set(turn.thread, order);
     if (input.amount) await checked({ order: orders.get(turn.thread), amount: ${amount} });
     run.addMessage({ role: "assistant", content: "Noted" });`,
    `const orders = new Map();
     const checked = agent.tool("refund", () => {}, { facts: () => (enter("facts"), { order: { total: 40 } }) });`,
  );

const TURNS = [
  { turn: "ask", input: { text: "It broke", order: "ORD-1" }, context: { verified: false } },
  { turn: "confirm", input: { text: "Yes, 25", amount: 25 }, context: { verified: true } },
];
const REFUND = [{ tool: "refund", args: { order: "ORD-1", amount: 25 } }];

async function recorded(turns: object[] = TURNS) {
  const made = await project(
    { "first.mjs": chat(), "next.mjs": chat("+input.amount"), "less.mjs": chat("20") },
    SUPPORT,
  );
  await made.run("first.mjs", [caseOf({ case: "T-1", turns } as any)]);
  await made.agent.recordDecision("T-1", REFUND);
  const line = async () => {
    await appendEval(made.path("evals.jsonl"), await evalFrom(made.ledger, made.site.spec, "T-1", {}));
    return JSON.parse(readFileSync(made.path("evals.jsonl"), "utf8"));
  };
  const evaluate = (module: string, record: any, repeats = 1) =>
    runEvals(made.path(module), made.site, [evalCaseOf(made.site.spec, record)], { ...PACE, repeats });
  const runOf = async (release: string) => {
    for await (const { run } of readEvidence(made.ledger, { agent: "support", release })) return run;
    throw new Error("no run");
  };
  return { ...made, line, evaluate, runOf };
}

test("an eval keeps every turn, message and fact, and its repeats neither look facts up nor share a limit", async () => {
  const { line, evaluate, entered } = await recorded();
  const record = await line();
  expect(record).toMatchObject({ turns: TURNS, reads: [{ tool: "refund", facts: { order: { total: 40 } } }] });
  expect(record.messages.map(({ turn, content }: any) => `${turn}: ${content}`)).toEqual([
    "ask: It broke",
    "ask: Noted",
    "confirm: Yes, 25",
    "confirm: Noted",
  ]);
  const { check, cases } = await evaluate("first.mjs", record, 3);
  expect([check.result, cases[0].outcomes]).toEqual(["PASS", ["match", "match", "match"]]);
  expect(entered()).toEqual(["facts"]);
});

test("deliveries with no name and another input are all replayed too", async () => {
  const { line, evaluate } = await recorded(TURNS.map((turn) => ({ ...turn, turn: "" })));
  const { worst } = (await evaluate("first.mjs", await line())).cases[0];
  expect(worst.run.actions).toMatchObject(REFUND);
});

test("a call whose facts were not recorded errors an eval, and is listed by a replay", async () => {
  const { line, evaluate, entered, run, recordings } = await recorded();
  const [result] = (await evaluate("less.mjs", await line())).cases;
  expect([result.outcomes, entered()]).toEqual([["errored"], ["facts"]]);
  expect(problemOf(result)).toContain("the facts of a call to `refund` are not in `reads`");
  expect((await run("less.mjs", await recordings())).unrecorded).toEqual([{ case: "T-1", tools: ["refund"] }]);
});

test("a replay makes each turn with its own name, input and context, in one run", async () => {
  const { run, recordings, runOf, entered } = await recorded();
  const totals = await run("next.mjs", await recordings());
  const { conversation, actions } = await runOf(totals.release);
  expect(conversation).toMatchObject(TURNS.map(({ turn, ...rest }) => ({ name: turn, ...rest })));
  expect(actions).toMatchObject([{ ...REFUND[0], turn: "confirm", verdict: "simulated" }]);
  expect([totals.unrecorded, entered()]).toEqual([[], ["facts"]]);
});

test("a conversation that was cut short between turns is taken up again, and then skipped", async () => {
  const { run, runOf } = await recorded();
  const upTo = (count: number) => run("next.mjs", [caseOf({ case: "T-1", turns: TURNS.slice(0, count) } as any)]);
  await upTo(1);
  const { completed, release } = await upTo(2);
  const { actions, messages } = await runOf(release);
  expect([completed, actions.length, messages.length, (await upTo(2)).skipped]).toEqual([1, 1, 4, 1]);
});

test("no turn follows one that errored", async () => {
  const { run, runOf } = await recorded();
  const turns = [{ turn: 1, input: { text: "Pay", amount: 25 }, context: { verified: false } }, ...TURNS];
  const { release, errored } = await run("next.mjs", [caseOf({ case: "T-2", turns } as any)]);
  expect([errored.length, (await runOf(release)).conversation.length]).toEqual([1, 1]);
});

test("a rehearsal goes through every turn, on the recorded facts", async () => {
  const { path, site, recordings, entered } = await recorded();
  const options = { ...PACE, seed: 1, faultRate: 1, latency: 1, duration: 0, runs: 12 };
  const { observed } = await rehearse(path("first.mjs"), site, await recordings(), options);
  expect(observed.faults.write_timeout).toBeGreaterThan(0);
  expect([observed.unrecorded, observed.problems.crashed, entered()]).toEqual([0, 0, ["facts"]]);
});

test.each([
  [{ case: "T-1" }, TURNS.map(({ input }) => input)],
  [{ case: "T-1", order: "ORD-9" }, [{ case: "T-1", order: "ORD-9" }, TURNS[1].input]],
  [{ case: "T-1", turns: [{ turn: "ask", input: { order: "ORD-9" } }] }, [{ order: "ORD-9" }]],
])("with %j in --cases, a replay's inputs are %j", async (given, inputs) => {
  const { ledger } = await recorded();
  const source = await recordedRelease(ledger, "support");
  const { value } = await recordingsOf(ledger, source, [caseOf(given as any)], () => {}).next();
  expect(value.turns.map(({ input }: any) => input)).toEqual(inputs);
  expect(value.turns[0]).toMatchObject({ name: "ask", context: { verified: false } });
});

test("an imported conversation is replayed by its user's messages", async () => {
  const messages = ["Hello", "Hi", "It broke", "Sorry"].map((content, at) => ({
    role: at % 2 ? "assistant" : "user",
    content,
  }));
  const { dir, recordings } = await project({ "runs.jsonl": jsonLines([{ case: "T-1", messages }]) });
  await shadowgate(["import", "runs", "runs.jsonl"], { cwd: dir });
  expect((await (await recordings()).next()).value.turns).toEqual([
    { name: "1", input: { case: "T-1", message: "Hello" } },
    { name: "2", input: { case: "T-1", message: "It broke" } },
  ]);
});

test.each([{ turns: 3 }, { turns: [{ role: "user", content: "Hi" }] }, { messages: ["Hi"], facts: { a: 1 } }])(
  "a case with its own %j is one turn, given whole",
  (own) => {
    const record: any = { case: "T-1", ...own };
    expect(caseOf(record).turns).toEqual([{ name: "", input: record }]);
  },
);

test.each([
  [{ turns: [TURNS[0], TURNS[0]] }, "turn `ask` is there twice"],
  [{ turns: [TURNS[0], { turn: 2, text: "Hi" }] }, "`turns.1.input` must be an object"],
  [{ turns: [{ ...TURNS[0], contxt: {} }] }, "`turns.0` has an unknown key, `contxt`"],
  [{ turns: TURNS, order: "ORD-1" }, "a conversation has an unknown key, `order`"],
])("a misshapen conversation is refused: %#", (record: any, problem) => {
  expect(() => caseOf({ case: "T-1", ...record })).toThrow(problem);
});
