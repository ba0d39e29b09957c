import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { blocksOf, projectFrom } from "../support/docs.ts";
import { runLine } from "./run-line.ts";

const PAGE = "docs/getting-started.md";

it("getting started works as written, from a first report to a signed canary and a kill", async () => {
  const cwd = projectFrom(PAGE);
  // The first block installs the tarball, which .ci/install tests.
  const [, shadow, report, sign, canary, kill] = blocksOf(PAGE, "sh");
  const [table, payments] = blocksOf(PAGE, "text");
  async function run(block: string) {
    const printed: string[] = [];
    for (const line of block.trim().split("\n")) printed.push(await runLine(line, cwd));
    return printed;
  }

  expect(await run(shadow)).toEqual([""]);
  const [reported] = await run(report);
  expect(reported).toMatch(/^PASS/);
  expect(reported).toContain(table);
  expect(existsSync(join(cwd, ".shadowgate/report/report.html"))).toBe(true);

  expect((await run(sign)).at(-1)).toMatch(/Promoted release \w+ at 15% for issue_refund, signed by ann/);
  appendFileSync(join(cwd, "shadowgate.yaml"), blocksOf(PAGE, "yaml")[1]);
  expect(await run(canary)).toEqual([payments]);
  expect(await run(kill)).toEqual([expect.stringMatching(/^Killed support/), ""]);
});
