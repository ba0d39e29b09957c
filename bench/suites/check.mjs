import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { atMost, CLI, formatTime, interleave, timed } from "../support/measure.mjs";
import { openAgent } from "../support/refunds.mjs";
import { makeSite, refund, reviewPage, serve } from "../support/site.mjs";

const FEW = 1_000;
const NEW_RUNS = 10;

/** The whole command. It exits 1, since some of the runs are riskier. */
function check(cwd) {
  return new Promise((resolve) => {
    execFile(process.execPath, [CLI, "check", "--json"], { cwd }, (_, stdout) => resolve(stdout));
  }).then(JSON.parse);
}

/** Gives the two measurements on one ledger. Each adds new runs first, and holds the answer to what it must be. */
async function prepare(cwd, runs, running) {
  let site;
  const building = await timed(1, async () => (site = await makeSite(cwd, runs)));
  const firstCheck = await timed(1, () => check(cwd));
  const { agent, close } = await openAgent(site.url, {});
  running.push({ stop: close });
  const ask = await serve(site, running);
  const pay = agent.tool("issue_refund", () => {});
  let added = 0;
  async function afterNewRuns(read) {
    for (let n = 0; n < NEW_RUNS; n++) {
      const id = `N-${added++}`;
      await agent.runCase({ id }, () => pay(refund(id, 50).args));
      await agent.recordDecision(id, [refund(id, 40)]);
    }
    return timed(1, read);
  }
  return {
    setUp: `building ${formatTime(building)}, first check ${formatTime(firstCheck)}`,
    check: () => afterNewRuns(async () => assert.equal((await check(cwd)).criteria[0].measured, runs + added)),
    review: () => afterNewRuns(async () => assert.equal((await reviewPage(ask)).waiting, runs / 10 + added)),
  };
}

/** Reading a release after ten new runs among `size`, over the same among a thousand. Both ledgers are SQLite. */
export default async function checks({ dir, size }) {
  const running = [];
  const [small, large] = ["few", "many"].map((name) => join(dir, `check-${name}`));
  const sizes = `after ten new runs among ${size.toLocaleString("en-US")}, over among 1,000`;
  try {
    const [few, many] = [await prepare(small, FEW, running), await prepare(large, size, running)];
    const command = await interleave({ large: many.check, small: few.check }, 7);
    const page = await interleave({ large: many.review, small: few.review }, 21);
    return [
      atMost(`\`check\` ${sizes}`, command.ratio("large", "small"), 5, `${command.summary}; ${many.setUp}`),
      atMost(`the console's first review page ${sizes}`, page.ratio("large", "small"), 5, page.summary),
    ];
  } finally {
    await Promise.all(running.map(({ stop }) => stop()));
    for (const cwd of [small, large]) rmSync(cwd, { recursive: true, force: true });
  }
}
