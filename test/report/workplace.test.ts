import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { shadowgate } from "../support/cli.ts";
import { workplaceData } from "../support/needs.ts";
import { scratch } from "../support/scratch.ts";

const data = workplaceData();
const read = (name) => readFileSync(join(data!, name), "utf8");
const linesOf = (name) =>
  read(name)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

/** The data's own config, with prose where it ignores text, and every other argument in any letter case. */
function fairConfig(decisions) {
  const config = parse(read("shadowgate.yaml"));
  const { tools } = config.agents.workplace;
  for (const { tool, args } of decisions.flatMap(({ actions }) => actions)) {
    const { ignore, prose = ignore ?? [], normalize = {} } = tools[tool].compare ?? {};
    for (const name of Object.keys(args)) if (!prose.includes(name)) normalize[name] = "case";
    tools[tool].compare = { prose, normalize };
  }
  return config;
}

async function imported(runs) {
  const dir = scratch();
  writeFileSync(join(dir, "shadowgate.yaml"), JSON.stringify(fairConfig(linesOf("decisions.jsonl"))));
  const run = (...args) => shadowgate(args, { cwd: dir });
  expect((await run("import", "runs", runs)).code).toBe(0);
  expect((await run("import", "decisions", join(data!, "decisions.jsonl"))).code).toBe(0);
  return run;
}

describe.runIf(data)("600 recorded calendar and email runs", () => {
  it("match just where their benchmark rewarded them", async () => {
    const run = await imported(join(data!, "runs.jsonl"));
    const { runs } = (await run("report", "--json")).json();
    const rewards = JSON.parse(read("rewards.json"));
    expect(runs).toHaveLength(600);
    expect(runs.filter((each) => (each.outcome === "match") !== (rewards[each.case] === 1))).toEqual([]);
  });

  it("do not pass a planted agent that does all else right, and sends the opposite message", async () => {
    const opposite = ({ tool, args }) => ({
      tool,
      args: args.body ? { ...args, body: `It is not true that: ${args.body}` } : args,
    });
    const planted = linesOf("decisions.jsonl").map((each) => ({
      case: each.case,
      actions: each.actions.map(opposite),
    }));
    const file = join(scratch(), "planted.jsonl");
    writeFileSync(file, planted.map((each) => JSON.stringify(each)).join("\n"));
    const run = await imported(file);
    const unmet = async () =>
      (await run("check", "--json")).json().criteria.flatMap(({ name, met }) => (met ? [] : [name]));
    expect(await unmet()).toEqual(["prose_read"]);

    const { runs } = (await run("review", "--prose", "--json")).json();
    expect(runs[0].differences[0].fields).toMatchObject([{ path: "body", agent: expect.stringContaining("not true") }]);
    expect((await run("review", runs[0].case, "--ruling", "person_right", "--by", "bo")).code).toBe(0);
    expect(await unmet()).toEqual(["riskier", "prose_read"]);
  });
});
