import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { blocksOf, projectFrom } from "../support/docs.ts";
import { runLine } from "./run-line.ts";

const PAGE = "docs/trials.md";

it("the trials work as written", async () => {
  const cwd = projectFrom(PAGE);
  const write = (path: string, text: string) => writeFileSync(join(cwd, path), text);
  const edited = (path: string, from: string, to: string) => readFileSync(join(cwd, path), "utf8").replace(from, to);
  const lines = blocksOf(PAGE, "sh").flatMap((block) => block.trim().split("\n"));
  const next = (placeholders = {}) => runLine(lines.shift()!, cwd, placeholders);
  const nextJson = async () => JSON.parse(await runLine(`${lines.shift()} --json`, cwd));
  mkdirSync(join(cwd, "evals"));
  write("cases.jsonl", blocksOf(PAGE, "jsonl")[0]);
  write("evals/support.jsonl", `${JSON.stringify(JSON.parse(blocksOf(PAGE, "json")[0]))}\n`);
  write("new.yaml", edited("shadowgate.yaml", "refund: {", "refund: { allow: args.amount < 30,"));

  await next();
  const { release } = await nextJson();
  write("agent.mjs", edited("agent.mjs", "some-model", "another-model"));
  expect(await next({ EARLIER: release })).toMatch(/3 undecided/);
  expect(await next({ EARLIER: release })).toMatch(/3 undecided/);
  expect(await next()).toMatch(/^PASS/);
  await next();
  expect(readFileSync(join(cwd, "evals/support.jsonl"), "utf8")).toContain('"T-1"');
  expect(await next()).toMatch(/blocked[^]*T-10/);
  expect(await next()).toMatch(/^PASS/m);
  expect(lines).toEqual([]);
});
