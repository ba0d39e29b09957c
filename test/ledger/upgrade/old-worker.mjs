// A process of the last release that pays: node old-worker.mjs RELEASE LEDGER. Several cases tip without a break, and
// one waits between two tips. A line on stdin ends the loops; it then tries each way to pay, and prints what was paid.
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const LOOPS = 4;
const MOST_CASES = 2_000;
const [release, url] = process.argv.slice(2);
const { openGate } = await import(join(release, "dist/index.js"));
const gate = await openGate({ config: join(import.meta.dirname, "shadowgate.yaml"), ledger: url });
const support = await gate.agent("support");

let isLate = false;
const told = once(process.stdin, "data").then(() => (isLate = true));
const paid = { early: 0, late: 0 };
const pay = (args) => {
  if (++paid[args.isLate ? "late" : "early"] === 2 * LOOPS) console.log("busy");
};
const tools = { tip: support.tool("tip", pay), refund: support.tool("issue_refund", pay) };
const tip = () => tools.tip({ isLate });

const midRun = support.runCase({ id: "mid-run" }, async () => {
  await tip();
  await told;
  await tip();
});
const loops = Array.from({ length: LOOPS }, async (_, loop) => {
  for (let n = 0; n < MOST_CASES; n++) {
    await support.runCase({ id: `busy-${loop}-${n}` }, tip).catch(() => sleep(20));
    await sleep(1);
    if (isLate) return;
  }
});
await Promise.allSettled([midRun, ...loops]);
await Promise.allSettled([
  support.runCase({ id: "new" }, tip),
  support.runCase({ id: "mid-run", turn: "next" }, tip),
  support.runCase({ id: "new-refund" }, () => tools.refund({ order_id: "new", amount: 1, isLate })),
]);
console.log(`paid late: ${paid.late}`);
process.exit();
