import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { jsonRecords } from "../../src/importers/json-records.ts";
import { kill } from "../../src/operations/kill.ts";
import { caseOf, readCases } from "../../src/trials/cases.ts";
import { sideBySide } from "../../src/trials/side-by-side.ts";
import { jsonLines } from "../importers/read.ts";
import { CLI, shadowgate, startNode } from "../support/cli.ts";
import { runsOf, signOff } from "../support/gate.ts";
import { scratch } from "../support/scratch.ts";
import { CAREFUL, LIBRARY, moduleOf, project, TICKETS } from "./support.ts";

const RUN = ["run", "agent.mjs", "--cases", "tickets.jsonl", "--json"];

test("a release that is signed for every case still only reads, and a second run adds nothing", async () => {
  const { ledger, load, run, entered } = await project({});
  const { agent } = await load("careful.mjs");
  await signOff(ledger, agent);

  expect(await run("careful.mjs")).toMatchObject({ completed: 6, skipped: 0 });
  expect(await run("careful.mjs")).toMatchObject({ completed: 0, skipped: 6 });
  expect(entered()).toEqual(Array(6).fill("lookup"));
  const runs = await runsOf(ledger, agent);
  expect(runs.map(({ mode, handler }) => [mode, handler])).toEqual(Array(6).fill(["shadow", undefined]));
});

test("a module that opens its own gate and runs its own cases cannot go live under run, eval or rehearse", async () => {
  const ownCase = `
    const own = await (await (await import("${LIBRARY}")).openGate()).agent("support", { release });
    await own.runCase({ id: crypto.randomUUID() }, () => own.tool("refund", () => enter("refund"))({ order: 1, amount: 1 }));`;
  const { ledger, dir, gate, entered } = await project({
    "agent.mjs": moduleOf(CAREFUL, ownCase),
    "service.mjs": `await (await import("./agent.mjs")).default({ tool() {} }); process.exit();`,
    "evals/support.jsonl": jsonLines([{ ...TICKETS[5], expected: [{ tool: "escalate" }] }]),
  });
  await signOff(ledger, await gate.agent("support", { release: { handler: CAREFUL } }));

  expect((await shadowgate(RUN, { cwd: dir })).json().counts.completed).toBe(6);
  expect((await shadowgate(["eval", "agent.mjs"], { cwd: dir })).code).toBe(0);
  expect((await shadowgate(["rehearse", "agent.mjs", "--runs", "2"], { cwd: dir })).stdout).toContain("2 runs");
  expect(entered()).not.toContain("refund");

  await startNode(["service.mjs"], { cwd: dir }).exited;
  expect(entered()).toContain("refund");
});

test("cases run at once, up to the limit", async () => {
  const { run } = await project({
    "agent.mjs": moduleOf(
      `if (++inside > 3) throw new Error("too many"); if (inside === 3) open(); await full; inside--;`,
      "let inside = 0, open; const full = new Promise((resolve) => (open = resolve));",
    ),
  });
  expect(await run("agent.mjs", undefined, { concurrency: 3 })).toMatchObject({ completed: 6, errored: [] });
});

test("after a kill -9 it carries on, and a write that was already proposed is not held against the release", async () => {
  const handler = `
    await refund({ order, amount: 1 }, { callId: crypto.randomUUID() });
    console.log("chatter");
    if (process.env.STALL === input.case) { process.stdout.write("stalled"); await new Promise(() => {}); }`;
  const { ledger, dir, load } = await project({
    "agent.mjs": moduleOf(handler, `if (process.argv.includes("--cases")) setInterval(() => {}, 1e3);`),
  });
  const first = startNode([CLI, ...RUN, "--concurrency", "1"], { cwd: dir, env: { STALL: "T-3" } });
  await first.printed(/stalled/);
  first.child.kill("SIGKILL");
  await first.exited;

  // It also ends although the module keeps a timer, and keeps the module's chatter out of the JSON.
  expect((await shadowgate(RUN, { cwd: dir })).json().counts).toEqual({ completed: 4, errored: 0, skipped: 2 });
  const runs = await runsOf(ledger, (await load("agent.mjs")).agent);
  expect(runs.map(({ status, actions }) => [status, actions.length])).toEqual(Array(6).fill(["completed", 1]));
});

test("an outage stops it before every case is spoiled", async () => {
  const { run } = await project({ "agent.mjs": moduleOf(`throw new Error("no API key")`) });
  const cases = Array.from({ length: 50 }, (_, id) => caseOf({ id }));
  const { errored, stopped } = await run("agent.mjs", cases, { concurrency: 1 });
  expect(errored).toHaveLength(5);
  expect(errored[0]).toEqual({ case: "0", error: "no API key" });
  expect(stopped).toBe("5 runs in a row ended in an error");
});

test("a case that never ends is given up", async () => {
  const { run } = await project({ "agent.mjs": moduleOf("await new Promise(() => {})") });
  const { errored } = await run("agent.mjs", [caseOf({ id: "T-1" })], { timeout: 20 });
  expect(errored).toEqual([{ case: "T-1", error: "it did not finish in 20ms" }]);
});

test("a kill stops it part of the way, and it does not start while the agent is killed", async () => {
  const { ledger, run, entered } = await project({});
  async function* killedAfterTwo() {
    yield* TICKETS.slice(0, 2).map(caseOf);
    await kill(ledger, "support", { by: "ana" });
    yield* TICKETS.slice(2).map(caseOf);
  }
  const totals = await run("careful.mjs", killedAfterTwo(), { concurrency: 1 });
  expect(totals).toMatchObject({ completed: 2, stopped: "the agent was killed" });
  expect(entered()).toHaveLength(2);
  await expect(run("careful.mjs")).rejects.toThrow("was killed by ana");
});

test("a replay answers from the recorded reads, marks a new read, and shows what was fixed and broken", async () => {
  const bolder = `
    const { total } = await lookup({ order });
    if (order === "ORD-2") await lookup({ order: "ORD-9" });
    await (total > 10 ? refund({ order, amount: total }) : escalate());`;
  const { ledger, site, agent, run, path, entered, recordings } = await project({ "agent.mjs": moduleOf(bolder) });
  const before = await run("careful.mjs");
  for (const [at, { case: id, order }] of TICKETS.entries()) {
    if (id !== "T-5") await agent.recordDecision(id, [{ tool: "refund", args: { order, amount: at * 10 + 10 } }]);
  }
  writeFileSync(path("entered"), "");

  const after = await run("agent.mjs", await recordings());
  expect(after.unrecorded).toEqual([{ case: "T-2", tools: ["lookup"] }]);
  expect(entered()).toEqual(["lookup"]);
  const { counts, cases } = await sideBySide(ledger, site.spec, before.release, after.release);
  expect(counts).toEqual({ broken: 1, fixed: 1, changed: 0, unchanged: 3, undecided: 1 });
  expect(cases.map((row) => [row.case, row.change, row.new_reads])).toEqual([
    ["T-1", "broken", []],
    ["T-6", "fixed", []],
    ["T-2", "unchanged", ["lookup"]],
  ]);
});

test("erasing a case removes its recorded input, and takes it out of replays", async () => {
  const { ledger, dir, load, run, recordings } = await project({});
  await run("careful.mjs");
  expect((await shadowgate(["erase", "--case", "T-1"], { cwd: dir })).code).toBe(0);
  const runs = await runsOf(ledger, (await load("careful.mjs")).agent);
  expect(runs.filter(({ input }) => input === undefined).map((each) => each.case)).toEqual(["T-1"]);
  const replayed = [];
  for await (const { id } of await recordings()) replayed.push(id);
  expect(replayed.sort()).toEqual(["T-2", "T-3", "T-4", "T-5", "T-6"]);
});

function read(text: string) {
  return readCases(jsonRecords({ file: `${scratch({ "c.json": text })}/c.json`, warn() {} }), caseOf);
}

test("cases may be an array, and be named by `case` or by a numeric `id`", async () => {
  const cases = await read('\uFEFF[\r\n{"case": "007"},\r\n{"id": 8, "context": {"tier": "gold"}}]');
  expect(cases.map(({ id, turns }) => [id, turns[0].context])).toEqual([
    ["007", undefined],
    ["8", { tier: "gold" }],
  ]);
});

test.each([
  ['{"id": 1}\n{"ticket": 2}', /c\.json:2 {2}this case has no `case` or `id`/],
  ['{"id": 1}\n{"case": "1"}', /c\.json:2 {2}case `1` is also at .*c\.json:1/],
  ['{"id": 1.5}', /`id` must be text, but is a number/],
  ['{"id": 1, "context": "vip"}', /`context` must be an object, but is a string/],
])("a bad case is refused with its line: %s", async (text, message) => {
  await expect(read(text)).rejects.toThrow(message);
});

test("`compare` does not pass two releases that have no case in common", async () => {
  const { dir: cwd, run } = await project({ "other.mjs": moduleOf("") });
  const { release } = await run("careful.mjs");
  await run("other.mjs", [caseOf({ id: "U-1" })]);
  const { code, stderr } = await shadowgate(["compare", release], { cwd });
  expect([code, stderr]).toEqual([2, expect.stringContaining("no case in common")]);
});
