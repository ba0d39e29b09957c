import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { shadowgate } from "../support/cli.ts";
import { blocksOf, projectFrom } from "../support/docs.ts";
import { ROOT } from "../support/scratch.ts";
import { runLine } from "./run-line.ts";

const PAGE = "docs/conversations.md";
const EXAMPLE = join(ROOT, "examples/chat");

it("the page on conversations quotes its example as it is", () => {
  const source = (file: string) => readFileSync(join(EXAMPLE, file), "utf8");
  expect(blocksOf(PAGE, "yaml")).toEqual([source("shadowgate.yaml")]);
  for (const line of blocksOf(PAGE, "js").flatMap((block) => block.trim().split("\n"))) {
    expect(source("service.mjs") + source("agent.mjs")).toContain(line);
  }
});

it("the chat agent goes from shadow, through the prose sample, to a canary", { timeout: 300_000 }, async () => {
  const cwd = projectFrom();
  cpSync(EXAMPLE, cwd, { recursive: true, filter: (path) => !/journal\.jsonl$|\.shadowgate$/.test(path) });
  const lines = blocksOf(PAGE, "sh").flatMap((block) => block.trim().split("\n"));
  const next = (placeholders = {}) => runLine(lines.shift()!, cwd, placeholders);
  const journal = () =>
    readFileSync(join(cwd, "journal.jsonl"), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));

  await next();
  expect(await next()).toContain(blocksOf(PAGE, "text")[0]);
  expect((await shadowgate(["check"], { cwd })).stdout).toMatch(/^HOLD[^]*prose_read/);

  const sample = await next();
  expect(sample).toMatch(/agent +\| I am sorry[^]*person +\| (Oh no|Sorry)/);
  const [FIRST, SECOND, ...more] = sample.match(/^chat-\d+/gm)!;
  expect(more).toEqual([]);
  await next({ FIRST });
  await next({ SECOND });
  expect(await next()).toMatch(/^PASS/);

  await next();
  await next();
  expect(await next()).toMatch(/Promoted .* at 50% for issue_refund, reply \(unattended\)/);
  expect(existsSync(join(cwd, "journal.jsonl"))).toBe(false);
  expect(await next()).toMatch(/live, awaiting_approval/);
  const before = journal();
  expect(before.map(({ status }) => status)).toContain("sent");

  const approvals = await next();
  expect(approvals).toMatch(
    /per-customer +Refund \$120\.00 for the mirror · issue_refund .*\n {2}exposure: 120\n {2}facts: /,
  );
  expect(approvals).not.toContain("reply");
  const [, ID, order_id] = /^(\w{21}\.\d+) .*"(A\d+)"/m.exec(approvals)!;
  await next({ ID });
  await next();
  expect(journal().slice(before.length)).toMatchObject([
    { status: "refunded", order_id, amount: 120 },
    { status: "sent" },
  ]);
  expect(lines).toEqual([]);
});
