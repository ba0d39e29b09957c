import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { startNode } from "../support/cli.ts";
import { blocksOf, projectFrom } from "../support/docs.ts";
import { runLine } from "./run-line.ts";

const PAGES = ["gate", "rollout", "incidents", "ledger"].map((name) => `docs/${name}.md`);

it("the guides work as written, from first shadow to 100%, through an incident, to a new ledger", {
  timeout: 600_000,
}, async () => {
  const cwd = projectFrom(...PAGES);
  const lines = PAGES.flatMap((page) => blocksOf(page, "sh"))
    // That block names an invented database server.
    .filter((block) => !block.startsWith("export SHADOWGATE_LEDGER="))
    .flatMap((block) => block.trim().split("\n"));
  const payments = () => readFileSync(join(cwd, "payments.log"), "utf8").trim().split("\n");
  const node = (...args) => startNode(args, { cwd }).exited;

  /** Runs the guides' next lines, up to the one that begins with `last`, and gives what that one printed. */
  async function through(last: string, placeholders: Record<string, string> = {}) {
    for (;;) {
      const line = lines.shift()!.replace(/^npx /, "");
      const stdout = await runLine(line, cwd, placeholders);
      if (line.startsWith(last)) return stdout;
    }
  }
  const firstId = (text: string) => /^[0-9a-z]{21}\S*/m.exec(text)![0];

  expect(await through("shadowgate check")).toContain("PASS");
  expect(await through("shadowgate promote")).toMatch(/refund-drift .* a false trip[^]*Promoted release \w+ at 15%/);
  expect(existsSync(join(cwd, "payments.log"))).toBe(false);

  appendFileSync(join(cwd, "shadowgate.yaml"), blocksOf("docs/rollout.md", "yaml")[0]);
  const live = [...(await through("node service.mjs 41 80")).matchAll(/^T-(\d+): live/gm)].map((match) => match[1]);
  expect(payments()).toEqual(live.filter((number) => !number.endsWith("0")).map((number) => `A${number} 40`));
  await through("shadowgate grants --sign-offs");
  expect((await node("--test", "locks.test.mjs")).stdout).toMatch(/pass 2/);

  const sampled = (await through("shadowgate review --sample")).split(" ")[0];
  expect(await through("shadowgate promote", { CASE: sampled })).toContain("at 100%");
  const request = firstId(await through("shadowgate approvals"));
  expect(payments()).not.toContain("A81 450");
  expect(await through("node service.mjs", { ID: request })).toContain("live, completed");
  expect(payments().at(-1)).toBe("A81 450");

  // The incident: a refund times out, and its case is handed back.
  const timeOut = `
    const gate = await (await import("shadowgate")).openGate();
    const support = await gate.agent("support", await import("./agent.mjs"));
    const refund = support.tool("issue_refund", () => Promise.reject(new Error("timeout")));
    await support.runCase({ id: "T-82" }, () => refund({ order_id: "A82", amount: 1 }));`;
  expect((await node("--input-type=module", "-e", timeOut)).stderr).toContain("timeout");
  appendFileSync(join(cwd, "payments.log"), "A82 1\n");

  expect(await through("shadowgate actions --since")).toContain("A81");
  const unknown = firstId(await through("shadowgate resolve"));
  const before = payments();
  expect(await through("shadowgate undo", { ID: unknown })).toContain("Nothing was undone");
  expect(payments()).toEqual(before);
  await through("shadowgate undo");
  expect(payments()).toEqual([...before, ...before.toReversed().map((payment) => payment.replace(" ", " -"))]);

  const handBack = await through("shadowgate handbacks");
  expect(handBack).toContain("T-82");
  expect(await through("shadowgate resume", { ID: firstId(handBack) })).toContain("at 15%");
  expect(await through("shadowgate ledger copy", { URL: "new.db" })).toContain("support is now killed");
  expect(lines).toEqual([]);
});

it.each([
  ["overlay.mjs", ["docs/gate.md"]],
  ["denied.mjs", ["docs/getting-started.md", "docs/errors.md"]],
])("%s prints what its comments show", async (file, pages) => {
  const cwd = projectFrom(...pages);
  const shown = [...readFileSync(join(cwd, file), "utf8").matchAll(/; \/\/ (.*\n)/g)].map((match) => match[1]);
  expect(shown).not.toEqual([]);
  expect(await runLine(`node ${file}`, cwd)).toBe(shown.join(""));
});
