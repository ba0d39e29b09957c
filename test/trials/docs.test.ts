import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { buildProgram } from "../../src/cli/program.ts";
import { shadowgate, startNode } from "../support/cli.ts";
import { ROOT } from "../support/scratch.ts";
import { project } from "./support.ts";

const PAGE = readFileSync(`${ROOT}/docs/trials.md`, "utf8");

test("the page's module passes its eval, as the release that its service runs", async () => {
  const [agent = "", service = "", evals = ""] = [...PAGE.matchAll(/```js(?:on)?\n([^]*?)```/g)].map(
    ([, code]) => code,
  );
  const { dir: cwd, path } = await project({
    "agent.mjs": agent,
    "service.mjs": service,
    "evals/support.jsonl": evals,
  });
  mkdirSync(path("node_modules"));
  symlinkSync(ROOT, path("node_modules/shadowgate"));

  expect((await startNode(["service.mjs"], { cwd }).exited).code).toBe(0);
  const { release } = (await shadowgate(["backtest", "--json"], { cwd })).json();
  const evaluated = await shadowgate(["eval", "agent.mjs", "--json"], { cwd });
  expect(evaluated.json()).toMatchObject({ release, check: { result: "PASS" } });
});

test.each(["run", "eval", "rehearse"])("the page has every flag of %s", async (name) => {
  const { commands } = await buildProgram([name]);
  const flags = commands.flatMap((command) => [command, ...command.commands]).flatMap(({ options }) => options);
  expect(flags.length).toBeGreaterThan(0);
  expect(flags.filter(({ long = "" }) => !PAGE.includes(long))).toEqual([]);
});
