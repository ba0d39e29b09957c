import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { casesNeeded } from "../../src/evidence/criteria/confidence.ts";
import { MEASURES } from "../../src/evidence/criteria/measures.ts";
import { blocksOf } from "../support/docs.ts";
import { ROOT } from "../support/scratch.ts";
import { GOOD_WORK, project, SUPPORT } from "./support.ts";

const read = (name) => readFileSync(join(ROOT, "docs", name), "utf8").replaceAll(/ +\|/g, " |");
const agentIn = (name) => parse(blocksOf(`docs/${name}`, "yaml")[0]).agents.support;

it("the comparison page's examples have the outcomes that it gives", async () => {
  const page = read("comparison.md");
  const rows = [...page.matchAll(/^\| (?:`(\w+) (\{.*\})`|nothing) \| `(\w+)` \|$/gm)];
  const decided = [{ tool: "issue_refund", args: { order: "A17", amount: 40 } }];
  const work = rows.map(([, tool, args]) => ({ calls: tool ? [{ tool, args: JSON.parse(args) }] : [], decided }));
  const { json } = await (await project(work, agentIn("comparison.md"))).report();
  expect(rows).toHaveLength(6);
  expect(Object.fromEntries(json.runs.map((run) => [run.case, run.outcome]))).toEqual(
    Object.fromEntries(rows.map((row, at) => [`T-${at + 1}`, row[3]])),
  );
});

it("the criteria page shows real output, every measure, and the true numbers of cases", async () => {
  const page = read("criteria.md");
  const { criteria } = agentIn("criteria.md");
  const { run } = await project(GOOD_WORK, { ...SUPPORT, criteria });
  expect((await run("check")).stdout).toContain(blocksOf("docs/criteria.md", "text")[0]);
  expect(Object.keys(MEASURES).filter((name) => !page.includes(`| \`${name}\``))).toEqual([]);
  const rows = [...page.matchAll(/^\| ([\d.]+) \| ([\d.]+) \| (\d+) \|$/gm)].map((row) => row.slice(1).map(Number));
  expect(rows).toHaveLength(7);
  for (const [bar, rate, cases] of rows) expect(casesNeeded(bar, rate, 0.95)).toBe(cases);
});

it("the report page names every field of report.json", async () => {
  const { json } = await (await project(GOOD_WORK)).report();
  const fields = [json, json.live, json.writes, json.check, json.runs[0]].flatMap(Object.keys);
  expect(fields.filter((name) => !read("report.md").includes(`\`${name}\``))).toEqual([]);
});
