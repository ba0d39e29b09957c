import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createWriteStream, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { importDecisionsFile } from "../../src/importers/import.ts";
import { CLI, shadowgate, startNode } from "../support/cli.ts";
import { openSupport } from "../support/gate.ts";
import { ROOT, scratch } from "../support/scratch.ts";
import { CONFIG, evidenceIn, jsonLines } from "./read.ts";

const refund = { tool: "issue_refund", args: { order_id: "A17", amount: 40 } };
const runsOf = (...cases: string[]) => jsonLines(cases.map((id) => ({ case: id, actions: [refund] })));

function project(files: Record<string, string>) {
  const cwd = scratch({ "shadowgate.yaml": JSON.stringify(CONFIG), ...files });
  return { cwd, run: (...args: string[]) => shadowgate(["import", ...args, "--json"], { cwd }) };
}

describe("importing", () => {
  test("twice changes nothing, and a newer decision replaces the older", async () => {
    const { cwd, run } = project({ "r.jsonl": runsOf("1", "2"), "d.csv": "case,tool\n1,none\n2,none\n" });
    expect((await run("runs", "r.jsonl")).json()).toMatchObject({ imported: 2, unchanged: 0 });
    expect((await run("runs", "r.jsonl")).json()).toMatchObject({ imported: 0, unchanged: 2 });
    expect((await run("decisions", "d.csv")).json()).toMatchObject({ imported: 2, without_run: 0 });
    writeFileSync(join(cwd, "d.csv"), "case,tool\n1,none\n2,escalate\n");
    expect((await run("decisions", "d.csv")).json()).toMatchObject({ imported: 0, replaced: 1, unchanged: 1 });
    expect((await run("decisions", "d.csv", "--source", "policy")).json()).toMatchObject({ imported: 2 });
  });

  test("counts a repeated line once, and refuses a case that is run or decided in two ways", async () => {
    const other = jsonLines([{ case: "1", actions: [] }]);
    const { run } = project({ "same.jsonl": runsOf("1", "2", "1"), "other.jsonl": runsOf("1", "2") + other });
    expect((await run("runs", "other.jsonl")).stderr).toMatch(/^other\.jsonl:3 .* different run of case `1`/m);
    expect((await run("decisions", "other.jsonl")).stderr).toContain(
      "other.jsonl:3  case `1` was decided otherwise at other.jsonl:1",
    );
    expect((await run("runs", "same.jsonl")).json()).toMatchObject({ imported: 2, unchanged: 1 });
    expect((await run("decisions", "same.jsonl")).json()).toMatchObject({ imported: 2, unchanged: 0 });
  });

  test("gives `--release` to runs that name none, by label or by printed id", async () => {
    const { run } = project({ "a.jsonl": runsOf("1"), "b.jsonl": runsOf("2") });
    const [plain] = (await run("runs", "a.jsonl")).json().releases;
    const [labelled] = (await run("runs", "a.jsonl", "--release", plain[0])).json().releases;
    expect(labelled).not.toBe(plain);
    expect((await run("runs", "b.jsonl", "--release", labelled.slice(0, 12))).json().releases).toEqual([labelled]);
  });

  test("a bad line names it, and leaves none of the good ones", async () => {
    const good = jsonLines([{ case: "1", actions: [] }]);
    const { cwd, run } = project({
      "r.jsonl": `${runsOf("1", "2")}{"case"}\n`,
      "d.jsonl": good + jsonLines([{ case: "2", actions: [{ tool: "issue_refund", args: { amount: "40" } }] }]),
    });
    expect(await run("runs", "r.jsonl")).toMatchObject({ code: 2, stderr: expect.stringMatching(/^r\.jsonl:3 /m) });
    expect(await run("decisions", "d.jsonl")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^d\.jsonl:2 /m),
    });
    writeFileSync(join(cwd, "r.jsonl"), runsOf("1", "2"));
    expect((await run("runs", "r.jsonl")).json()).toMatchObject({ imported: 2 });
    expect((await evidenceIn(cwd)).map(({ decisions }) => decisions)).toEqual([[], []]);
  });

  test.each(["SIGINT", "SIGKILL"])("shows progress, and leaves nothing after %s", async (signal) => {
    const { cwd, run } = project({ "r.jsonl": runsOf("0") });
    execFileSync("mkfifo", ["pipe"], { cwd });
    const { child, output, exited } = startNode([CLI, "import", "runs", "pipe"], { cwd });
    const pipe = createWriteStream(join(cwd, "pipe")).on("error", () => {});
    for (let id = 0; !output.stderr.includes("records read") && child.exitCode === null; id++) {
      if (!pipe.write(runsOf(String(id)))) await Promise.race([once(pipe, "drain"), exited]);
    }
    child.kill(signal);
    expect(await exited).toMatchObject({ signal, stderr: expect.stringMatching(/records read: \d+/) });
    pipe.destroy();
    expect((await run("runs", "r.jsonl")).json()).toMatchObject({ imported: 1 });
    expect(await evidenceIn(cwd)).toHaveLength(1);
  });

  test("holds one run at a time: an array twice the size of the heap is loaded", async () => {
    const messages = [{ role: "user", content: "x".repeat(400_000) }];
    const runs = Array.from({ length: 320 }, (_, id) => ({ case: id, messages }));
    const { cwd } = project({ "r.json": JSON.stringify(runs) });
    const { exited } = startNode(["--max-old-space-size=64", CLI, "import", "runs", "r.json", "--json"], { cwd });
    expect((await exited).json()).toMatchObject({ imported: 320 });
  });

  test("records broken arguments and unlisted tools as blocked calls, and warns of the tools", async () => {
    const actions = [{ tool: "issue_refund", args: '{"amount": 4' }, { tool: "delete_order" }, refund];
    const { cwd, run } = project({ "r.jsonl": jsonLines([{ case: "1", actions }]) });
    expect(await run("runs", "r.jsonl")).toMatchObject({ code: 0, stderr: expect.stringContaining("`delete_order`") });
    const [{ run: recorded }] = await evidenceIn(cwd);
    expect(recorded.actions.map(({ verdict }) => verdict)).toEqual(["blocked", "blocked", "simulated"]);
  });

  test("warns of decisions whose ids have lost their zeros", async () => {
    const { run } = project({ "r.jsonl": runsOf("00417"), "d.csv": "case,tool\n417,escalate\n" });
    await run("runs", "r.jsonl");
    const result = await run("decisions", "d.csv");
    expect(result.stderr).toContain("`417` may be the run `00417`");
    expect(result.json()).toMatchObject({ without_run: 1 });
  });

  test("finds the decisions that join no run, and the run that one meant, among more than a page of each", async () => {
    const ids = Array.from({ length: 600 }, (_, n) => `T-${1000 + n}`);
    const strays = ["a", "b", "c", "d", "t-1599"];
    const { run } = project({ "r.jsonl": runsOf(...ids), "d.jsonl": runsOf(...ids.slice(0, -1), ...strays) });
    await run("runs", "r.jsonl");
    const result = await run("decisions", "d.jsonl");
    expect(result.stderr).toContain("`a`, `b`, `c` and 2 more; `t-1599` may be the run `T-1599`");
    expect(result.json()).toMatchObject({ imported: 604, without_run: 5 });
  });

  test("counts the decisions that join no run, though nobody asks for progress", async () => {
    const { ledger, agent } = await openSupport(CONFIG.agents.support);
    const file = join(scratch({ "d.jsonl": runsOf("1") }), "d.jsonl");
    const input = { file, source: "people", warn: () => {} };
    expect(await importDecisionsFile(ledger, agent.spec, input)).toMatchObject({ imported: 1, withoutRun: 1 });
  });

  test("with `--absent` decides only the cases that have a run and no decision", async () => {
    const { cwd, run } = project({
      "r.jsonl": runsOf("1", "2", "3"),
      "a.csv": "case,tool\n1,escalate\n",
      "b.csv": "case,order_id,cents\n2,A17,4000\n",
    });
    await run("runs", "r.jsonl");
    await run("decisions", "a.csv");
    await run(
      "decisions",
      "b.csv",
      ..."--tool issue_refund --column amount=cents --scale amount=0.01 --absent none".split(" "),
    );
    const decided = (await evidenceIn(cwd)).map(({ run, decisions }) => [run.case, decisions[0].actions]);
    expect(Object.fromEntries(decided)).toEqual({ 1: [{ tool: "escalate", args: {} }], 2: [refund], 3: [] });
  });

  test("refuses a flag that would do nothing", async () => {
    const { run } = project({ "d.jsonl": runsOf("1") });
    expect(await run("decisions", "d.jsonl", "--scale", "amount=100")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("is for tables"),
    });
  });
});

test("the examples in the manual give what it says", async () => {
  const page = readFileSync(join(ROOT, "docs/importing.md"), "utf8");
  const files = Object.fromEntries(
    [...page.matchAll(/```\w+ (\S+)\n([^`]+)```/g)].map(([, name, text]) => [name, text]),
  );
  const cwd = scratch(files);
  const commands = [...page.replaceAll("\\\n", "").matchAll(/^shadowgate (i[^#\n]+)/gm)].map(([, line]) =>
    line.trim().split(/ +/),
  );
  expect(commands).toHaveLength(4);
  for (const args of [...commands, ["import", "decisions", "decisions.jsonl", "--source", "policy"]]) {
    expect(await shadowgate(args, { cwd })).toMatchObject({ code: 0 });
  }
  const decided = (await evidenceIn(cwd)).map(({ run, decisions }) => [
    run.case,
    decisions.map(({ actions }) => actions),
  ]);
  expect(Object.fromEntries(decided)).toEqual({
    "T-1": [[refund], [refund]],
    "T-2": [[{ tool: "deny_request", args: { order_id: "B2" } }], []],
  });
});
