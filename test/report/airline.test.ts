import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { shadowgate } from "../support/cli.ts";
import { airlineData } from "../support/needs.ts";
import { scratch } from "../support/scratch.ts";

const data = airlineData();

it.runIf(data)("judges 200 recorded airline runs much as their benchmark did, and holds the agent", async () => {
  const dir = scratch();
  const file = (name) => join(data!, name);
  const run = (...args) =>
    shadowgate([...args, "--config", file("shadowgate.yaml"), "--ledger", join(dir, "ledger.db")]);
  expect((await run("import", "runs", file("runs.jsonl"))).code).toBe(0);
  expect((await run("import", "decisions", file("decisions.jsonl"))).code).toBe(0);

  const report = (await run("report", "--json", "--out", dir)).json();
  expect(report.counts).toEqual({
    runs: 200,
    match: 88,
    safer: 0,
    riskier: 70,
    different: 42,
    errored: 0,
    undecided: 0,
  });
  expect(report.writes).toMatchObject({ real: 250, rejected: 73 });
  const rewards = JSON.parse(readFileSync(file("rewards.json"), "utf8"));
  expect(report.runs.filter((each) => (each.outcome === "match") === (rewards[each.case] === 1))).toHaveLength(196);
  expect(report.runs.filter((each) => (each.outcome === "match") !== (each.differences.length === 0))).toEqual([]);
  expect((await run("check")).code).toBe(1);

  const page = readFileSync(join(dir, "report.html"), "utf8");
  const [, worst] = /What it gets wrong most[^]*?<th scope="row">(.*?)<\/th>/.exec(page)!;
  expect(worst).toBe("Made an extra call to <code>cancel_reservation</code>");
  expect(page.match(/class="example /g)).toHaveLength(70 + 42);
});
